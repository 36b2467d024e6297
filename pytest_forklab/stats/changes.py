"""The cases on which a measure differs between two sets of runs, such as a study and its baseline."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from typing import Any

from ..design import Level
from ..errors import TooFewRepeats
from .cells import cell_of, levels_of
from .selection import Selection

Json = dict[str, Any]
_Values = dict[tuple[Level, ...], list[float]]


def changed_cases(
    before: Selection,
    after: Selection,
    measure: str,
    better: str | None = None,
    missing: object = None,
    alpha: float = 0.05,
) -> Json:
    """Each case whose mean of `measure` differs, as docs/records.md describes it.

    A case is a cell of `after`. It is set beside the runs of `before` that have its level of every shared factor.

    :param better: Whether `higher` or `lower` is better. With None, a fall is listed under `worse`.
    :param missing: The score of a run that the model left unanswered.
    :param alpha: The most chance, in each direction, that any case is wrongly marked as beyond noise.
    """
    from .noise import adjusted_p  # It imports numpy.

    shared, named, factors = _factors(before, after)
    sign = -1 if better == "lower" else 1
    old, new = _by_cell(before, shared, measure, missing, sign), _by_cell(after, factors, measure, missing, sign)
    both = {key: (old[key[: len(shared)]], values) for key, values in new.items() if key[: len(shared)] in old}
    pairs = {key: pair for key, pair in both.items() if all(pair)}

    def case(key: tuple[Level, ...]) -> Json:
        cell = {factor: level for factor, level in zip(factors, key, strict=True) if level is not None}
        return {"cell": cell, "label": "-".join(str(cell[factor]) for factor in named if factor in cell) or "all"}

    def fallen(scores: list[tuple[list[float], list[float]]], swapped: bool) -> list[Json]:
        found = []
        for key, (high, low), p in zip(pairs, scores, adjusted_p(scores), strict=True):
            if _mean(low) < _mean(high) and not math.isclose(_mean(low), _mean(high), rel_tol=1e-12):
                one, other = (low, high) if swapped else (high, low)
                figures = {"before": sign * _mean(one) + 0.0, "after": sign * _mean(other) + 0.0}
                counts = {"before_runs": len(one), "after_runs": len(other)}
                test = {"p": float(f"{p:.6g}"), "beyond_noise": _reaches(p, alpha)}
                found.append(case(key) | figures | counts | test)
        return sorted(found, key=lambda entry: (entry["p"], -abs(entry["after"] - entry["before"])))

    def is_edited(key: tuple[Level, ...]) -> bool:
        rows = before.design.row_digests, after.design.row_digests
        digests = (
            [side.get(name, {}).get(str(level)) for side in rows] for name, level in zip(shared, key, strict=False)
        )
        return any(one and other and one != other for one, other in digests)

    is_rate = all(isinstance(value, bool) for value in after.values(measure, missing) if value is not None)
    return {
        "measure": measure,
        "kind": "rate" if is_rate else "mean",
        "better": better,
        "cases": len(both),
        "only_before": len(old.keys() - {key[: len(shared)] for key in new}),
        "only_after": len(new) - len(both),
        "worse": fallen(list(pairs.values()), swapped=False),
        "better_cases": fallen([(later, earlier) for earlier, later in pairs.values()], swapped=True),
        "unmeasured": [case(key) for key, (earlier, later) in both.items() if earlier and not later],
        "edited": [case(key) for key in both if is_edited(key)],
    }


def check_repeats(before: Selection, after: Selection, alpha: float) -> None:
    """Raises if some case has so few planned runs that not even a fall in all of them would be beyond noise."""
    shared, _, factors = _factors(before, after)
    old = Counter(cell_of(row.slot, shared) for row in before.rows)
    new = Counter(cell_of(row.slot, factors) for row in after.rows)
    for earlier, later in sorted({(old[key[: len(shared)]], count) for key, count in new.items()}):
        if earlier and not _reaches(least := 1 / math.comb(earlier + later, later), alpha):
            needed = next(n for n in itertools.count(1) if _reaches(1 / math.comb(2 * n, n), alpha))
            raise TooFewRepeats(
                f"cases_below() could never name a case with {later} against {earlier} runs: its p is at least "
                f"{least:.2g}, and alpha is {alpha:g}. Each side needs at least {needed} repeats, and about "
                f"{needed + 2} if other cases vary."
            )


def _reaches(p: float, alpha: float) -> bool:
    """Three runs against three give exactly 0.05, which rounding must not push over."""
    return p <= alpha * (1 + 1e-9)


def _factors(before: Selection, after: Selection) -> tuple[list[str], list[str], list[str]]:
    """The factors that both sides share, those that name a case, and all of these with the shared ones first."""
    levels = levels_of([before, after])
    shared = [factor for factor, (old, new) in levels.items() if old & new]
    named = [factor for factor, (_, new) in levels.items() if len(new) > 1] or shared
    return shared, named, [*shared, *(factor for factor in named if factor not in shared)]


def _by_cell(selection: Selection, factors: list[str], measure: str, missing: object, sign: int) -> _Values:
    """The values in each planned cell, times `sign`. A run that lacks the measure adds none."""
    cells: _Values = defaultdict(list)
    for row, value in zip(selection.candidates, selection.values(measure, missing), strict=True):
        values = cells[cell_of(row.slot, factors)]
        if value is not None:
            values.append(sign * float(value))
    return dict(cells)


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values)
