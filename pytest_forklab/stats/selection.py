"""Which planned runs a figure is about, and which of them have a measure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from ..design import Cell, Design, Level, Slot
from ..errors import ForklabError, unknown
from ..experiment import Experiment
from ..records.run import BUILT_IN, FINISHED, UNANSWERED, Run
from .execution import note_measure

# For each measure, the line of labels.jsonl that holds for each run id.
Labels = Mapping[str, Mapping[str, Mapping[str, Any]]]


class Row(NamedTuple):
    """A planned run. `belongs` is None where it lacks a measure that `having` asks about."""

    slot: Slot
    run: Run | None
    belongs: bool | None = True

    @property
    def finished(self) -> Run | None:
        return self.run if self.run and self.run.outcome in FINISHED else None


@dataclass(frozen=True, slots=True)
class Tally:
    """The runs behind a figure, each as (experiment, run id): those that it may count, and why some are missing."""

    planned: frozenset[tuple[str, str]]
    missing: dict[tuple[str, str], str]

    @property
    def scored(self) -> int:
        return len(self.planned) - len(self.missing)

    @property
    def counts(self) -> dict[str, int]:
        """How many runs are missing for each reason."""
        return dict(sorted(Counter(self.missing.values()).items()))

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count} {reason}" for reason, count in self.counts.items())

    def __or__(self, other: Tally) -> Tally:
        return Tally(self.planned | other.planned, self.missing | other.missing)

    def __str__(self) -> str:
        return f"{self.scored} of {len(self.planned)} runs scored"


@dataclass(frozen=True, slots=True)
class Scope:
    """A selection as it was written, without its runs: of this study, of its baseline or of an `other` experiment."""

    other: Experiment | None = None
    baseline: bool = False
    where: dict[str, list[Level]] = field(default_factory=dict)
    having: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        """The selection as code. It is part of a registered claim, so no order of writing may show."""
        origin = f"runs.of({self.other.name})" if self.other else "runs.baseline" if self.baseline else "runs"
        where = {
            name: labels[0] if len(labels) == 1 else sorted(labels, key=repr) for name, labels in self.where.items()
        }
        return origin + _written("where", where) + _written("having", self.having)

    @property
    def in_words(self) -> str:
        """What follows "runs" in a sentence."""
        origin = f" of {self.other.name}" if self.other else " of the baseline" * self.baseline
        conditions = [
            f"{name} is {' or '.join(map(str, wanted if isinstance(wanted, list) else [wanted]))}"
            for name, wanted in [*self.where.items(), *self.having.items()]
        ]
        return origin + f" where {' and '.join(conditions)}" * bool(conditions)

    def covers(self, cell: Cell) -> bool:
        return all(cell.get(factor) in levels for factor, levels in self.where.items())


@dataclass(frozen=True, eq=False)
class Selection:
    """`rows` are the planned runs that `where` leaves, and `study` all of them, both in the design's order."""

    design: Design
    experiment: str
    study: list[Row]
    rows: list[Row]
    scope: Scope = field(default_factory=Scope)
    labels: Labels = field(default_factory=dict)
    format: int = 2

    @classmethod
    def whole(cls, design: Design, runs: Iterable[Run], experiment: str) -> Selection:
        runs, slots = list(runs), design.slots
        if len(runs) == len(slots) and list(map(_place, runs)) == list(map(_place, slots)):  # Whole, and in order.
            rows = list(map(Row, slots, runs))
        else:
            recorded = {_key(run.cell, run.repeat): run for run in runs}
            rows = [Row(slot, recorded.get(_key(slot.cell, slot.repeat)) if recorded else None) for slot in slots]
        return cls(design, experiment, rows, rows)

    def __str__(self) -> str:
        return str(self.scope)

    @property
    def where(self) -> dict[str, list[Level]]:
        return self.scope.where

    @property
    def having(self) -> dict[str, Any]:
        return self.scope.having

    @property
    def source(self) -> str:
        """What tells this study's runs from the others in a tally."""
        return f"{self.experiment}@baseline" if self.scope.baseline else self.experiment

    @cached_property
    def candidates(self) -> list[Row]:
        """The rows that `having` does not rule out."""
        return [row for row in self.rows if row.belongs is not False]

    @cached_property
    def unseen(self) -> list[str]:
        """The values of `having` that no run of the study has. A bool or number is no typo among bools and numbers."""
        unseen = []
        for name, wanted in self.having.items():
            read = self._reader(name)
            seen = [read(row.finished) for row in self.study if row.finished]
            numeric = any(isinstance(value, int | float) for value in seen)
            for value in wanted if isinstance(wanted, list) and wanted not in seen else [wanted]:
                if value not in seen and not (numeric and isinstance(value, int | float)):
                    unseen.append(f"{name}={value!r}")
        return unseen

    @property
    def unit(self) -> str | None:
        """The factor to cluster on. A selection that names one of its levels is about that level alone."""
        unit = self.design.unit
        return None if unit is None or len(self.where.get(unit, ())) == 1 else unit

    def at(self, factors: Mapping[str, Any]) -> Selection:
        where, rows = dict(self.where), self.rows
        for factor, given in factors.items():
            if rows is self.rows and isinstance(given, Level) and (own := self._rows_by_level(factor).get(given)):
                where[factor], rows = [own[0].slot.cell[factor]], own
                continue
            chosen = self._labels(factor, given)
            where[factor] = [label for label in where.get(factor, self.design.levels[factor]) if label in chosen]
            rows = [row for row in rows if row.slot.cell[factor] in chosen]
        if not rows:
            raise ForklabError(f"The design plans no run for {self}{_written('where', factors)}.")
        return replace(self, rows=rows, scope=replace(self.scope, where=where))

    def with_measures(self, measures: Mapping[str, Any]) -> Selection:
        rows = self.rows
        for name, wanted in measures.items():
            read = self._reader(name)
            if not _is_json(wanted) or wanted is None or wanted == []:
                raise ForklabError(
                    f"having({name}=...) takes a value of the measure or a list of them, not {wanted!r}."
                )
            if name in self.having:
                raise ForklabError(f"having() names the measure {name!r} twice.")
            rows = [Row(row.slot, row.run, _belongs(row, read, wanted)) for row in rows]
        return replace(self, rows=rows, scope=replace(self.scope, having={**self.having, **measures}))

    def values(self, name: str, missing: object = None) -> list[Any]:
        """The measure for each candidate, or None where the run is missing."""
        read = self._reader(name)
        values = []
        for _, run, belongs in self.candidates:
            value = None
            if run and belongs and run.outcome in FINISHED:
                value = read(run)
                if value is None and run.outcome in UNANSWERED:
                    value = missing
            values.append(value)
        return values

    def tally(self, values: Iterable[object]) -> Tally:
        """`values` has None for each candidate that is missing."""
        missing = {
            (self.source, row.slot.id): _reason(row.run)
            for row, value in zip(self.candidates, values, strict=True)
            if value is None
        }
        return Tally(frozenset([(self.source, row.slot.id) for row in self.candidates]), missing)

    def spec(self) -> dict[str, Any]:
        baseline = self.scope.baseline
        return {"experiment": self.experiment, "baseline": baseline, "where": self.where, "having": self.having}

    def check_factor(self, factor: object) -> None:
        if not isinstance(factor, str) or factor not in self.design.levels:
            raise unknown("factor", factor, self.design.levels)

    @cached_property
    def _indexes(self) -> dict[str, dict[Level, list[Row]]]:
        return {}

    def _rows_by_level(self, factor: str) -> dict[Level, list[Row]]:
        """Kept, so that a loop over the cases does not go through all runs for each."""
        self.check_factor(factor)
        if factor not in self._indexes:
            index: defaultdict[Level, list[Row]] = defaultdict(list)
            for row in self.rows:
                index[row.slot.cell[factor]].append(row)
            self._indexes[factor] = index
        return self._indexes[factor]

    def _reader(self, name: str) -> Callable[[Run], Any]:
        """What gives a run's measure. A name that no run has, once some have ended well, is misspelt."""
        if not isinstance(name, str):
            raise ForklabError(f"Name a measure by the text given to recorder.measure, not by {name!r}.")
        note_measure(self.source, name)
        if not any(row.run and name in row.run.measures for row in self.study):
            if name in BUILT_IN:
                return attrgetter(name)
            runs = [row.run for row in self.study if row.run]
            if any(run.outcome == "ok" for run in runs):
                raise unknown("measure", name, sorted({known for run in runs for known in run.measures}))
        return lambda run: run.measures.get(name)

    def _labels(self, factor: str, given: Any) -> set[Level]:
        self.check_factor(factor)
        known = set(self.design.levels[factor])
        labels = list(given) if isinstance(given, list | tuple | set | frozenset | range) else [given]
        for label in labels:
            if not isinstance(label, Level) or label not in known:
                raise unknown(f"{factor} level", label, self.design.levels[factor])
        return set(labels)


_place = attrgetter("cell", "repeat")


def _key(cell: Cell, repeat: int) -> object:
    return frozenset([pair for pair in cell.items() if pair[1] is not None]), repeat


def _written(method: str, arguments: Mapping[str, Any]) -> str:
    listed = ", ".join(f"{name}={arguments[name]!r}" for name in sorted(arguments))
    return f".{method}({listed})" if listed else ""


def _is_json(value: object) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Level)


def _belongs(row: Row, read: Callable[[Run], Any], wanted: Any) -> bool | None:
    value = read(row.finished) if row.finished else None
    if value is None:
        return False if row.belongs is False else None
    return row.belongs if value == wanted or (isinstance(wanted, list) and value in wanted) else False


def _reason(run: Run | None) -> str:
    return "not run" if run is None else "without the measure" if run.outcome == "ok" else run.outcome
