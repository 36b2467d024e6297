"""Which cells the sides of a difference are compared on, and what a verdict over them is about."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..design import Level, Slot
from ..errors import ForklabError
from .selection import Selection
from .term import Side


class Matched(NamedTuple):
    """The sides, each over the cells that all of them have. Cells are the same if they agree on `factors`."""

    sides: Sequence[Side]
    factors: list[str]
    left_out: dict[str, Any] | None = None


def match(sides: Sequence[Side]) -> Matched:
    """Give every side the same mix of cells, or refuse: otherwise an arm with easier cells would look better.

    A factor is not matched if the claim selects on it differently on each side, or if the sides have no level of it in
    common. It is then part of what is compared.
    """
    selections = [side.selection for side in sides]
    wins = sides[0].term.statistic == "wins"
    if len(sides) == 1 or (not wins and any(share_runs(a, b) for a, b in itertools.combinations(selections, 2))):
        return Matched(sides, [])
    levels = levels_of(selections)
    open_to_match = [
        factor
        for factor in levels
        if wins or len({frozenset(selection.where.get(factor, ())) for selection in selections}) == 1
    ]
    factors = [f for f in open_to_match if set.intersection(*levels[f]) and len(set.union(*levels[f])) > 1]
    counts = [Counter(cell_of(slot, factors) for slot in side.slots) for side in sides]
    shared = set(counts[0]).intersection(*counts)
    names = " and ".join(dict.fromkeys(map(str, selections)))
    replaced = any(min(map(len, levels[factor])) > 1 for factor in open_to_match if factor not in factors)
    if not shared or (wins and not factors) or (replaced and any(one.scope.baseline for one in selections)):
        raise ForklabError(
            f"{names} share no case, so they cannot be compared case by case. "
            "Give both the same levels of a factor such as task=[...]."
        )
    unit = [factor for factor in factors if factor in {selection.unit for selection in selections}]
    averaged_within = [factors.index(factor) for factor in unit or (factors if wins else [])]
    mixes = [_mix({cell: own[cell] for cell in shared}, averaged_within) for own in counts]
    if any(mix != mixes[0] for mix in mixes):
        raise ForklabError(
            f"{names} have different mixes of {' and '.join(factors)}, which alone could make a difference. "
            "Give their cells repeats in the same proportions, or compare one level at a time with where()."
        )
    cells = len(set[object]().union(*counts)) - len(shared)
    if not cells:
        return Matched(sides, factors)
    kept = [side.only([row for row in side.selection.rows if cell_of(row.slot, factors) in shared]) for side in sides]
    runs = sum(len(side.selection.rows) - len(left.selection.rows) for side, left in zip(sides, kept, strict=True))
    lacked = {f: sorted(set.union(*levels[f]) - set.intersection(*levels[f]), key=repr) for f in factors}
    return Matched(kept, factors, {"cells": cells, "runs": runs, "levels": {f: v for f, v in lacked.items() if v}})


def about(selections: Sequence[Selection], unit: str | None, besides: str | None = None) -> dict[str, Any]:
    """The factor whose levels stand for others like them, and the factors whose levels stand only for themselves."""
    levels = levels_of(selections)
    counts = {factor: len(set.union(*sets) - {None}) for factor, sets in levels.items() if max(map(len, sets)) > 1}
    fixed = {factor: count for factor, count in counts.items() if factor not in (unit, besides) and count > 1}
    these = " and ".join(f"these {count} levels of {factor}" for factor, count in fixed.items())
    sampled = len(set.union(*levels[unit]) - {None}) if unit else None
    if unit:
        text = f"levels of {unit} like these {sampled}" + f", at {these} only" * bool(fixed)
    else:
        text = f"{these} only" if fixed else "further runs with these same inputs only"
    return {"sampled": unit, "levels": sampled, "fixed": fixed, "text": text}


def levels_of(selections: Sequence[Selection]) -> dict[str, list[set[Level]]]:
    """For each factor, the levels that each selection plans."""
    factors = dict.fromkeys(factor for selection in selections for factor in selection.design.levels)
    cells = [[row.slot.cell for row in selection.rows if not row.slot.repeat] for selection in selections]
    return {factor: [{cell.get(factor) for cell in planned} for planned in cells] for factor in factors}


def share_runs(a: Selection, b: Selection) -> bool:
    return a.source == b.source and not {row.slot.id for row in a.rows}.isdisjoint([row.slot.id for row in b.rows])


def cell_of(slot: Slot, factors: Sequence[str]) -> tuple[Level, ...]:
    return tuple(map(slot.cell.get, factors))


def _mix(counts: dict[tuple[Level, ...], int], averaged_within: list[int]) -> dict[tuple[Level, ...], float]:
    """Each cell's share of its side's runs, or of its unit's where every unit weighs the same."""
    groups = {cell: tuple([cell[place] for place in averaged_within]) for cell in counts}
    totals: Counter[object] = Counter()
    for cell, count in counts.items():
        totals[groups[cell]] += count
    return {cell: count / totals[groups[cell]] for cell, count in counts.items()}
