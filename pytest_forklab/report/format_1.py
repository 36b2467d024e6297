"""What the wording needs and the facts of format 1 lack, worked out from that study's runs."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from statistics import fmean, median

from ..design import Cell
from ..errors import ForklabError
from ..records.call import Json
from ..records.run import FINISHED, UNANSWERED, Run
from ..records.study import Study
from .calls import CallLines

# Format 1 kept an error's cause only as its message. No release writes these any more, so they cannot change.
CAUSES_BY_START = {
    "The cap of USD": "cap",
    "The call failed": "api",
    "The API ": "api",
    "The account cannot pay": "api",
    "The credentials may not": "api",
    "Waiting will not mend this": "api",
    "A batch could not be": "api",
    "pytest was stopped": "stopped",
}


def cause_of(run: Run) -> str | None:
    """Why a run is an error, where that is known."""
    if run.outcome != "error":
        return None
    found = (cause for start, cause in CAUSES_BY_START.items() if run.detail.startswith(start))
    return run.cause or next(found, None)


def completed_facts(study: Study, calls: CallLines | None) -> Json:
    """The study's facts, with every key that the wording reads. `calls` is its `calls.jsonl`, if that has been read."""
    facts = dict(study.facts)
    if "models" not in facts:
        calls = calls or CallLines(study.folder / "calls.jsonl")
        facts |= {"models": calls.models, "judge_models": calls.judge_models}
    if "causes" not in facts:
        facts["causes"] = Counter(filter(None, map(cause_of, study.runs)))
    hypotheses = {name: _completed(study, entry) for name, entry in facts["hypotheses"].items()}
    return facts | {"hypotheses": hypotheses}


def _completed(study: Study, entry: Json) -> Json:
    if entry.get("descriptive") and "counts" not in entry:
        return entry | {"counts": entry["summary"].removeprefix("descriptive: ").split("; ")[:-1]}
    if not entry.get("estimate") or "sides" in entry:
        return entry
    spec = entry["estimate"]["spec"]
    own = [term for term in spec["terms"] if term["experiment"] == study.plan["experiment"]]
    cells = [planned["cell"] for planned in study.facts["design"]["cells"]]
    sizes = {
        factor: max(
            (len({cell.get(factor) for cell in cells if _selects(term, cell)} - {None}) for term in own), default=0
        )
        for factor in study.facts["design"]["factors"]
    }
    fixed = {factor: size for factor, size in sizes.items() if size > 1 and factor != spec["unit"]}
    entry = entry | {"about": {"sampled": spec["unit"], "levels": entry["units"], "fixed": fixed}}
    with suppress(ForklabError):  # Another experiment's study is gone.
        sides = [_side(_source(study, entry, term), term, spec["unit"]) for term in spec["terms"]]
        if len(own) == len(sides) or _add_up(sides, entry["estimate"]["value"]):
            return entry | {"sides": sides}
    return entry


def _source(study: Study, entry: Json, term: Json) -> Study:
    other = entry["read"].get(term["experiment"])
    return Study(study.folder.resolve().parents[1] / term["experiment"] / other["study"]) if other else study


def _add_up(sides: list[Json], value: float | None) -> bool:
    """Whether another experiment's runs are still those on which the verdict was reached."""
    if value is None or any(side["value"] is None for side in sides):
        return False
    return math.isclose(sum(side["sign"] * side["value"] for side in sides), value, abs_tol=1e-9)


def _selects(term: Json, cell: Cell) -> bool:
    return all(cell.get(factor) in levels for factor, levels in term["where"].items())


def _side(study: Study, term: Json, unit: str | None) -> Json:
    wanted = {name: value if isinstance(value, list) else [value] for name, value in term["having"].items()}
    finished = [run for run in study.runs if run.outcome in FINISHED and _selects(term, run.cell)]
    kept = [run for run in finished if all(run.measures.get(name) in values for name, values in wanted.items())]
    by_unit = unit and len(term["where"].get(unit, ())) != 1
    groups: defaultdict[object, list[float]] = defaultdict(list)
    for number, run in enumerate(kept):
        score = run.measures.get(term["measure"])
        score = term["missing"] if score is None and run.outcome in UNANSWERED else score
        if isinstance(score, int | float):
            level = run.cell.get(unit or "") if by_unit else None
            groups[number if level is None else (level,)].append(score)
    centre = median if term["statistic"] == "median" else fmean
    return term | {
        "value": centre([centre(scores) for scores in groups.values()]) if groups else None,
        "hits": sum(map(sum, groups.values())) if term["statistic"] == "rate" else None,
        "scored": sum(map(len, groups.values())),
        "kept": {"kept": len(kept), "of": len(finished)} if wanted else None,
    }
