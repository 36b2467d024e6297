"""Each hypothesis: its figure from the runs, and its verdict from its interval and bar."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

from .folder import ANSWERED, Findings, Folder, Json, RunKey

_OPPOSITE = {"supported": "refuted", "refuted": "supported"}


def check_hypothesis(study: Folder, name: str, stated: Json, findings: Findings) -> None:
    if stated["verdict"] is None:
        findings.unchecked.append(f"{name} has no verdict: it was deleted or deselected, or it ended in an error.")
        return
    if stated["estimate"]:
        _check_claim(name, stated, findings)
        findings.compare(
            f"The verdict of {name}", stated["verdict"], _verdict(stated["estimate"], stated["comparison"])
        )
        _check_estimate(study, name, stated, findings)
    elif stated["movement"]:
        _check_movement(study, name, stated, findings)
    elif stated["claim"] is not None:
        findings.differ(f"{name} claims a comparison, but has no estimate or movement behind its verdict.")
    else:
        findings.unchecked.append(f"{name} is descriptive, so only its own code can count it: use pytest -m replay.")
        if stated["scored"] < stated["planned"] and stated["verdict"] != "inconclusive":
            findings.differ(f"{name} is {stated['verdict']} although runs are missing.")


def scores(study: Folder, spec: Json) -> Iterator[tuple[RunKey, Json, Any]]:
    """The planned runs that a term may count, each with its cell and its measure, which is None if it is missing."""
    where = {factor: set(labels) for factor, labels in spec["where"].items()}
    for key, cell in study.slots.items():
        if any(cell.get(factor) not in labels for factor, labels in where.items()):
            continue
        run = study.runs.get(key)
        measures = run["measures"] if run and run["outcome"] in ANSWERED else {}
        known = [(measures[name], wanted) for name, wanted in spec["having"].items() if measures.get(name) is not None]
        if not all(value == wanted or (isinstance(wanted, list) and value in wanted) for value, wanted in known):
            continue
        value = measures.get(spec["measure"])
        if value is None and run and run["outcome"] in ANSWERED and run["outcome"] != "ok":
            value = spec["missing"]
        yield key, cell, value if len(known) == len(spec["having"]) else None


def _check_claim(name: str, stated: Json, findings: Findings) -> None:
    """The claim is what was registered, so the bar that decided must be the one in it."""
    claim, comparison = stated["claim"], stated["comparison"]
    negated = claim.startswith("not (")
    found = re.search(r"(?:(within)\(([^ ,()]+), ([^ ,()]+)\)| ([<>]=?) (\S+))$", claim[:-1] if negated else claim)
    if found is None:
        raise ValueError(claim)
    op, *bars = filter(None, found.groups())
    claimed = {"op": op, "bar": [*map(float, bars)] if op == "within" else float(bars[0]), "negated": negated}
    findings.compare(f"The comparison of {name}", comparison, claimed)
    for term in stated["estimate"]["spec"]["terms"]:
        if f".{term['statistic']}({term['measure']!r}" not in claim:
            findings.differ(f"The estimate of {name} is of {term['measure']!r}, which its claim is not about.")


def _verdict(estimate: Json, comparison: Json) -> str:
    low = -math.inf if estimate["low"] is None else estimate["low"]
    high = math.inf if estimate["high"] is None else estimate["high"]
    op, bar = comparison["op"], comparison["bar"]
    if op == "within":
        holds, fails = bar[0] <= low and high <= bar[1], high < bar[0] or bar[1] < low
    else:
        holds, fails = {
            ">": (low > bar, high <= bar),
            ">=": (low >= bar, high < bar),
            "<": (high < bar, low >= bar),
            "<=": (high <= bar, low > bar),
        }[op]
    verdict = "supported" if holds else "refuted" if fails else "inconclusive"
    return _OPPOSITE.get(verdict, verdict) if comparison["negated"] else verdict


def _check_estimate(study: Folder, name: str, stated: Json, findings: Findings) -> None:
    spec = stated["estimate"]["spec"]
    centre = median if spec["terms"][0]["statistic"] == "median" else fmean
    scored: dict[tuple[str, RunKey], bool] = {}
    sides: list[dict[object, float]] = []
    for term in spec["terms"]:
        source = study.of(term["experiment"])
        if source is None:
            findings.unchecked.append(
                f"The estimate of {name} needs the study of {term['experiment']} beside this one."
            )
            return
        unit = source.facts["design"]["unit"]
        clustered = unit is not None and len(term["where"].get(unit, ())) != 1
        units: dict[object, list[float]] = defaultdict(list)
        for key, cell, value in scores(source, term):
            run = (term["experiment"], key)
            scored[run] = scored.get(run, True) and value is not None
            if value is not None:
                level = cell.get(unit) if clustered else None
                units[run if level is None else level].append(term["sign"] * float(value))
        sides.append({label: centre(values) for label, values in units.items()})
    size = max((abs(value) for side in sides for value in side.values()), default=0.0)
    if spec["unit"] and spec["paired_on"]:
        sides = [{label: sum(side[label] for side in sides) for label in set(sides[0]).intersection(*sides)}]
    figure = sum(centre(side.values()) for side in sides) if all(sides) else None
    findings.compare(f"The estimate of {name}", stated["estimate"]["value"], figure, slack=1e-11 * size)
    findings.compare(f"The count of units in {name}", stated["units"], len(set[object]().union(*sides)))
    _check_counts(name, stated, list(scored.values()), findings)


def _check_movement(study: Folder, name: str, stated: Json, findings: Findings) -> None:
    movement, spec = stated["movement"], stated["movement"]["spec"]
    findings.compare(f"The `not` of {name}", spec["negated"], stated["claim"].startswith("not ("))
    clear = stated["scored"] == stated["planned"] and movement["p"] <= stated["alpha"]
    verdict = ("refuted" if spec["negated"] else "supported") if clear else "inconclusive"
    findings.compare(f"The verdict of {name}", stated["verdict"], verdict)
    source = study.of(spec["experiment"])
    if source is None:
        findings.unchecked.append(f"The movement of {name} needs the study of {spec['experiment']} beside this one.")
        return
    rows = list(scores(source, spec))
    _check_counts(name, stated, [labels is not None for _, _, labels in rows], findings)
    items = {item for _, _, labels in rows if isinstance(labels, dict) for item in labels}
    sets: dict[str, set[str]] = {"moved": set(), "noise": set()}
    first: dict[tuple[str, object], Json] = {}
    for (whole_cell, repeat), cell, given in rows:
        if given is not None:
            labels = given if isinstance(given, dict) else dict.fromkeys(items, given)
            all_else = json.dumps([repeat, {**cell, spec["across"]: None}], sort_keys=True)
            for kind, group in (("moved", all_else), ("noise", whole_cell)):
                other = first.setdefault((kind, group), labels)
                sets[kind] |= {item for item in labels | other if labels.get(item) != other.get(item)}
    for kind, found in (sets | {"only": sets["moved"] - sets["noise"]}).items():
        findings.compare(f"The set {kind!r} of {name}", sorted(movement[kind]), sorted(found))


def _check_counts(name: str, stated: Json, scored: list[bool], findings: Findings) -> None:
    findings.compare(f"The count of planned runs in {name}", stated["planned"], len(scored))
    findings.compare(f"The count of scored runs in {name}", stated["scored"], sum(scored))
