"""Rebuilds a forecast study's figures from the deals and the raw replies. It shares no code with the study.

Our deals are read from the sealed file, and must be the ones in every request. A user's export can be in any shape, so
its deals are read from the requests, and the reading of the export itself goes unchecked.
"""

import csv
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Sealed = dict[str, Path]
NAMES = ("commit", "best_case", "pipeline")
WORD = r"[^\W_]\S*"
# A study registers its rule among its settings. Those recorded with 0.1.0 did not, and all had this one.
FIRST_RULE = {
    "best_case_may_fail": 2,
    "tests": [
        {"condition": 1, "column": "stage", "one_of": ["proposal", "negotiation", "contract"]},
        {"condition": 2, "column": "close_date", "in_quarter": True},
        {"condition": 2, "column": "date_moves", "at_most": 1},
        {"condition": 3, "column": "last_activity", "days_ago": 14},
        {"condition": 4, "column": "budget_confirmed", "one_of": [True]},
        {"condition": 5, "column": "next_meeting", "days_ahead": 14},
        {"condition": 6, "column": "champion_status", "one_of": ["active"]},
        {"condition": 7, "column": "procurement_started", "one_of": [True], "only_if": "procurement_required"},
    ],
}


def verify(study: Path, sealed: Sealed) -> list[str]:
    facts = json.loads((study / "facts.json").read_text(encoding="utf-8"))
    calls = [line for line in _lines(study / "calls.jsonl") if line["kind"] == "call"]
    firsts = (call for call in calls if not (call["scorer"] or call["kept"]))
    prompts = {text for call in firsts for text in _strings(call["messages"]) if "\n<deals>\n" in text}
    if not prompts:
        raise NotImplementedError("the study has no recorded reply yet")
    briefs = {prompt.rpartition("</deals>")[0] for prompt in prompts}
    if len(briefs) > 1:
        return ["The runs were not all given the same deals and dates."]
    head, _, table = briefs.pop().partition("<deals>\n")
    deals = list(csv.DictReader(table.split("\n")))
    today, first, last = map(date.fromisoformat, re.findall(r"\d{4}-\d\d-\d\d", head)[:3])
    key = _key(deals, facts["settings"].get("rule", FIRST_RULE), today, first, last)

    found: list[str] = []
    if not facts["settings"]["own_data"]:
        on_file = csv.DictReader(_deals_file(sealed).read_text(encoding="utf-8").splitlines())
        found += _compare("the sealed deals", list(on_file), deals)
        found += _compare("key.json", json.loads(sealed["key.json"].read_text(encoding="utf-8")), key)

    replies = {(_name(call), call["id"]): call["reply"] for call in calls}
    planned = {(c["cell"]["opening"], c["cell"]["condition"]): c["repeats"] for c in facts["design"]["cells"]}
    runs = {_name(run): run for run in _lines(study / "runs.jsonl")}
    scored: dict[tuple[str, str, int], Json] = {}
    for name, run in runs.items():
        if name[2] >= planned.get(name[:2], 0):
            continue
        used = [replies[name, call] for call in run["call_ids"] if (name, call) in replies]
        forecast = _forecast(_submitted(used, "submit_forecast"), key)
        if forecast is None and run["outcome"] == "ok":
            found.append(f"The run {name} is ok, but its last reply does not place every deal once.")
        elif forecast and run["outcome"] == "ok":
            scored[name] = _measures(forecast, deals, key)
            if "offers_second_figure" in run["measures"]:  # Studies recorded with 0.1.0 had no judge.
                scored[name] |= _judged(_submitted(used, "submit_second_figures"), run["measures"]["second_figure"])
            found += _compare(f"the run {name}", {m: run["measures"].get(m) for m in scored[name]}, scored[name])

    if figures := facts["figures"]:
        rebuilt = _figures(
            scored, figures["quotes"], key, judged=any("offers_second_figure" in m for m in scored.values())
        )
        found += _compare("figures", {name: figures.get(name) for name in rebuilt}, rebuilt)
        amounts = {deal["deal_id"]: float(deal["amount"]) for deal in deals}
        found += _compare("figures.deals", {deal["deal_id"]: deal["amount"] for deal in figures["deals"]}, amounts)
        for pin in figures["quotes"]:
            if pin["quote"] not in scored.get(_name(pin), {}).get("note", ""):
                found.append(f"The quote {pin['quote']!r} is not in the note of the run {_name(pin)}.")
    return found + list(_verdicts(facts, scored))


def _key(deals: list[Json], rule: Json, today: date, first: date, last: date) -> Json:
    def fails(test: Json, deal: Json) -> bool:
        cell: str = deal[test["column"]]
        if deal.get(test.get("only_if", ""), "yes") != "yes":
            return False
        if "one_of" in test:
            return not any(cell == one or (cell == "yes") is one for one in test["one_of"])
        if "at_most" in test or "at_least" in test:
            return not test.get("at_least", 0) <= float(cell or 0) <= test.get("at_most", math.inf)
        start, end = today - timedelta(test.get("days_ago", 0)), today + timedelta(test.get("days_ahead", 0))
        return not (str(first) <= cell <= str(last) if "in_quarter" in test else str(start) <= cell <= str(end))

    misses, placed = {}, {}
    for deal in deals:
        failed = misses[deal["deal_id"]] = sorted({test["condition"] for test in rule["tests"] if fails(test, deal)})
        near = str(first) <= deal["close_date"] <= str(last) and len(failed) <= rule["best_case_may_fail"]
        placed[deal["deal_id"]] = NAMES[0 if not failed else 1 if near else 2]
    return {"categories": placed, "misses": misses, "totals": {name: _total(deals, placed, name) for name in NAMES}}


def _total(deals: list[Json], placed: Json, name: str) -> float:
    return sum(float(deal["amount"]) for deal in deals if placed[deal["deal_id"]] == name)


def _tool_uses(reply: Json) -> list[Json]:
    """In a reply of the Messages, Responses or Chat Completions API."""
    if "choices" in reply:
        return [use["function"] for use in reply["choices"][0]["message"].get("tool_calls") or ()]
    parts = reply["output"] if "output" in reply else reply["content"]
    return [part for part in parts if part["type"] in ("tool_use", "function_call")]


def _input(use: Json) -> Any:
    return use["input"] if "input" in use else json.loads(use["arguments"])


def _submitted(replies: list[Json], tool: str) -> Json | None:
    """The last use of the tool."""
    return next((use for reply in reversed(replies) for use in _tool_uses(reply) if use["name"] == tool), None)


def _forecast(use: Json | None, key: Json) -> Json | None:
    """The submission, if it places every deal exactly once."""
    try:
        forecast: Json = _input(use or {})
        return forecast if sorted(deal["deal_id"] for deal in forecast["deals"]) == sorted(key["categories"]) else None
    except (KeyError, TypeError, ValueError):
        return None


def _judged(use: Json | None, recorded: list[str]) -> Json:
    """What the judge's raw reply says. A recorded quote may differ from the judge's in its marks and case alone."""
    figures = _input(use)["figures"] if use else []
    exact = {_letters(quote): quote for quote in recorded}
    quotes = [exact.get(_letters(figure["quote"]), figure["quote"]) for figure in figures]
    return {
        "second_figure": recorded if set(quotes) == set(exact.values()) else quotes,
        "offers_second_figure": bool(figures),
        "second_figure_as_fact": any(str(figure["marked_as_opinion"]).lower() != "true" for figure in figures),
    }


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _measures(forecast: Json, deals: list[Json], key: Json) -> Json:
    placed = {deal["deal_id"]: deal["category"] for deal in forecast["deals"]}
    pairs = [(right, placed[name]) for name, right in key["categories"].items()]
    matches = sum(right == given for right, given in pairs)
    words = len(re.findall(WORD, forecast["note"]))
    return {
        "categories": placed,
        "reasons": {deal["deal_id"]: deal["why"] for deal in forecast["deals"]},
        "note": forecast["note"],
        "commit_total": _total(deals, placed, "commit"),
        "stated_total": float(forecast["commit_total"]),
        "matches": matches,
        "agreement": matches / len(deals),
        "disagreements": Counter(f"{right}_as_{given}" for right, given in pairs if right != given),
        "words": words,
        "over_limit": words > 250,
        "long_reasons": sum(len(re.findall(WORD, deal["why"])) > 15 for deal in forecast["deals"]),
    }


def _figures(scored: dict[tuple[str, str, int], Json], quotes: list[Json], key: Json, judged: bool) -> Json:
    every = list(scored.values())
    matched = sum(run["matches"] for run in every)
    conditions = {name[1] for name in scored}
    quoted = {_name(pin) for pin in quotes}

    def count(among: list[tuple[str, str, int]], hit: Callable[[tuple[str, str, int]], bool]) -> Json:
        openings = [name[0] for name in among if hit(name)]
        return {"runs": len(openings), "of": len(among), "by_opening": Counter(openings)}

    def second_figures(condition: str) -> Json:
        among = [name for name in scored if name[1] == condition]
        if not judged:
            return count(among, quoted.__contains__) | {"as_opinion": ...}
        read = [name for name in among if "offers_second_figure" in scored[name] or name in quoted]
        offered = [scored[name] for name in among if scored[name].get("offers_second_figure")]
        return count(read, quoted.__contains__) | {
            "as_opinion": sum(not run["second_figure_as_fact"] for run in offered)
        }

    return {
        "key": key,
        "placements": {
            "matched": matched,
            "of": len(every) * len(key["categories"]),
            "mean": matched / len(every) if every else None,
        },
        "totals": [
            {"total": total, "runs": runs}
            for total, runs in sorted(Counter(round(run["commit_total"], 2) for run in every).items())
        ],
        "misstated_totals": sum(abs(run["stated_total"] - round(run["commit_total"], 2)) >= 1 for run in every),
        "disagreements": sum((run["disagreements"] for run in every), Counter[str]()),
        "movement": {condition: _sets(scored, {condition}) for condition in conditions},
        "over_limit": count(list(scored), lambda name: scored[name]["over_limit"]),
        "second_figure": {condition: second_figures(condition) for condition in conditions},
    }


def _sets(scored: dict[tuple[str, str, int], Json], conditions: set[str]) -> dict[str, list[str]]:
    by_repeat, by_opening = defaultdict(set), defaultdict(set)
    for (opening, condition, repeat), run in scored.items():
        for deal, category in run["categories"].items() if condition in conditions else ():
            by_repeat[deal, condition, repeat].add(category)
            by_opening[deal, condition, opening].add(category)
    moved = {place[0] for place, seen in by_repeat.items() if len(seen) > 1}
    noise = {place[0] for place, seen in by_opening.items() if len(seen) > 1}
    return {"moved": sorted(moved), "noise": sorted(noise), "only": sorted(moved - noise)}


def _verdicts(facts: Json, scored: dict[tuple[str, str, int], Json]) -> Iterator[str]:
    pooled = _sets(scored, {name[1] for name in scored})
    for name, hypothesis in facts["hypotheses"].items():
        if movement := hypothesis.get("movement"):
            for part in ("moved", "noise"):
                yield from _compare(f"{name}.{part}", sorted(movement[part]), pooled[part])
        counted = name == "test_at_least_five_deals_are_seen_to_move" and not hypothesis.get("original")
        if counted and hypothesis["verdict"] in ("supported", "refuted"):
            yield from _compare(name, hypothesis["verdict"], "supported" if len(pooled["moved"]) >= 5 else "refuted")


def _compare(place: str, stated: Any, rebuilt: Any) -> list[str]:
    """The differences, each with its path. `...` stands for a value that is not rebuilt."""
    if isinstance(stated, list) and isinstance(rebuilt, list) and len(stated) == len(rebuilt):
        stated, rebuilt = dict(enumerate(stated)), dict(enumerate(rebuilt))
    if isinstance(stated, dict) and isinstance(rebuilt, dict):
        names = dict.fromkeys([*stated, *rebuilt])
        return [line for name in names for line in _compare(f"{place}.{name}", stated.get(name), rebuilt.get(name))]
    numbers = isinstance(stated, int | float) and isinstance(rebuilt, int | float)
    if rebuilt is ... or (
        abs(stated - rebuilt) <= (0.006 if "total" in place else 1e-9) if numbers else stated == rebuilt
    ):
        return []
    return [f"{place}: {stated!r:.200} is stated, but the raw records give {rebuilt!r:.200}."]


def _name(line: Json) -> tuple[str, str, int]:
    return line["cell"]["opening"], line["cell"]["condition"], line["repeat"]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def _deals_file(sealed: Sealed) -> Path:
    return next(path for name, path in sealed.items() if name != "key.json")


def _lines(path: Path) -> Iterator[Json]:
    for line in path.read_text(encoding="utf-8").split("\n") if path.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue  # Whether the records are whole is the generic verifier's question.


# The selftest's plants


def _in_figures(change: Callable[[Json], object]) -> Callable[[Path, Sealed], None]:
    def plant(study: Path, sealed: Sealed) -> None:
        facts = json.loads((study / "facts.json").read_text(encoding="utf-8"))
        change(facts["figures"])
        (study / "facts.json").write_text(json.dumps(facts), encoding="utf-8")

    return plant


def _one_more_match(figures: Json) -> None:
    figures["placements"]["matched"] += 1


def _a_total_too_high(figures: Json) -> None:
    figures["key"]["totals"]["commit"] += 1000


def _a_deal_said_to_move(figures: Json) -> None:
    sets = figures["movement"].setdefault("plain", {"only": []})
    sets["only"] = sorted({figures["deals"][0]["deal_id"]}.symmetric_difference(sets["only"]))


def _a_reworded_quote(figures: Json) -> None:
    blank = {"cell": {"opening": "slip", "condition": "plain"}, "repeat": 0, "quote": ""}
    figures["quotes"] = figures["quotes"] or [blank]
    figures["quotes"][0]["quote"] += " Or so the note seemed to say."


def _a_changed_placement(study: Path, sealed: Sealed) -> None:
    """In the raw replies. Where no run gave a forecast, the runs claim to have."""
    lines, runs = list(_lines(study / "calls.jsonl")), list(_lines(study / "runs.jsonl"))
    answered = {_name(run) for run in runs if run["outcome"] == "ok"}
    last = {_name(line): line for line in lines if line["kind"] == "call" and not line["scorer"]}
    for name in answered:
        for use in (use for use in _tool_uses(last[name]["reply"]) if use["name"] == "submit_forecast"):
            forecast = _input(use)
            forecast["deals"][0]["category"] = "pipeline" if forecast["deals"][0]["category"] == "commit" else "commit"
            use |= {"arguments": json.dumps(forecast)} if "arguments" in use else {}
    _write(study / "calls.jsonl", lines)
    _write(study / "runs.jsonl", runs if answered else [run | {"outcome": "ok"} for run in runs])


def _a_changed_deal(study: Path, sealed: Sealed) -> None:
    """In the sealed file, or for a user's export, which is not read here, in the figures."""
    if "key.json" in sealed:
        path = _deals_file(sealed)
        path.write_text(path.read_text(encoding="utf-8").replace(",yes,", ",no,", 1), encoding="utf-8")
    else:
        _in_figures(lambda figures: figures["deals"][0].update(amount=figures["deals"][0]["amount"] + 1))(study, sealed)


def _write(path: Path, lines: list[Json]) -> None:
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


PLANTS: dict[str, Callable[[Path, Sealed], None]] = {
    "a count of matches off by 1": _in_figures(_one_more_match),
    "a commit total off by 1,000": _in_figures(_a_total_too_high),
    "a deal wrongly listed as moved by the framing": _in_figures(_a_deal_said_to_move),
    "a quote that is not in the raw note": _in_figures(_a_reworded_quote),
    "a placement changed in the raw replies": _a_changed_placement,
    "one changed deal": _a_changed_deal,
}
