"""From an estimate's terms to samples of independent units: runs, clusters or pairs.

How the units are formed follows from the design and the claim alone, never from the data.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from ..design import Slot
from .bounds import mean
from .selection import Selection
from .term import Term

# A pair spans twice the range of a run. With fewer pairs, that costs a bounded estimate more than pairing gains.
FEWEST_BOUNDED_PAIRS = 16

Key = Callable[[Slot], Hashable]


class Unit(NamedTuple):
    """What a unit scored, and the least and the most that it can score once its missing runs are filled in.

    `sure` is false if `having` may yet rule out all its runs.
    """

    value: float | None
    least: float
    most: float
    sure: bool


@dataclass(frozen=True, slots=True)
class Sample:
    """Independent units, with their term's sign applied. None can score outside `floor` and `ceiling`."""

    units: list[Unit]
    floor: float
    ceiling: float


@dataclass(frozen=True, slots=True)
class Layout:
    """The estimate is the sum, over `samples`, of each one's mean or median."""

    samples: list[Sample]
    value: float
    unit: str | None
    units: int
    paired_on: list[str] | None = None
    independent: bool = True


def lay_out(terms: Sequence[Term]) -> Layout:
    clusters = [_cluster_factor(term.selection) for term in terms]
    unit = next(filter(None, clusters), None)
    keys = [_cluster_key(term.selection, factor) for term, factor in zip(terms, clusters, strict=True)]
    groups = [_units(term, key) for term, key in zip(terms, keys, strict=True)]
    if len(terms) > 1 and unit and _same_keys(terms, keys):
        paired = _paired(terms, groups)
        return Layout([paired], _value(terms[0], paired), unit, _scored(paired), [unit])

    samples = [Sample(list(group.values()), *_limits(term)) for term, group in zip(terms, groups, strict=True)]
    value = sum(_value(term, sample) for term, sample in zip(terms, samples, strict=True))
    units = len({key for group in groups for key, found in group.items() if found.value is not None})
    independent = all(_apart(a.selection, b.selection, unit) for a, b in itertools.combinations(terms, 2))
    if len(terms) > 1 and not unit and (shared := _shared_factors(terms, independent)) is not None:

        def pair(slot: Slot) -> Hashable:
            return *[slot.cell[factor] for factor in shared], slot.repeat

        if _same_keys(terms, [pair] * len(terms), one_each=True):
            return Layout([_paired(terms, [_units(term, pair) for term in terms])], value, None, units, shared)
    return Layout(samples, value, unit, units, None, independent)


def _cluster_factor(selection: Selection) -> str | None:
    unit = selection.unit
    return unit if unit and any(row.slot.cell[unit] is not None for row in selection.rows) else None


def _cluster_key(selection: Selection, unit: str | None) -> Key:
    """A run whose cell lacks the unit is a cluster of its own."""
    if unit is None:
        return lambda slot: (selection.experiment, slot.id)
    return lambda slot: (selection.experiment, slot.id) if slot.cell[unit] is None else (unit, slot.cell[unit], None)


def _same_keys(terms: Sequence[Term], keys: Sequence[Key], *, one_each: bool = False) -> bool:
    planned = [{key(row.slot) for row in term.selection.rows} for term, key in zip(terms, keys, strict=True)]
    if one_each and any(len(term.selection.rows) != len(planned[0]) for term in terms):
        return False
    return all(other == planned[0] for other in planned)


def _apart(a: Selection, b: Selection, unit: str | None) -> bool:
    """Whether two selections can share neither a run nor a level of the unit."""
    if unit and ({row.slot.cell.get(unit) for row in a.rows} & {row.slot.cell.get(unit) for row in b.rows}) - {None}:
        return False
    if a.experiment != b.experiment or {row.slot.id for row in a.rows}.isdisjoint([row.slot.id for row in b.rows]):
        return True
    wanted = [(value, b.having[name]) for name, value in a.having.items() if name in b.having]
    return any(x != y and not isinstance(x, list) and not isinstance(y, list) for x, y in wanted)


def _shared_factors(terms: Sequence[Term], independent: bool) -> list[str] | None:
    """The factors on which runs are worth matching, repeat by repeat, or None."""
    first = terms[0].selection
    if terms[0].statistic == "median" or any(term.selection.experiment != first.experiment for term in terms):
        return None
    if any(term.selection.having for term in terms):
        # Only the same runs can be matched here: otherwise `having` would throw away the partners of those it drops.
        same = all(str(term.selection) == str(first) for term in terms)
        return list(first.design.levels) if same else None
    levels = {
        factor: [{row.slot.cell.get(factor) for row in term.selection.rows} for term in terms]
        for factor in first.design.levels
    }
    shared = [factor for factor, sets in levels.items() if all(other == sets[0] for other in sets)]
    if not independent:
        return shared
    varied = [factor for factor in shared if len(levels[factor][0]) > 1]
    bounded = all(math.isfinite(term.limits[0]) for term in terms)
    return varied if varied and not (bounded and len(first.rows) < FEWEST_BOUNDED_PAIRS) else None


def _limits(term: Term) -> tuple[float, float]:
    floor, ceiling = term.limits
    return (floor, ceiling) if term.sign > 0 else (-ceiling, -floor)


def _centre(term: Term) -> Callable[[list[float]], float]:
    return median if term.statistic == "median" else mean


def _units(term: Term, key: Key) -> dict[Hashable, Unit]:
    floor, ceiling = _limits(term)
    runs: dict[Hashable, list[Unit]] = defaultdict(list)
    for row, value in zip(term.selection.candidates, term.values, strict=True):
        if value is None:
            runs[key(row.slot)].append(Unit(None, floor, ceiling, bool(row.belongs)))
        else:
            value *= term.sign
            runs[key(row.slot)].append(Unit(value, value, value, True))
    return {name: found[0] if len(found) == 1 else _merged(found, _centre(term)) for name, found in runs.items()}


def _merged(runs: list[Unit], centre: Callable[[list[float]], float]) -> Unit:
    scored = [run.value for run in runs if run.value is not None]
    least, most = centre([run.least for run in runs]), centre([run.most for run in runs])
    return Unit(centre(scored) if scored else None, least, most, any(run.sure for run in runs))


def _paired(terms: Sequence[Term], groups: list[dict[Hashable, Unit]]) -> Sample:
    floor, ceiling = map(sum, zip(*map(_limits, terms), strict=True))
    pairs = []
    for key in groups[0]:
        sides = [group[key] for group in groups if key in group]
        if len(sides) < len(groups):
            continue
        values, least, most, sure = zip(*sides, strict=True)
        if all(sure):
            pairs.append(Unit(None if None in values else _net(values), _net(least), _net(most), True))
        else:
            # The pair may not exist at all, and only the very extremes are sure to be worse than its absence.
            pairs.append(Unit(None, floor, ceiling, False))
    return Sample(pairs, floor, ceiling)


def _net(parts: Sequence[float]) -> float:
    """The sum, without the rounding error that would make equal differences look unequal."""
    total, size = sum(parts), max(map(abs, parts))
    return round(total, 12 - math.floor(math.log10(size))) if 0 < size < math.inf else total


def _value(term: Term, sample: Sample) -> float:
    scored = [unit.value for unit in sample.units if unit.value is not None]
    return _centre(term)(scored) if scored else math.nan


def _scored(sample: Sample) -> int:
    return sum(unit.value is not None for unit in sample.units)
