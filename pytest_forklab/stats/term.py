"""One statistic of one measure over one selection: as a value, and read from runs."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from ..design import Slot
from ..errors import ForklabError
from .selection import Row, Scope, Selection

Statistic = Literal["rate", "mean", "median", "wins"]

# Sums of squares of anything smaller stay finite.
LARGEST = 1e100


class Score(NamedTuple):
    """What a run, case or pair scored, and the least and the most that it can score once missing runs are filled in.

    `sure` is false if `having` may yet rule out all its runs.
    """

    value: float | None
    least: float
    most: float
    sure: bool


@dataclass(frozen=True, slots=True)
class Term:
    """A statistic as it was written, without runs. An estimate is the sum of `weight` times each term's figure."""

    scope: Scope
    statistic: Statistic
    measure: str
    missing: float | None = None
    bounds: tuple[float, float] | None = None
    approximate: bool = False
    all_of: int | None = None
    any_of: int | None = None
    checked: bool = False
    weight: float = 1.0

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that a run can score, times the weight."""
        ends = (0.0, 1.0) if self.statistic == "rate" else self.bounds or (-math.inf, math.inf)
        floor, ceiling = sorted(self.weight * end + 0.0 for end in ends)
        return floor, ceiling

    @property
    def k(self) -> int | None:
        """How many repeats `all_of` or `any_of` is about."""
        return self.all_of or self.any_of

    @property
    def arguments(self) -> str:
        """`approximate` is left out. It changes no verdict: without it, an unbounded mean has none."""
        bounds = f", bounds=({exact(self.bounds[0])}, {exact(self.bounds[1])})" if self.bounds else ""
        missing = "" if self.missing is None else f", missing={exact(self.missing)}"
        options = {"all_of": self.all_of, "any_of": self.any_of, "checked": self.checked}
        return f"{self.measure!r}{bounds}{missing}" + "".join(f", {key}={v}" for key, v in options.items() if v)

    @property
    def in_words(self) -> str:
        scale = "" if abs(self.weight) == 1 else f"{exact(abs(self.weight))} times "
        figure = "" if self.statistic == "wins" else f"the {'checked ' * self.checked}{self.statistic} of "
        repeats = f" on {'all' if self.all_of else 'any'} of {self.k} repeats" if self.k else ""
        among = self.scope.in_words
        return f"{scale}{figure}{self.measure}{repeats}{among and ' in the runs'}{among}"

    def __str__(self) -> str:
        scale = "" if abs(self.weight) == 1 else f"{exact(abs(self.weight))} * "
        return f"{scale}{self.scope}.{self.statistic}({self.arguments})"


@dataclass(frozen=True, eq=False)
class Side:
    """A term read from runs. `values` has one entry for each of the selection's candidates, None if it is missing."""

    term: Term
    selection: Selection
    values: list[float | None]

    @classmethod
    def read(cls, term: Term, selection: Selection) -> Side:
        name = f"{term.statistic}({term.measure!r})"
        values = selection.values(term.measure, term.missing)
        for row, value in zip(selection.candidates, values, strict=True):
            if value is not None and (fault := _fault(term.statistic, value, term.bounds)):
                raise ForklabError(f"{name}: the run {row.slot} measured {value!r:.80}, {fault}")
        side = cls(term, selection, [None if value is None else float(value) for value in values])
        if term.k and (fewest := min(len(values) for _, values in side._by_cell)) < term.k:
            raise ForklabError(
                f"{term} is about {term.k} repeats of each case, and the design has {fewest}. Raise its repeats."
            )
        return side

    def times(self, factor: float) -> Side:
        return replace(self, term=replace(self.term, weight=float(f"{self.term.weight * factor:.15g}")))

    def only(self, rows: list[Row]) -> Side:
        """The same term over some of its rows."""
        return (
            self if len(rows) == len(self.selection.rows) else Side.read(self.term, replace(self.selection, rows=rows))
        )

    @cached_property
    def slots(self) -> list[Slot]:
        """What gets a score, whatever `having` finds: each planned run, or with `all_of` or `any_of` each cell."""
        return [row.slot for row in self.selection.rows if not (self.term.k and row.slot.repeat)]

    @cached_property
    def scores(self) -> list[tuple[Slot, Score]]:
        """The scores of the slots that `having` does not rule out, times the weight."""
        weight, (floor, ceiling) = self.term.weight, self.term.limits
        if self.term.k:
            return [(slot, self._of_repeats(values)) for slot, values in self._by_cell]
        scores = []
        for row, value in zip(self.selection.candidates, self.values, strict=True):
            if value is None:
                scores.append((row.slot, Score(None, floor, ceiling, bool(row.belongs))))
            else:
                value *= weight
                scores.append((row.slot, Score(value, value, value, True)))
        return scores

    def spec(self) -> dict[str, Any]:
        term = self.term
        return {
            "sign": 1 if term.weight > 0 else -1,
            "scale": abs(term.weight),
            "statistic": term.statistic,
            "measure": term.measure,
            **self.selection.spec(),
            "missing": term.missing,
            "bounds": term.bounds and list(term.bounds),
            "all_of": term.all_of,
            "any_of": term.any_of,
            "checked": term.checked,
        }

    @cached_property
    def _by_cell(self) -> list[tuple[Slot, list[float | None]]]:
        first: dict[object, Slot] = {}
        values = defaultdict(list)
        for row, value in zip(self.selection.candidates, self.values, strict=True):
            values[first.setdefault(tuple(row.slot.cell.values()), row.slot)].append(value)
        return list(values.items())

    def _of_repeats(self, values: list[float | None]) -> Score:
        """The share of the ways to pick k of a cell's repeats in which all succeed, or any does."""
        term, k = self.term, self.term.k or 1
        hits, scored = values.count(1.0), len(values) - values.count(None)

        def chance(hits: int, size: int) -> float:
            ways = math.comb(size, k)
            return term.weight * (math.comb(hits, k) if term.all_of else ways - math.comb(size - hits, k)) / ways

        least, most = sorted(chance(count, len(values)) for count in (hits, hits + len(values) - scored))
        return Score(chance(hits, scored) if scored >= k else None, least, most, True)


def make_term(scope: Scope, statistic: Statistic, measure: str, missing: Any, **options: Any) -> Term:
    """A term from a user's arguments, checked."""
    term = Term(scope, statistic, measure, **options)
    bounds: Any = term.bounds
    if bounds is not None:
        pair = isinstance(bounds, tuple | list) and len(bounds) == 2 and all(map(is_number, bounds))
        if not pair or bounds[0] >= bounds[1]:
            raise ForklabError(
                f"bounds are the least and the most that a run can score, as in (1, 10), not {bounds!r}."
            )
        bounds = (float(bounds[0]), float(bounds[1]))
    if missing is not None:
        if fault := _fault(statistic, missing, bounds):
            raise ForklabError(f"{statistic}({measure!r}) has missing={missing!r}, {fault}")
        missing = bool(missing) if statistic == "rate" else float(missing)
    for name, k in (("all_of", term.all_of), ("any_of", term.any_of)):
        if k is not None and (type(k) is not int or k < 1):
            raise ForklabError(f"{name} is a number of repeats, from 1, not {k!r}.")
    if sum(map(bool, [term.all_of, term.any_of, term.checked])) > 1:
        raise ForklabError(f"rate({measure!r}) takes only one of all_of, any_of and checked.")
    if term.k and scope.having:
        raise ForklabError(f"{term} needs every repeat of a case, so it cannot follow having(). Measure one bool.")
    return replace(term, missing=missing, bounds=bounds, checked=bool(term.checked))


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= LARGEST


def exact(number: float) -> str:
    """A number in a claim: every digit, and the same for 1 and 1.0."""
    return repr(number) if isinstance(number, bool) else repr(number + 0.0).removesuffix(".0")


def _fault(statistic: Statistic, value: Any, bounds: tuple[float, float] | None) -> str | None:
    if statistic == "rate":
        return None if isinstance(value, bool) else "which is not True or False. Measure a bool, or use mean()."
    if not is_number(value):
        return f"which is not a number between {-LARGEST} and {LARGEST}."
    if bounds and not bounds[0] <= value <= bounds[1]:
        return f"which is outside bounds=({exact(bounds[0])}, {exact(bounds[1])})."
    return None
