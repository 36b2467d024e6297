"""`runs`: a study's runs, or a selection of them, as hypotheses and invariants see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from ..design import Design, Level
from ..errors import ForklabError, unknown
from ..experiment import Experiment
from ..records.call import Call
from ..records.run import Run
from .estimate import Estimate
from .hearing import HEARING, WatchedMeasures, note_read
from .movement import Movement
from .selection import Selection, Tally
from .term import read_term


class Runs:
    """Iterating gives the finished runs, in the design's order. Estimates also know which planned runs are missing.

    `others` fetches another experiment's runs for `of`, and `name` is this experiment's.
    """

    def __init__(
        self,
        design: Design,
        runs: Iterable[Run],
        *,
        others: Callable[[Experiment], Runs] | None = None,
        name: str = "",
    ) -> None:
        self._selection = Selection.whole(design, runs, name)
        self._others = others

    def __iter__(self) -> Iterator[Run]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Runs):
            return self._plain() == other._plain()
        return other == self._plain()

    def __repr__(self) -> str:
        return f"<{self._selection}: {self.tally.scored} of {self.planned} planned>"

    @property
    def planned(self) -> int:
        """How many runs the design plans here, less those that `having` has ruled out."""
        return len(self._selection.candidates)

    @property
    def tally(self) -> Tally:
        """The planned runs, and which of them are not among those that iterating gives."""
        return self._selection.tally(self._members())

    def where(self, /, **factors: Level | Iterable[Level]) -> Runs:
        """The runs at a level of each factor, or at any of a list of levels."""
        return self._with(self._selection.at(factors))

    def having(self, /, **measures: Any) -> Runs:
        """The runs with a value of each measure, or any of a list. A run that lacks the measure counts as missing."""
        return self._with(self._selection.with_measures(measures))

    def of(self, experiment: Experiment) -> Runs:
        """All the runs of another experiment."""
        if not isinstance(experiment, Experiment):
            raise ForklabError(f"of() takes the other Experiment itself, not {experiment!r}.")
        if self._others is None:
            raise ForklabError(
                f"The runs of {experiment.name!r} are not at hand: these Runs were made without others=."
            )
        found = self._others(experiment)._selection
        return self._with(replace(found, experiment=experiment.name, origin=f"runs.of({experiment.name})"))

    def saw(self, text: str, role: str | None = None) -> list[Call]:
        """The calls, of one role or of any, whose request holds `text`."""
        runs = self._read()
        if not isinstance(text, str) or not text:
            raise ForklabError(f"saw() needs some text to look for, not {text!r}.")
        seen = [call for run in runs for call in run.saw(text, role=role)]
        if role is not None and not seen:
            roles: set[str | None] = set()
            for run in (row.finished for row in self._selection.study if row.finished):
                roles.update(call.role for call in (*run.calls, *run.judge_calls))
                if role in roles:
                    return []
            if roles:
                raise unknown("role", role, sorted(filter(None, roles)))
        return seen

    def rate(self, name: str, *, missing: bool | None = None) -> Estimate:
        """The share of runs whose measure is True. `missing` scores the runs that the model left unanswered."""
        return Estimate(read_term(self._selection, "rate", name, missing))

    def mean(self, name: str, bounds: tuple[float, float] | None = None, *, missing: float | None = None) -> Estimate:
        """With `bounds`, the least and most that a run can score, the interval assumes no distribution."""
        return Estimate(read_term(self._selection, "mean", name, missing, bounds))

    def median(self, name: str, *, missing: float | None = None) -> Estimate:
        """The middle value. Its interval assumes no distribution."""
        return Estimate(read_term(self._selection, "median", name, missing))

    def movement(
        self, name: str, *, across: str, within: str | Sequence[str] | None = None, missing: Level = None
    ) -> Movement:
        """For a measure that maps item to label: whether the factor `across` moves the labels, `within` others."""
        return Movement(self._selection, name, across, within, missing)

    def _with(self, selection: Selection) -> Runs:
        runs = copy(self)
        runs._selection = selection
        return runs

    def _members(self) -> list[Run | None]:
        return [row.finished if row.belongs else None for row in self._selection.candidates]

    def _read(self) -> list[Run]:
        runs = [run for run in self._members() if run]
        if (hearing := HEARING.get()) is None:
            return runs
        name = self._selection.experiment
        # A count also rests on the runs that `having` has ruled out.
        counted = Tally(frozenset((name, row.slot.id) for row in self._selection.rows), self.tally.missing)
        note_read(f"{self._selection} holds {len(runs)}", counted)
        hearing.unseen.update(self._selection.unseen)
        return [r if r.outcome == "ok" else replace(r, measures=WatchedMeasures(r, name, hearing)) for r in runs]

    def _plain(self) -> list[dict[str, Any]]:
        return [{"cell": r.cell, "repeat": r.repeat, "outcome": r.outcome, "measures": {**r.measures}} for r in self]
