"""The true rate behind a judge's answers, from labels on a random sample of the runs.

It is q u + (1 - q) v, where q is the share that the judge says yes to, and u and v are the true rates among its yeses
and its noes. A bound is the alpha quantile of that sum over draws from the Clopper-Pearson Betas of all three.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ..design import shuffled
from .interval import Interval, Method
from .layout import cluster_key
from .term import Side


class Mix(NamedTuple):
    """The shares of one unit's runs: judged yes, judged no, scored True by `missing=`, and missing."""

    yes: float
    no: float
    filled: float
    missing: float


class _Evidence(NamedTuple):
    """One side, turned so that more is better. Each pair of counts is labels that are surely good, and the others."""

    weight: float
    units: tuple[tuple[Mix, int], ...]
    among_yes: tuple[int, int]
    among_no: tuple[int, int]


class Check:
    """One side's answers and labels. A label of None, for a run that its giver could not call, counts as missing."""

    def __init__(self, side: Side) -> None:
        selection, measure, key = side.selection, side.term.measure, cluster_key(side.selection)
        given = selection.labels.get(measure, {})
        kinds: dict[Hashable, list[int]] = defaultdict(list)
        answers = {}
        for row, answer, value in zip(selection.candidates, selection.values(measure), side.values, strict=True):
            kinds[key(row.slot)].append(3 if value is None else 1 - answer if answer is not None else 2 if value else 4)
            if answer is not None and row.slot.id in given:
                answers[row.slot.id] = key(row.slot), answer
        # A judge's errors on one level of the unit go together, so each level gives one label.
        counted = {answers[run][0]: run for run in reversed(shuffled(answers, seed="labels"))}.values()
        self.weight = side.term.weight
        self.by = sorted({given[run]["by"] for run in counted})
        self.counts = Counter((answers[run][1], given[run]["label"]) for run in counted)
        self.units = Counter(Mix(*(runs.count(kind) / len(runs) for kind in range(4))) for runs in kinds.values())

    @property
    def value(self) -> float:
        """nan until the judge's yeses and its noes, if it gave any, each have a label."""
        scored = [(mix, count / (1 - mix.missing), count) for mix, count in self.units.items() if mix.missing < 1]
        total = sum(mix.filled * weight for mix, weight, _ in scored)
        for answer in (True, False):
            share = sum((mix.yes if answer else mix.no) * weight for mix, weight, _ in scored)
            right, labels = self.counts[answer, True], self.counts[answer, True] + self.counts[answer, False]
            total += share and share * (right / labels if labels else math.nan)
        return total / sum(count for _, _, count in scored) if scored else math.nan

    def facts(self) -> dict[str, Any]:
        counts = self.counts
        four = {
            "true_yes": counts[True, True],
            "false_yes": counts[True, False],
            "false_no": counts[False, True],
            "true_no": counts[False, False],
        }
        labels = sum(four.values())
        agreement = (four["true_yes"] + four["true_no"]) / labels if labels else None
        return {"labels": labels, "unsure": counts.total() - labels, "agreement": agreement, **four, "by": self.by}

    def evidence(self, direction: int) -> _Evidence:
        good = self.weight * direction > 0
        tallies = [
            (self.counts[answer, good], self.counts[answer, not good] + self.counts[answer, None])
            for answer in (True, False)
        ]
        units = [
            (mix if good else mix._replace(filled=max(0.0, 1 - sum(mix))), count) for mix, count in self.units.items()
        ]
        return _Evidence(abs(self.weight), tuple(sorted(units)), *tallies)


@dataclass(frozen=True, slots=True)
class CheckedMethod(Method):
    """The way to bound checked rates, and differences of them."""

    checks: Sequence[Check] = ()

    @property
    def name(self) -> str:
        return "melded Clopper-Pearson of answers and labels" + ", alpha split" * (not self.layout.independent)

    def interval(self, alpha: float) -> Interval:
        return Interval(self._end(1, alpha), 0.0 - self._end(-1, alpha))

    def _end(self, direction: int, alpha: float) -> float:
        floor = sum(min(0.0, check.weight * direction) for check in self.checks)
        sides = tuple(check.evidence(direction) for check in self.checks)
        if self.layout.independent:
            return floor + _quantile(sides, alpha)
        return floor + sum(_quantile((side,), alpha / len(sides)) for side in sides)


@lru_cache(maxsize=8192)
def _quantile(sides: tuple[_Evidence, ...], alpha: float) -> float:
    import numpy as np

    # numpy never changes this stream, so results replay. The draws are enough for the alpha quantile.
    rng, draws = np.random.RandomState(0), min(max(20_000, round(200 / alpha)), 1_000_000)
    total = np.zeros(draws)
    for side in sides:
        u, v = (rng.beta(a, b + 1, draws) if a else np.zeros(draws) for a, b in (side.among_yes, side.among_no))
        # As in Gaffke's bound, there is one more unit, at the worst score that a unit could have.
        weights = rng.standard_gamma(1, draws)
        complete = all(math.isclose(mix.yes + mix.no, 1) for mix, _ in side.units)
        weighted = weights * np.minimum(u, v) * complete
        for mix, count in side.units:
            weight = rng.standard_gamma(count, draws)
            weights, weighted = weights + weight, weighted + weight * (mix.yes * u + mix.no * v + mix.filled)
        total += side.weight * weighted / weights
    return float(np.quantile(total, alpha))
