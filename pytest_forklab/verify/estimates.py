"""An estimate's figures, worked out from `runs.jsonl` by the rules in docs/records.md."""

from __future__ import annotations

import hashlib
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean, median
from typing import Any, NamedTuple

from .folder import ANSWERED, Folder, Json, RunKey

Row = tuple[RunKey, Json, Any]


class Figures(NamedTuple):
    """`scored` says of each candidate whether it has a score. Sums may differ from the stated ones by `slack`."""

    value: float | None
    units: int
    scored: list[bool]
    sides: list[Json]
    wins: Json | None
    left_out: int
    slack: float


def recompute(spec: Json, sources: list[Folder], look: int | None) -> Figures:
    terms, matched_on = spec["terms"], spec.get("matched_on", [])
    centre = median if terms[0]["statistic"] == "median" else fmean
    planned = [
        Counter(_at(cell, matched_on) for _, cell in _planned(source, term, look))
        for source, term in zip(sources, terms, strict=True)
    ]
    shared = set(planned[0]).intersection(*planned)
    left_out = sum(count for cells in planned for cell, count in cells.items() if cell not in shared)
    cases = spec["paired_on"] if terms[0]["statistic"] == "wins" else None
    scored: dict[object, bool] = {}
    sides, units = [], []
    for source, term in zip(sources, terms, strict=True):
        rows = [row for row in scores(source, term, look) if _at(row[1], matched_on) in shared]
        for key, _, value in rows:
            scored[source.path, key] = scored.get((source.path, key), True) and value is not None
        values = [value for _, _, value in rows if value is not None]
        side: Json = {"planned": len(rows), "scored": len(values)}
        side["hits"] = sum(values) if term["statistic"] == "rate" else None
        counts: Json = {}
        if term.get("checked"):
            rows, counts = _corrected(source, term, rows)
        own = _units(source, term, rows, None, centre)
        figure = centre(own.values()) if own else math.nan
        sides.append(side | counts | {"value": None if math.isnan(figure) else figure})
        weight = term["sign"] * term.get("scale", 1)
        own = _units(source, term, rows, cases, centre) if cases else own
        units.append({label: weight * value for label, value in own.items()})
    slack = 1e-11 * max((abs(value) for side in units for value in side.values() if not math.isnan(value)), default=0)
    wins = None
    if cases or (spec["unit"] and spec["paired_on"]):
        pairs = {label: [side[label] for side in units] for label in set(units[0]).intersection(*units)}
        units = [{label: _won(*parts) if cases else sum(parts) for label, parts in pairs.items()}]
        won = Counter(units[0].values())
        wins = {"wins": won[1.0], "ties": won[0.5], "losses": won[0.0]} if cases else None
    total = sum(centre(side.values()) for side in units) if all(units) else math.nan
    count = len(set[object]().union(*units))
    return Figures(None if math.isnan(total) else total, count, list(scored.values()), sides, wins, left_out, slack)


def scores(study: Folder, spec: Json, look: int | None = None) -> Iterator[Row]:
    """The planned runs that a term may count, each with its cell and its measure, which is None if it is missing."""
    names = [spec["measure"], *spec["having"]]
    own = {name for name in names if any(name in run["measures"] for run in study.runs.values())}
    fields = {"cost_usd", "seconds", "tokens"}.intersection(names) - own
    for key, cell in _planned(study, spec, look):
        run = study.runs.get(key)
        answered = run is not None and run["outcome"] in ANSWERED
        measures = run["measures"] | {name: run.get(name) for name in fields} if run and answered else {}
        known = [(measures[name], wanted) for name, wanted in spec["having"].items() if measures.get(name) is not None]
        if not all(value == wanted or (isinstance(wanted, list) and value in wanted) for value, wanted in known):
            continue
        value = measures.get(spec["measure"])
        if value is None and run and answered and run["outcome"] != "ok":
            value = spec["missing"]
        yield key, cell, value if len(known) == len(spec["having"]) else None


def _planned(study: Folder, spec: Json, look: int | None) -> Iterator[tuple[RunKey, Json]]:
    design = study.facts["design"]
    where = {factor: set(labels) for factor, labels in spec["where"].items()}
    looks, unit = design.get("looks", 1), design["unit"]
    repeats = Counter(cell for cell, _ in study.slots) if look else {}
    levels = [level for level in design["factors"][unit] if level is not None] if look and unit else []
    levels.sort(key=lambda level: _hash("looks", level))
    ranks = {level: rank for rank, level in enumerate(levels)}
    for key, cell in study.slots.items():
        if look and looks > 1:
            place, size = (ranks[cell[unit]], len(ranks)) if cell.get(unit) in ranks else (key[1], repeats[key[0]])
            if place * looks >= size * look:
                continue
        if all(cell.get(factor) in labels for factor, labels in where.items()):
            yield key, cell


def _units(study: Folder, term: Json, rows: list[Row], cases: list[str] | None, centre: Any) -> dict[object, float]:
    if k := term.get("all_of") or term.get("any_of"):
        cells: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            cells[row[0][0]].append(row)
        rows = [((cell, 0), own[0][1], _of_repeats(term, k, [row[2] for row in own])) for cell, own in cells.items()]
    groups: dict[object, list[float]] = defaultdict(list)
    for key, cell, value in rows:
        if value is not None:
            groups[_at(cell, cases) if cases else _unit_of(study, term, key, cell)].append(float(value))
    return {label: centre(values) for label, values in groups.items()}


def _unit_of(study: Folder, term: Json, key: RunKey, cell: Json) -> object:
    unit = study.facts["design"]["unit"]
    level = cell.get(unit) if len(term["where"].get(unit, ())) != 1 else None
    return (study.path, key) if level is None else level


def _of_repeats(term: Json, k: int, values: list[bool | None]) -> float | None:
    yes, no = values.count(True), values.count(False)
    if yes + no < k:
        return None
    return (
        math.comb(yes, k) / math.comb(yes + no, k) if term["all_of"] else 1 - math.comb(no, k) / math.comb(yes + no, k)
    )


def _corrected(study: Folder, term: Json, rows: list[Row]) -> tuple[list[Row], Json]:
    """Each judge's answer replaced by the share of labels that say yes among such answers, and the four counts."""
    measure = term["measure"]
    judged = {
        key for key, _, value in rows if value is not None and study.runs[key]["measures"].get(measure) is not None
    }
    counted: dict[object, tuple[bool, bool | None]] = {}
    labelled = [row for row in rows if row[0] in judged and (measure, row[0]) in study.labels]
    for key, cell, value in sorted(labelled, key=lambda row: _hash("labels", _run_id(row))):
        counted.setdefault(_unit_of(study, term, key, cell), (value, study.labels[measure, key]))
    counts = Counter(counted.values())
    totals = {answer: counts[answer, True] + counts[answer, False] for answer in (True, False)}
    true = {answer: counts[answer, True] / total if total else math.nan for answer, total in totals.items()}
    names = {"true_yes": (True, True), "false_yes": (True, False), "false_no": (False, True), "true_no": (False, False)}
    corrected = [(key, cell, true[value] if key in judged else value) for key, cell, value in rows]
    return corrected, {name: counts[pair] for name, pair in names.items()}


def _won(first: float, negated_second: float) -> float:
    size = max(abs(first), abs(negated_second))
    net = round(first + negated_second, 12 - math.floor(math.log10(size))) if size else 0
    return 1.0 if net > 0 else 0.0 if net < 0 else 0.5


def _at(cell: Json, factors: list[str]) -> tuple[object, ...]:
    return tuple(cell.get(factor) for factor in factors)


def _run_id(row: Row) -> object:
    return [sorted((name, level) for name, level in row[1].items() if level is not None), row[0][1]]


def _hash(seed: str, value: object) -> str:
    return hashlib.sha256(f"{seed} {json.dumps(value)}".encode()).hexdigest()
