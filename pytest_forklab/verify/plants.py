"""Errors to plant in a copy of any study. Most also mend the digests, as a careful forger would.

A plant raises Inapplicable where the study has nothing of the kind.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from .estimates import scores
from .folder import ANSWERED, Folder, Json, digest, run_key

T = TypeVar("T")
Plant = Callable[[Folder], None]

PLANTS: dict[str, Plant] = {}


class Inapplicable(Exception):
    pass


def _plant(description: str, *, mend: bool = True) -> Callable[[Plant], Plant]:
    def register(function: Plant) -> Plant:
        def mended(study: Folder) -> None:
            function(study)
            with _editing(study, "facts.json") as facts:
                calls, lines = digest(study.path / "calls.jsonl")
                plan, runs = (digest(study.path / name)[0] for name in ("plan.json", "runs.jsonl"))
                facts["records"].update(plan=plan, runs=runs, calls=calls, lines=lines)

        PLANTS[f"{description}, digests mended" if mend else description] = mended if mend else function
        return function

    return register


@_plant("a reply reworded", mend=False)
def _reply(study: Folder) -> None:
    _replace_line(study, "call", lambda line: [line | {"reply": line["reply"] | {"id": "msg_planted", "content": []}}])


@_plant("a line appended to calls.jsonl", mend=False)
def _appended(study: Folder) -> None:
    with (study.path / "calls.jsonl").open("ab") as file:
        file.write(b'\n{"kind":"torn"}\n')


@_plant("a damaged line in calls.jsonl")
def _damage(study: Folder) -> None:
    _replace_line(study, "call", lambda line: ['{"kind":"ca', line])


@_plant("a prompt changed")
def _prompt(study: Folder) -> None:
    _replace_line(study, "call", lambda line: [line | {"messages": [{"role": "user", "content": "Planted."}]}])


@_plant("a system prompt changed")
def _system(study: Folder) -> None:
    _replace_line(study, "setup", lambda line: [line | {"request": line["request"] | {"system": "Planted."}}])


@_plant("a call removed")
def _call_removed(study: Folder) -> None:
    _replace_line(study, "call", lambda line: [])


@_plant("a call recorded twice")
def _call_twice(study: Folder) -> None:
    _replace_line(study, "call", lambda line: [line, line])


@_plant("a token count changed")
def _tokens(study: Folder) -> None:
    def change(line: Json) -> list[Json | str]:
        line["reply"]["usage"]["prompt_tokens" if line.get("wire") == "openai-chat" else "output_tokens"] += 1
        return [line]

    _replace_line(study, "call", change)


@_plant("a call's cost changed, with its run's and the totals")
def _cost(study: Folder) -> None:
    call = _replace_line(study, "call", lambda line: [line | {"cost_usd": line["cost_usd"] + 0.01}])
    if call.get("estimated"):  # There is nothing to work its cost out from, which is reported as not checked.
        raise Inapplicable
    run = study.runs.get(run_key(call["cell"], call["repeat"]))
    if run and call["id"] in run["call_ids"]:
        run["judge_cost_usd" if call["scorer"] else "cost_usd"] += 0.01
        _write_runs(study)
    with _editing(study, "facts.json") as facts:
        for name in ("total", "judges" if call["scorer"] else "runs"):
            facts["cost_usd"][name] += 0.01


@_plant("a run removed")
def _run_removed(study: Folder) -> None:
    del study.runs[_first(study.runs)]
    _write_runs(study)


@_plant("a run recorded twice")
def _run_twice(study: Folder) -> None:
    study.runs["again", 0] = _first(study.runs.values())
    _write_runs(study)


@_plant("a run's outcome changed")
def _outcome(study: Folder) -> None:
    _first(run for run in study.runs.values() if run["outcome"] in ANSWERED)["outcome"] = "error"
    _write_runs(study)


@_plant("a measure behind an estimate changed")
def _measure(study: Folder) -> None:
    # In a median, a pair with a missing side, or a run that two terms share, one change may rightly move nothing.
    for stated in study.facts["hypotheses"].values():
        if stated["verdict"] and stated["estimate"] and stated["scored"] == stated["planned"]:
            terms = [term for term in stated["estimate"]["spec"]["terms"] if study.source(term) is study]
            if not terms or terms[0]["statistic"] == "median" or any(term["having"] for term in terms):
                continue
            if stated.get("look") or stated.get("left_out"):
                continue
            name = terms[0]["measure"]
            shared = {key for term in terms[1:] if term["measure"] == name for key, _, _ in scores(study, term)}
            for key, _, value in scores(study, terms[0]):
                if key not in shared:
                    study.runs[key]["measures"][name] = not value if isinstance(value, bool) else 2 * abs(value) + 1
                    _write_runs(study)
                    return
    raise Inapplicable


@_plant("the plan dated after the first call")
def _late_plan(study: Folder) -> None:
    if study.plan["mode"] != "live" or not study.facts["calls"]:
        raise Inapplicable
    with _editing(study, "plan.json") as plan:
        plan["registered_at"] = "9999-01-01T00:00:00+00:00"


@_plant("a pre-registered hypothesis taken out of the plan")
def _unregistered(study: Folder) -> None:
    judged = [pair for pair in study.facts["hypotheses"].items() if pair[1]["verdict"] and study.plan["mode"] == "live"]
    with _editing(study, "plan.json") as plan:
        del plan["hypotheses"][_first(name for name, stated in judged if stated["registered"] == "pre-registered")]


@_plant("a count off by 1", mend=False)
def _count(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        facts["finished"] += 1


@_plant("the total cost off by a cent", mend=False)
def _total(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        facts["cost_usd"]["total"] += 0.01


@_plant("an estimate off by 1%", mend=False)
def _estimate(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        estimates = [stated["estimate"] for stated in _having(facts, "estimate")]
        estimate = _first(one for one in estimates if all(study.source(t) for t in one["spec"]["terms"]))
        estimate["value"] = (estimate["value"] or 0) + 0.01 * max(1, abs(estimate["value"] or 0))


@_plant("a bar moved", mend=False)
def _bar(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        comparison = _first(_having(facts, "estimate"))["comparison"]
        bar = comparison["bar"]
        comparison["bar"] = [bar[0], bar[1] + 0.01] if isinstance(bar, list) else bar + 0.01


@_plant("an item added to those that moved", mend=False)
def _moved(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        movements = [stated["movement"] for stated in _having(facts, "movement")]
        _first(one for one in movements if study.source(one["spec"]))["moved"].append("planted")


@_plant("a verdict changed", mend=False)
def _verdict(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        stated = _first(_having(facts, "estimate") + _having(facts, "movement"))
        stated["verdict"] = "inconclusive" if stated["verdict"] == "supported" else "supported"


@_plant("a pinned quote reworded", mend=False)
def _quote(study: Folder) -> None:
    with _editing(study, "facts.json") as facts:
        quotes = facts["figures"].get("quotes")
        pins = [pin for pin in quotes if isinstance(pin, dict) and "quote" in pin] if isinstance(quotes, list) else []
        _first(pins)["quote"] += " (planted)"


@_plant("a saved file edited", mend=False)
def _saved(study: Folder) -> None:
    saved = _first(saved for run in study.runs.values() for saved in run["files"].values())
    with (study.path / saved["path"]).open("ab") as file:
        file.write(b"Planted.")


@_plant("a sealed file edited", mend=False)
def _sealed(study: Folder) -> None:
    path = _first(path for name, path in study.sealed.items() if path.is_file() and not study.declares_change(name))
    with path.open("ab") as file:
        file.write(b" ")


def _first(candidates: Iterable[T]) -> T:
    for candidate in candidates:
        return candidate
    raise Inapplicable


def _having(facts: Json, key: str) -> list[Json]:
    return [stated for stated in facts["hypotheses"].values() if stated["verdict"] and stated[key]]


@contextmanager
def _editing(study: Folder, name: str) -> Iterator[Json]:
    value = json.loads((study.path / name).read_bytes())
    yield value
    (study.path / name).write_text(json.dumps(value), encoding="ascii")


def _write_runs(study: Folder) -> None:
    with (study.path / "runs.jsonl").open("w", encoding="ascii") as file:
        file.writelines(json.dumps(run) + "\n" for run in study.runs.values())


def _replace_line(study: Folder, kind: str, change: Callable[[Json], list[Json | str]]) -> Json:
    """Puts what `change` gives in place of the first line of a kind in calls.jsonl, and returns that line."""
    path, found = study.path / "calls.jsonl", None
    if not path.exists():
        raise Inapplicable
    with path.rename(path.with_suffix(".before")).open("rb") as before, path.open("wb") as after:
        for raw in before:
            if found is None and (line := _parsed(raw)).get("kind") == kind:
                found = line
                raw = "".join(f"{new if isinstance(new, str) else json.dumps(new)}\n" for new in change(line)).encode()
            after.write(raw)
    return _first([found] if found else [])


def _parsed(raw: bytes) -> Json:
    try:
        return dict(json.loads(raw))
    except ValueError:
        return {}
