"""A skill's result as tables of figures: each expectation, what the skill costs, and each trigger query."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from ...providers.neutral import Json
from ...records.run import Run
from .cases import Case


def expectation_table(cases: Iterable[Case], with_skill: Sequence[Run], without: Sequence[Run]) -> Json:
    sides = _findings(with_skill), _findings(without)
    rows = []
    for case in cases:
        for expectation in case.expectations:
            found_with, found_without = (side[case.id, expectation] for side in sides)
            rows.append(
                {
                    "case": case.id,
                    "expectation": expectation,
                    "with skill": f"{sum(found_with)} of {len(found_with)}",
                    "without": f"{sum(found_without)} of {len(found_without)}",
                    "note": _note(found_with, found_without),
                }
            )
    note = "Counts of graded runs, with no verdict. An expectation that passes either way does not test the skill."
    return {"table": rows, "note": note}


def cost_table(with_skill: Sequence[Run], without: Sequence[Run]) -> Json:
    rows = []
    for title, name, form in (("tokens", "tokens", ",.0f"), ("seconds", "seconds", ".1f"), ("USD", "cost_usd", ".4f")):
        values = [[getattr(run, name) for run in side] for side in (with_skill, without)]
        if all(values):
            mean_with, mean_without = map(fmean, values)
            rows.append(
                {
                    "mean of a run": title,
                    "with skill": f"{mean_with:{form}}",
                    "without": f"{mean_without:{form}}",
                    "difference": f"{mean_with - mean_without:+{form}}",
                }
            )
    return {"table": rows, "note": "Without the judge. The seconds include any wait for a rate limit or the processor."}


def query_table(runs: Iterable[Run]) -> Json:
    opened = defaultdict(list)
    for run in runs:
        if "skill_opened" in run.measures:
            opened[str(run.cell["query"]), bool(run.cell["wanted"])].append(run.measures["skill_opened"])
    wrong = {(query, wanted): fmean(each != wanted for each in found) for (query, wanted), found in opened.items()}
    rows = [
        {
            "query": query,
            "should open": "yes" if wanted else "no",
            "opened": f"{sum(opened[query, wanted])} of {len(opened[query, wanted])}",
            "note": "mostly wrong" if wrong[query, wanted] > 0.5 else "",
        }
        for query, wanted in sorted(wrong, key=lambda key: (-wrong[key], key))
    ]
    return {"table": rows, "note": "Counts of runs, with no verdict. The queries that most often go wrong come first."}


def _findings(runs: Iterable[Run]) -> defaultdict[tuple[object, str], list[bool]]:
    findings = defaultdict(list)
    for run in runs:
        for expectation, met in run.measures.get("met", {}).items():
            findings[run.cell["case"], expectation].append(met)
    return findings  # type: ignore[return-value]


def _note(with_skill: list[bool], without: list[bool]) -> str:
    if not (with_skill and without):
        return ""
    if all(with_skill + without):
        return "passes either way"
    return "" if any(with_skill + without) else "fails either way"
