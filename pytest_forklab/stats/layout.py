"""From an estimate's sides to samples of independent units: runs, clusters or pairs.

How the units are formed follows from the design and the claim alone, never from the data.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from statistics import median

from ..design import Slot
from .bounds import mean
from .cells import Matched, cell_of, levels_of, share_runs
from .selection import Selection
from .term import Score, Side

# A pair spans twice the range of a run. With fewer pairs, that costs a bounded estimate more than pairing gains.
FEWEST_BOUNDED_PAIRS = 16

Key = Callable[[Slot], Hashable]


@dataclass(frozen=True, slots=True)
class Sample:
    """Independent units, with their term's weight applied. None can score outside `floor` and `ceiling`."""

    units: list[Score]
    floor: float
    ceiling: float

    @property
    def scored(self) -> list[float]:
        return [unit.value for unit in self.units if unit.value is not None]


@dataclass(frozen=True, slots=True)
class Layout:
    """The estimate is the sum, over `samples`, of each one's mean or median. `apart` has each side's own sample."""

    samples: list[Sample]
    apart: list[Sample]
    value: float
    unit: str | None
    units: int
    paired_on: list[str] | None = None
    independent: bool = True


def lay_out(matched: Matched) -> Layout:
    sides = matched.sides
    first, unit = sides[0].term, unit_of(matched)
    keys = [cluster_key(side.selection) for side in sides]
    groups = [_units(side, key) for side, key in zip(sides, keys, strict=True)]
    apart = [Sample(list(group.values()), *side.term.limits) for side, group in zip(sides, groups, strict=True)]
    if first.statistic == "wins":
        cases = [unit] if unit else matched.factors
        won = _won(_paired(sides, [_units(side, lambda slot: cell_of(slot, cases)) for side in sides]))
        return Layout([won], apart, figure(sides[0], won), unit, len(won.scored), cases)

    # The median of differences is not the difference of medians, and a label corrects a rate but no single run.
    can_pair = len(sides) > 1 and first.statistic != "median" and not first.checked
    if can_pair and unit and _same_keys(sides, keys):
        paired = _paired(sides, groups)
        return Layout([paired], apart, figure(sides[0], paired), unit, len(paired.scored), [unit])

    value = sum(map(figure, sides, apart))
    units = len({key for group in groups for key, found in group.items() if found.value is not None})
    independent = all(_disjoint(a.selection, b.selection, unit) for a, b in itertools.combinations(sides, 2))
    if can_pair and not unit and (shared := _shared_factors(sides, independent)) is not None:

        def pair(slot: Slot) -> Hashable:
            return cell_of(slot, shared), slot.repeat

        if _same_keys(sides, [pair] * len(sides), one_each=True):
            return Layout([_paired(sides, [_units(side, pair) for side in sides])], apart, value, None, units, shared)
    return Layout(apart, apart, value, unit, units, None, independent)


def unit_of(matched: Matched) -> str | None:
    """The factor whose levels are the units, if the runs are not."""
    unit = next(filter(None, (_cluster_factor(side.selection) for side in matched.sides)), None)
    return None if matched.sides[0].term.statistic == "wins" and unit not in matched.factors else unit


def figure(side: Side, sample: Sample) -> float:
    """The mean or median of the units that have a score; nan if none has."""
    scored = sample.scored
    return _centre(side)(scored) if scored else math.nan


def is_binary(side: Side) -> bool:
    """Whether each unit of a rate is one run, and so scores 0 or 1."""
    if side.term.k:
        return False
    return not side.selection.unit or len(set(map(cluster_key(side.selection), side.slots))) == len(side.slots)


def cluster_key(selection: Selection) -> Key:
    """What the runs of one unit share. A run whose cell lacks the unit is a cluster of its own."""
    unit, source = _cluster_factor(selection), selection.source
    if unit is None:
        return lambda slot: (source, slot.id)
    return lambda slot: (source, slot.id) if slot.cell[unit] is None else (unit, slot.cell[unit], None)


def _cluster_factor(selection: Selection) -> str | None:
    unit = selection.unit
    return unit if unit and any(row.slot.cell[unit] is not None for row in selection.rows) else None


def _same_keys(sides: Sequence[Side], keys: Sequence[Key], *, one_each: bool = False) -> bool:
    planned = [set(map(key, side.slots)) for side, key in zip(sides, keys, strict=True)]
    if one_each and any(len(side.slots) != len(planned[0]) for side in sides):
        return False
    return all(other == planned[0] for other in planned)


def _disjoint(a: Selection, b: Selection, unit: str | None) -> bool:
    """Whether two selections can share neither a run nor a level of the unit."""
    if unit and set.intersection(*levels_of([a, b]).get(unit, [set()])) - {None}:
        return False
    wanted = [(value, b.having[name]) for name, value in a.having.items() if name in b.having]
    opposed = any(x != y and not isinstance(x, list) and not isinstance(y, list) for x, y in wanted)
    return opposed or not share_runs(a, b)


def _shared_factors(sides: Sequence[Side], independent: bool) -> list[str] | None:
    """The factors on which runs are worth matching, repeat by repeat, or None."""
    selections = [side.selection for side in sides]
    first = selections[0]
    if any(selection.experiment != first.experiment for selection in selections):
        return None
    if any(selection.having for selection in selections):
        # Only the same runs can be matched here: otherwise `having` would throw away the partners of those it drops.
        return list(first.design.levels) if all(str(selection) == str(first) for selection in selections) else None
    levels = levels_of(selections)
    shared = [factor for factor, sets in levels.items() if all(other == sets[0] for other in sets)]
    if not independent:
        return shared
    varied = [factor for factor in shared if len(levels[factor][0]) > 1]
    bounded = all(math.isfinite(side.term.limits[0]) for side in sides)
    return varied if varied and not (bounded and len(sides[0].slots) < FEWEST_BOUNDED_PAIRS) else None


def _centre(side: Side) -> Callable[[list[float]], float]:
    return median if side.term.statistic == "median" else mean


def _units(side: Side, key: Key) -> dict[Hashable, Score]:
    runs: dict[Hashable, list[Score]] = defaultdict(list)
    for slot, score in side.scores:
        runs[key(slot)].append(score)
    return {name: found[0] if len(found) == 1 else _merged(found, _centre(side)) for name, found in runs.items()}


def _merged(runs: list[Score], centre: Callable[[list[float]], float]) -> Score:
    scored = [run.value for run in runs if run.value is not None]
    least, most = centre([run.least for run in runs]), centre([run.most for run in runs])
    return Score(centre(scored) if scored else None, least, most, any(run.sure for run in runs))


def _paired(sides: Sequence[Side], groups: list[dict[Hashable, Score]]) -> Sample:
    floor, ceiling = map(sum, zip(*(side.term.limits for side in sides), strict=True))
    pairs = []
    for key in groups[0]:
        found = [group[key] for group in groups if key in group]
        if len(found) < len(groups):
            continue
        values, least, most, sure = zip(*found, strict=True)
        if not all(sure):
            # The pair may not exist at all, and only the very extremes are sure to be worse than its absence.
            pairs.append(Score(None, floor, ceiling, False))
        elif values == least == most:
            net = _net(values)
            pairs.append(Score(net, net, net, True))
        else:
            pairs.append(Score(None if None in values else _net(values), _net(least), _net(most), True))
    return Sample(pairs, floor, ceiling)


def _won(pairs: Sample) -> Sample:
    """Each pair's difference as 1, a half or 0."""

    def won(net: float) -> float:
        return 0.5 if net == 0 else float(net > 0)

    scores = [Score(None if v is None else won(v), won(least), won(most), sure) for v, least, most, sure in pairs.units]
    return Sample(scores, 0.0, 1.0)


def _net(parts: Sequence[float]) -> float:
    """The sum, without the rounding error that would make equal differences look unequal."""
    total, size = sum(parts), max(map(abs, parts))
    return round(total, 12 - math.floor(math.log10(size))) if 0 < size < math.inf else total
