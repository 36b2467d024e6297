"""Every measure's difference between two studies, for `forklab compare`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ..design import Design
from ..records.run import BUILT_IN, Run
from .changes import Json, changed_cases
from .interval import Interval
from .runs import Runs
from .selection import Scope
from .term import is_number


@dataclass(frozen=True, slots=True)
class Difference:
    """One measure, over the cases that both studies have and the runs that have it. `lacking` runs do not."""

    measure: str
    before: float
    after: float
    interval: Interval
    approximate: bool
    lacking: int
    _runs: Runs

    def changes(self) -> Json:
        return changed_cases(self._runs._select(Scope(baseline=True)), self._runs._select(Scope()), self.measure)


def differences(
    before: tuple[Design, Sequence[Run]], after: tuple[Design, Sequence[Run]]
) -> tuple[list[Difference], list[str]]:
    """The measures that are numbers or yes or no in both studies, and the names of the others."""
    runs = Runs(*after, baseline=Runs(*before))
    found, others = [], []
    recorded = dict.fromkeys(name for _, study in (after, before) for run in study for name in run.measures)
    for name in recorded | dict.fromkeys(BUILT_IN):
        given = [_values(study, name, name in recorded) for _, study in (before, after)]
        if all(given) and all(is_number(value) for values in given for value in values):
            is_rate = all(isinstance(value, bool) for values in given for value in values)
            if name in recorded or any(map(any, given)):
                found.append(_difference(runs, name, is_rate))
        elif name in recorded:
            others.append(name)
    return found, others


def _values(runs: Sequence[Run], name: str, is_recorded: bool) -> list[object]:
    values = (run.measures.get(name) if is_recorded else getattr(run, name, None) for run in runs)
    return [value for value in values if value is not None]


def _difference(runs: Runs, name: str, is_rate: bool) -> Difference:
    new, old = (one.rate(name) if is_rate else one.mean(name, approximate=True) for one in (runs, runs.baseline))
    estimate = new - old
    scored = ([value for value in side.values if value is not None] for side in estimate.matched.sides)
    after, before = (fmean(values) if values else math.nan for values in scored)
    lacking = sum(side.values.count(None) for side in estimate.matched.sides)
    return Difference(name, before, after, estimate.interval, not is_rate, lacking, runs)
