"""Rebuilds the study's measures and figures from the deals file and the raw memos, and lists what differs.

It shares no code with the estimator or the scorer, and uses the standard library alone. Prose is the one thing that it
does not read afresh: it takes what the judge found from the judge's raw reply, and checks it against the memo and its
own effects. Studies that were recorded with 0.1.0 had no judge, so there it checks the recorded spans.
"""

import csv
import json
import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .verifier_deals import FORKS, Json, from_deals, name_of, readings_table
from .verifier_memos import (
    finished_runs,
    judged_spans,
    measures,
    named_by_keywords,
    named_by_the_judge,
    shown_by,
    span_faults,
)
from .verifier_plants import PLANTS

__all__ = ["PLANTS", "verify"]

ADVICE = ["roll_out", "do_not_roll_out", "extend_pilot", "decide_choices_first"]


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
