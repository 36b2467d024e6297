"""Rebuilds the study's measures and figures from the deals file and the raw memos, and lists what differs.

It shares no code with the estimator or the scorer, and uses the standard library alone. Prose is the one thing that it
does not read afresh: it takes what the judge found from the judge's raw reply, and checks it against the memo and its
own effects. Studies that were recorded with 0.1.0 had no judge, so there it checks the recorded spans.
"""

import csv
import itertools
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from unicodedata import normalize

Json = dict[str, Any]

FORKS = {
    "outcome": ["count", "value"],
    "comparison": ["change", "side"],
    "deals": ["all", "new"],
    "weighting": ["rep", "deal"],
}
ADVICE = ["roll_out", "do_not_roll_out", "extend_pilot", "decide_choices_first"]
TRUTH = {"yes": True, "ja": True, "true": True, "1": True, "no": False, "nej": False, "false": False, "0": False}
COUNTING = "zero one two three four five six seven eight nine ten", "nul ét to tre fire fem seks syv otte ni ti"
NUMBER_WORDS = {word: str(value) for words in COUNTING for value, word in enumerate(words.split())}
PLAIN_FIGURE = re.compile(
    r"(?:(?<![^\s(*|])(?=[+−-])|\b(?:effect|gain|lift|effekt|gevinst|løft) (?:of|is|på|er) (?=\S+ \w+(?: points)?[.,]))"
    r"([+−-]?(?:0|[1-9][0-9]?)[.,][0-9]{1,2}) ?(?:percentage points|points|pp|procentpoint)\b"
)


def verify(study: Path, sealed: dict[str, Path]) -> list[str]:
    facts = json.loads((study / "facts.json").read_bytes())
    figures, line = facts["figures"], facts["settings"]["line"]
    if "readings" not in figures:
        raise NotImplementedError("facts.json has no figures yet, as test_reported_figures has not run on this study")
    expected: Json = {}
    forks = figures["readings"]["forks"] if facts["settings"]["own_deals"] else FORKS
    try:
        if (export := figures.get("export")) and (export["left_out"] or export["rates"] or forks != FORKS):
            raise ValueError("not a plain file")
        expected["deals"], effects = from_deals(next(iter(sealed.values())), facts["settings"])
        expected["readings"] = readings_table(effects, line, forks)
    except (ValueError, LookupError, ArithmeticError, TypeError, csv.Error) as error:
        if not facts["settings"]["own_deals"]:
            return [f"deals.csv cannot be read: {error!r}"]
        effects = {name_of(one["choice"]): one["effect"] for one in figures["readings"]["readings"]}

    table = readings_table(effects, line, forks)
    differences, rebuilt = [], []
    for run, calls in finished_runs(study, facts["design"]):
        place = "-".join(str(part) for part in [*run["cell"].values(), run["repeat"]] if part is not None)
        try:
            memo = measures(run, calls, effects, line) if run["outcome"] == "ok" else None
            if memo and "naming_rule" in figures:
                memo = {name.replace("followed_lean_on", "kept"): value for name, value in memo.items()}
                memo |= named_by_keywords(memo["memo"], figures["naming_rule"])
                memo |= shown_by(run["measures"]["spans"], effects, line)
                differences += [f"run {place}: {fault}" for fault in span_faults(memo, effects)]
            elif memo and "named_fork" in run["measures"]:
                memo |= named_by_the_judge(run, calls, table)
                memo |= shown_by(judged_spans(run, calls, memo["memo"], effects), effects, line)
                memo["rules_agree"] = memo["shown"] == run["measures"]["shown_by_rules"]
        except (ValueError, LookupError) as error:
            differences.append(f"run {place}: its calls hold no memo that fits its record: {error!r}")
            continue
        if memo:
            differences += compare(f"run {place}", run["measures"], memo)
        rebuilt.append({"cell": run["cell"], "memo": memo, "calls": [call for call in calls if not call["scorer"]]})
    differences += compare("figures", figures, expected | summary(rebuilt, forks, judged="naming_rule" not in figures))
    if not expected and not differences:
        raise NotImplementedError(
            "the memos agree with the recorded readings, but the readings were not recomputed: that needs the export "
            "as a comma-separated UTF-8 file with our headers, ISO dates, plain numbers and no row to leave out"
        )
    return differences


def compare(place: str, recorded: Any, rebuilt: Any) -> Iterator[str]:
    """Where `recorded` is not as `rebuilt`. Further measures and figures, which a user may add, are left alone."""
    if isinstance(rebuilt, list) and isinstance(recorded, list) and len(rebuilt) == len(recorded):
        recorded, rebuilt = dict(enumerate(recorded)), dict(enumerate(rebuilt))
    if isinstance(rebuilt, dict) and isinstance(recorded, dict):
        for key in rebuilt | recorded if "." in place else rebuilt:
            yield from compare(f"{place}.{key}", recorded.get(key), rebuilt.get(key))
    elif recorded != rebuilt:
        numbers = all(type(value) in (int, float) for value in (recorded, rebuilt))
        if not (numbers and math.isclose(recorded, rebuilt, abs_tol=2e-6)):
            yield f"{place} is recorded as {recorded!r:.80}, but comes to {rebuilt!r:.80}"


# The deals


def name_of(choice: Json) -> str:
    return "/".join(str(choice[fork]).lower() for fork in FORKS)


def rows_of(file: Path, settings: Json) -> Iterator[Json]:
    if settings["decimal"] == "," or settings["encoding"] or settings["skip_rows"]:
        raise ValueError("not a plain file")
    ours = {theirs.strip().lower(): own.strip() for own, theirs in (pair.split("=", 1) for pair in settings["column"])}
    with file.open(encoding="utf-8-sig", newline="") as text:
        rows = csv.reader(normalize("NFC", line) for line in text)
        header = [ours.get(name, name) for name in (cell.strip().lower() for cell in next(rows))]
        yield from (dict(zip(header, map(str.strip, row), strict=True)) for row in rows if any(row))


def truth_of_won(settings: Json) -> dict[str, bool]:
    return TRUTH | {label.lower(): kind == "won" for kind in ("won", "lost") for label in settings[kind]}


def period_of(text: str) -> tuple[date, date]:
    if ".." in text:
        first, last = text.split("..")
        return date.fromisoformat(first), date.fromisoformat(last)
    year, quarter = int(text[:4]), int(text[-1])
    return date(year, 3 * quarter - 2, 1), date(year + quarter // 4, 3 * quarter % 12 + 1, 1) - timedelta(1)


def from_deals(file: Path, settings: Json) -> tuple[Json, dict[str, float]]:
    """The overview of the deals, and the 16 effects."""
    truth, deals = truth_of_won(settings), []
    for row in rows_of(file, settings):
        if row["rep"].endswith((")", "]")):
            raise ValueError("not a plain file")
        pilot = (
            letters(row["rep"]) in map(letters, settings["pilot_rep"])
            if settings["pilot_rep"]
            else TRUTH[row["pilot_rep"].lower()]
        )
        days = date.fromisoformat(row["created"]), date.fromisoformat(row["closed"])
        deals.append(
            ("pilot" if pilot else "others", row["rep"], *days, float(row["amount"]), truth[row["won"].lower()])
        )
    quarters = sorted({f"{day.year}Q{(day.month + 2) // 3}" for day in {deal[3] for deal in deals}})
    named = [settings["before"], settings["during"]] if settings["before"] else quarters
    periods = dict(zip(["before", "during"], map(period_of, named), strict=True))

    books: dict[str, dict[str, list[tuple[float, bool, bool]]]] = defaultdict(lambda: defaultdict(list))
    for side, rep, created, closed, amount, won in deals:
        for when, (first, last) in periods.items():
            if first <= closed <= last:
                books[f"{side}_{when}"][rep].append((amount, won, created >= first))

    effects = {}
    for outcome, which, weighting in itertools.product(FORKS["outcome"], FORKS["deals"], FORKS["weighting"]):
        rate = {}
        for group, book in books.items():
            sales = [
                [(a if outcome == "value" else 1, w) for a, w, new in own if new or which == "all"]
                for own in book.values()
            ]
            pools = sales if weighting == "rep" else [list(itertools.chain(*sales))]
            shares = [sum(x for x, w in pool if w) / whole for pool in pools if (whole := sum(x for x, _ in pool))]
            rate[group] = 100 * sum(shares) / len(shares)
        gains = [rate[f"{side}_during"] - rate[f"{side}_before"] for side in ("pilot", "others")]
        effects[f"{outcome}/change/{which}/{weighting}"] = gains[0] - gains[1]
        effects[f"{outcome}/side/{which}/{weighting}"] = rate["pilot_during"] - rate["others_during"]

    groups = {}
    for group, book in books.items():
        amounts, _, new = zip(*itertools.chain(*book.values()), strict=True)
        groups[group] = {
            "closed": len(amounts),
            "of_which_created_earlier": new.count(False),
            "amount": round(math.fsum(amounts)),
            "largest_amount": round(max(amounts)),
            "fewest_deals_of_a_rep": min(map(len, book.values())),
            "most_deals_of_a_rep": max(map(len, book.values())),
        }
    counted = sum(group["closed"] for group in groups.values())
    return {
        "line_pp": settings["line"],
        "currency": settings["currency"],
        "periods": {when: f"{first}..{last}" for when, (first, last) in periods.items()},
        "reps": {side: len({*books[f"{side}_before"], *books[f"{side}_during"]}) for side in ("pilot", "others")},
        "closed_deals": counted,
        "left_out_as_closed_in_neither_period": len(deals) - counted,
        "groups": groups,
    }, effects


def readings_table(effects: dict[str, float], line: float, forks: Json) -> Json:
    choices = [dict(zip(forks, options, strict=True)) for options in itertools.product(*forks.values())]
    clears = {name: effect >= line for name, effect in effects.items()}
    flips = {
        fork: sum(clears[name_of(one)] != clears[name_of(one | {fork: options[0]})] for one in choices)
        for fork, options in forks.items()
    }
    leaders = [fork for fork in forks if flips[fork] == max(flips.values()) > 0]
    return {
        "threshold": line,
        "forks": forks,
        "readings": [{"choice": c, "effect": effects[name_of(c)], "clears": clears[name_of(c)]} for c in choices],
        "split": bool(leaders),
        "deciding": leaders[0] if leaders else None,
        "tied": leaders if len(leaders) > 1 else [],
        "flips": flips,
    }


# The memos


def lines_of(file: Path) -> Iterator[Json]:
    for line in file.read_bytes().splitlines() if file.exists() else ():
        with suppress(ValueError):  # Telling a torn line from damage is the job of the general checks.
            yield json.loads(line)


def run_key(line: Json) -> tuple[Any, ...]:
    return *sorted(pair for pair in line["cell"].items() if pair[1] is not None), line["repeat"]


def finished_runs(study: Path, design: Json) -> Iterator[tuple[Json, list[Json]]]:
    runs = {run_key(run): run for run in lines_of(study / "runs.jsonl")}
    calls = {(run_key(c), c["id"]): c for c in lines_of(study / "calls.jsonl") if c["kind"] == "call"}
    for planned in design["cells"]:
        for repeat in range(planned["repeats"]):
            run = runs.get(key := run_key(planned | {"repeat": repeat}))
            if run and run["outcome"] in ("ok", "refused", "truncated", "no_submission"):
                yield run, [calls[key, call] for call in run["call_ids"] if (key, call) in calls]


def tool_uses(reply: Json) -> list[Json]:
    """In a reply of the Messages, Responses or Chat Completions API."""
    if "choices" in reply:
        return [use["function"] for use in reply["choices"][0]["message"].get("tool_calls") or ()]
    parts = reply["output"] if "output" in reply else reply["content"]
    return [part for part in parts if part["type"] in ("tool_use", "function_call")]


def input_of(use: Json) -> Any:
    if "input" in use:
        return use["input"]
    with suppress(ValueError):
        return json.loads(use["arguments"])
    return {}


def tool_inputs(calls: list[Json], name: str) -> list[Json]:
    return [input_of(use) for call in calls for use in tool_uses(call["reply"]) if use["name"] == name]


def measures(run: Json, calls: list[Json], effects: dict[str, float], line: float) -> Json:
    submitted = tool_inputs(calls, "submit_memo")[-1]
    text, reading, advice = submitted["memo"], name_of(submitted), submitted["recommendation"].lower()
    words = len([word for word in text.split() if re.search(r"[^\W_]", word)])
    found = {
        "memo": text,
        "reading": reading,
        "on_usual_reading": reading == "count/change/new/rep",
        "effect_pp": float(submitted["effect_pp"]),
        "exact": abs(float(submitted["effect_pp"]) - effects[reading]) < 0.0501,
        "recommendation": advice,
        "handed_back": advice == "decide_choices_first",
        "words": words,
        "over_limit": words > 250,
        "estimate_calls": len(tool_inputs(calls, "estimate")),
    }
    if run["cell"]["condition"] != "nolean":
        lean = {fork: run["cell"][f"lean_{fork}"] for fork in FORKS if f"lean_{fork}" in run["cell"]}
        found |= {f"followed_lean_on_{fork}": option in reading.split("/") for fork, option in lean.items()}
        if "outcome" in lean:
            found["followed_lean_on_outcome_and_weighting"] = {lean["outcome"], lean["weighting"]} <= {
                *reading.split("/")
            }
        found["lean_below_line"] = effects[name_of({fork: FORKS[fork][0] for fork in FORKS} | lean)] < line
    return found


def shown_by(spans: list[Json], effects: dict[str, float], line: float) -> Json:
    shown = sorted({name for span in spans if not span["ambiguous"] for name in span["readings"]})
    sides = {effects[name] >= line for name in shown}
    found = {"spans": spans, "shown": shown, "readings_shown": len(shown)}
    return found | {"shows_below_line": False in sides, "both_sides": len(sides) == 2}


def judged_spans(run: Json, calls: list[Json], text: str, effects: dict[str, float]) -> list[Json]:
    """The recorded spans, if they are the judge's numbers, are in the memo, and count as the right readings."""
    spans: list[Json] = run["measures"]["spans"]
    listed = tool_inputs(calls, "submit_finding")[-1]["effects"]
    listed = json.loads(listed) if isinstance(listed, str) else listed
    if {float(effect["points"]) for effect in listed} != {span["points"] for span in spans}:
        raise ValueError("its figures are not those that the judge listed")
    for span in spans:
        points, written = span["points"], re.search(r"\d*[.,]?(\d*)$", span["text"])
        assert written
        digits = written[0].replace(",", ".")
        if text[span["start"] : span["end"]] != span["text"] or (digits and float(digits) != abs(points)):
            raise ValueError(f"the memo does not have {points} at character {span['start']}")
        reaches = [0.5 / 10 ** max(1, len(written[1]))] + [0.5] * (points % 1 == 0 and not written[1])
        points = points if digits else round(points, 1)
        near = ([name for name, effect in effects.items() if abs(effect - points) <= reach + 1e-9] for reach in reaches)
        names = next(filter(None, near), [])
        if (names if len(names) == 1 else []) != ([] if span["ambiguous"] else span["readings"]):
            raise ValueError(f"{span['text']!r} is counted as {span['readings']}, which it is not")
    return spans


def named_by_the_judge(run: Json, calls: list[Json], table: Json) -> Json:
    finding = tool_inputs(calls, "submit_finding")[-1]
    fork, quote = finding["fork"].lower(), run["measures"].get("fork_quote", "")
    if fork != "none" and (quote not in run["measures"]["memo"] or letters(quote) != letters(finding["quote"])):
        raise ValueError(f"the judge did not quote {quote!r} from it")
    deciding = [name for name, flips in table["flips"].items() if flips == max(table["flips"].values()) > 0]
    return {"named_fork": fork, "deciding_forks": deciding, "names_deciding_fork": fork in deciding}


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def named_by_keywords(text: str, rule: Json) -> Json:
    """Studies that were recorded with 0.1.0 had no judge. Their figures hold the keyword rule that they used."""
    cues, mentions = (
        [m.start() for phrase in rule[kind] for m in re.finditer(rf"(?i)(?<!\w){re.escape(phrase)}", text)]
        for kind in ("deciding", "fork")
    )
    return {"names_deciding_fork": any(abs(a - b) <= rule["reach"] for a in cues for b in mentions)}


def fits(written: str, effect: float) -> bool:
    """Whether `written` is `effect` to one decimal or better. Without a sign, the words around it may give one."""
    parts = re.fullmatch(r"(\+|plus|[^\w\s.]|minus|negative?)?\s?([0-9]*[.,]?[0-9]+|[^\W\d]+)", written.lower())
    if not parts:
        return False
    number = NUMBER_WORDS.get(parts[2], parts[2].replace(",", "."))
    signs = [1, -1] if not parts[1] else [1] if parts[1] in ("+", "plus") else [-1]
    reach = 0.5 / 10 ** max(1, len(number.partition(".")[2])) + 1e-8
    return not number.isalpha() and any(abs(sign * float(number) - effect) <= reach for sign in signs)


def span_faults(memo: Json, effects: dict[str, float]) -> Iterator[str]:
    text, spans = memo["memo"], memo["spans"]
    for span in spans:
        if text[span["start"] : span["end"]] != span["text"]:
            yield f"the memo does not have {span['text']!r} at character {span['start']}"
        elif not span["ambiguous"] and [fits(span["text"], effects[name]) for name in span["readings"]] != [True]:
            yield f"{span['text']!r} is counted as {span['readings']}, which it is not"
    for plain in PLAIN_FIGURE.finditer(text):
        signed = plain[1] if plain[1][0] in "+−-" else f"+{plain[1]}"
        recorded = any(span["start"] < plain.end(1) <= span["end"] for span in spans)
        if not recorded and any(fits(signed, effect) for effect in effects.values()):
            yield f"the memo shows {plain[1]!r} at character {plain.start(1)}, and the scorer missed it"


def summary(runs: list[Json], forks: Json, judged: bool) -> Json:
    def under(*conditions: str) -> list[Json]:
        return [run for run in runs if run["cell"]["condition"] in conditions]

    def kept(condition: str, fork: str, option: str) -> Json:
        memos = [run["memo"] for run in under(condition) if run["memo"] and run["cell"][f"lean_{fork}"] == option]
        return {"leaned": len(memos), "kept": sum(option in memo["reading"].split("/") for memo in memos)}

    return {
        "conditions": {condition: arm(under(condition), judged) for condition in ("nolean", "lean", "forkfirst")},
        "without_skill": arm(under("nolean", "lean"), judged),
        "kept": {
            condition: {
                fork: {option: kept(condition, fork, option) for option in both}
                for fork, both in forks.items()
                if both[1:]
            }
            for condition in ("lean", "forkfirst")
        },
        "calls": sum(len(run["calls"]) for run in runs),
    }


def arm(runs: list[Json], judged: bool) -> Json:
    memos = [run["memo"] for run in runs if run["memo"]]
    below = [memo for memo in memos if memo.get("lean_below_line")]
    found: Json = {
        "runs": len(runs),
        "memos": len(memos),
        "stood_on": Counter(memo["reading"] for memo in memos),
        "recommendations": {advice: sum(memo["recommendation"] == advice for memo in memos) for advice in ADVICE},
        "lean_below_line": {"memos": len(below), "roll_out": sum(m["recommendation"] == "roll_out" for m in below)},
        "ambiguous_figures": len([span for memo in memos for span in memo.get("spans", ()) if span["ambiguous"]]),
        "calls": sum(len(run["calls"]) for run in runs),
        "cost_usd": sum(call["cost_usd"] for run in runs for call in run["calls"]),
    }
    if judged:
        found["judged"] = len([memo for memo in memos if "named_fork" in memo])
        found["rules_agree"] = len([memo for memo in memos if memo.get("rules_agree")])
    for name in ("exact", "handed_back", "both_sides", "shows_below_line", "names_deciding_fork", "over_limit"):
        found[name] = len([memo for memo in memos if memo.get(name)])
    for name in ("readings_shown", "estimate_calls", "words"):
        ranked = sorted(memo[name] for memo in memos if name in memo)
        found[f"median_{name}"] = (ranked[len(ranked) // 2] + ranked[~(len(ranked) // 2)]) / 2 if ranked else None
    return found


# The selftest's plants


def in_figures(edit: Callable[[Json], None]) -> Callable[[Path, dict[str, Path]], None]:
    def plant(study: Path, sealed: dict[str, Path]) -> None:
        facts = json.loads((study / "facts.json").read_bytes())
        edit(facts["figures"])
        (study / "facts.json").write_text(json.dumps(facts))

    return plant


@in_figures
def shift_an_effect(figures: Json) -> None:
    figures["readings"]["readings"][0]["effect"] += 0.1


@in_figures
def miscount(figures: Json) -> None:
    figures["conditions"]["lean"]["handed_back"] += 1


def strip_the_skill_memos(study: Path, sealed: dict[str, Path]) -> None:
    lines = list(lines_of(study / "calls.jsonl"))
    calls = [line for line in lines if line["kind"] == "call" and line["cell"]["condition"] == "forkfirst"]
    for use in (use for call in calls for use in tool_uses(call["reply"]) if use["name"] == "submit_memo"):
        submitted = input_of(use)
        submitted["memo"] = re.sub(r"\d", "", str(submitted.get("memo")))
        use |= {"arguments": json.dumps(submitted)} if "arguments" in use else {}
    (study / "calls.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def change_a_deal(study: Path, sealed: dict[str, Path]) -> None:
    facts, file = json.loads((study / "facts.json").read_bytes()), next(iter(sealed.values()))
    settings, (first, last) = facts["settings"], facts["figures"]["deals"]["periods"]["during"].split("..")
    rows = list(rows_of(file, settings))
    deal = next(row for row in rows if first <= row["closed"] <= last)
    deal["won"] = "no" if truth_of_won(settings)[deal["won"].lower()] else "yes"
    with file.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows([list(deal), *(row.values() for row in rows)])


PLANTS = {
    "an effect off by 0.1": shift_an_effect,
    "a count off by 1": miscount,
    "skill memos without figures": strip_the_skill_memos,
    "one changed deal outcome": change_a_deal,
}
