"""An estimate: a rate, mean, median or share of wins, or a difference of them."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Literal, NoReturn

from ..errors import ForklabError
from .cells import Matched, match
from .checked import Check, CheckedMethod
from .comparison import Comparison
from .execution import current_alpha, is_executing, note_made, note_read
from .interval import Interval, Method
from .layout import is_binary, lay_out
from .rates import MOST_ENUMERATED
from .selection import Tally
from .term import Side, is_number
from .verdict import Verdict, shown


class Estimate:
    """A figure with its uncertainty. Comparing it with a number or another estimate gives a verdict."""

    def __init__(self, *sides: Side) -> None:
        self.sides, self.terms = sides, tuple(side.term for side in sides)
        first = self.terms[0]
        if len({term.statistic == "median" for term in self.terms}) > 1:
            raise ForklabError("A median can only be set against another median, not against a rate or a mean.")
        if len({term.checked for term in self.terms}) > 1:
            raise ForklabError("A checked rate can only be set against another checked rate.")
        if first.statistic == "wins":
            self.source = f"{first.scope}.wins({self.terms[1].scope}, {first.arguments})"
        else:
            signed = (f"{'+' if term.weight > 0 else '-'} {term}" for term in self.terms)
            self.source = " ".join(signed).removeprefix("+ ")
        note_made(self.source)

    @property
    def value(self) -> float:
        """The figure over the scored runs; nan if there are none."""
        return self._read("", self.method.layout.value)

    @property
    def low(self) -> float:
        """The one-sided lower bound at alpha, with the missing runs at their worst."""
        return self._read("the lower bound of ", self.interval.low)

    @property
    def high(self) -> float:
        """The one-sided upper bound at alpha, with the missing runs at their best."""
        return self._read("the upper bound of ", self.interval.high)

    def within(self, low: float, high: float) -> Verdict:
        """The claim that the true figure lies from `low` to `high`: the way to say "no effect"."""
        if _bar(low) >= _bar(high):
            raise ForklabError(f"within() needs a margin, lower end first, as in within(-0.1, 0.1), not {(low, high)}.")
        return Comparison(self, "within", float(low), float(high), current_alpha())

    def __gt__(self, bar: float | Estimate) -> Verdict:
        return self._compare(">", bar)

    def __ge__(self, bar: float | Estimate) -> Verdict:
        return self._compare(">=", bar)

    def __lt__(self, bar: float | Estimate) -> Verdict:
        return self._compare("<", bar)

    def __le__(self, bar: float | Estimate) -> Verdict:
        return self._compare("<=", bar)

    def __sub__(self, other: Estimate) -> Estimate:
        if not isinstance(other, Estimate):
            raise ForklabError(f"Only an estimate can be taken from an estimate. Move {other!r} into the bar.")
        return Estimate(*self._times(1), *other._times(-1))

    def __mul__(self, factor: float) -> Estimate:
        if isinstance(factor, bool) or not is_number(factor) or not 1e-9 <= abs(factor) <= 1e9:
            raise ForklabError(f"An estimate is scaled by a number other than 0, as in 0.8 * a, not by {factor!r}.")
        return Estimate(*self._times(factor))

    __rmul__ = __mul__

    def __truediv__(self, other: object) -> NoReturn:
        raise ForklabError("Estimates cannot be divided. For a ratio under 0.8, write b < 0.8 * a.")

    def __add__(self, other: object) -> NoReturn:
        raise ForklabError("Estimates can only be subtracted. Put a margin into the bar, as in a - b > 0.1.")

    __radd__ = __add__

    def __eq__(self, other: object) -> NoReturn:
        raise ForklabError("Runs cannot prove an exact figure. Use .within(low, high), or .value for the plain number.")

    def __abs__(self) -> NoReturn:
        raise ForklabError("An estimate has no abs(). For a small difference, use .within(-margin, margin).")

    def __bool__(self) -> NoReturn:
        raise ForklabError(f"An estimate is neither true nor false. Compare it with a bar: {self.source} > 0.5.")

    def __repr__(self) -> str:
        return f"<{self.source if is_executing() else self.describe(self.interval)}>"

    @cached_property
    def matched(self) -> Matched:
        return match(self.sides)

    @cached_property
    def method(self) -> Method:
        layout = lay_out(self.matched)
        if self.terms[0].statistic == "median":
            return Method(layout, "median")
        sides = self.matched.sides
        if self.terms[0].checked:
            checks = [Check(side) for side in sides]
            value = sum(check.weight * check.value for check in checks)
            return CheckedMethod(replace(layout, value=value), "checked", checks=checks)
        if not math.isfinite(self.limits.low):
            return Method(layout, "t")
        binary = layout.paired_on is None and all(side.term.statistic == "rate" and is_binary(side) for side in sides)
        kind: Literal["rate", "bounded"] = "rate" if binary else "bounded"
        if len(layout.samples) == 1 or not layout.independent:
            return Method(layout, kind)
        if all(side.selection.format == 1 for side in sides):
            return Method(layout, kind, "Newcombe")
        # With `having`, the number of runs is not known until none is missing, and Chan and Zhang's bound needs it.
        small = all(len(side.slots) <= MOST_ENUMERATED and not side.selection.having for side in sides)
        even = len(sides) == 2 and abs(self.terms[0].weight) == abs(self.terms[1].weight)
        return Method(layout, kind, "Chan-Zhang" if binary and small and even else "melded")

    @property
    def limits(self) -> Interval:
        """What is known before any run."""
        if self.terms[0].statistic == "wins":
            return Interval(0.0, 1.0)
        return Interval(*map(sum, zip(*(term.limits for term in self.terms), strict=True)))

    @property
    def interval(self) -> Interval:
        """At the alpha of the hypothesis that is being judged, which need not be the one that made the estimate."""
        return self.method.at(current_alpha()).interval(current_alpha())

    @cached_property
    def tally(self) -> Tally:
        return reduce(operator.or_, (side.selection.tally(side.values) for side in self.matched.sides))

    def describe(self, interval: Interval) -> str:
        layout = self.method.layout
        width = interval.high - interval.low
        # Enough decimals that the two ends never look the same.
        decimals = max(2, -math.floor(math.log10(width / 2))) if 0 < width < math.inf else 2
        value, low, high = (shown(number, decimals) for number in (layout.value, *interval))
        unit = f"{layout.unit} ({layout.units})" if layout.unit else "run"
        notes = ", paired" * (layout.paired_on is not None) + ", approximate" * (self.method.kind == "t")
        return f"{value} [{low}, {high}], {self.tally}, unit {unit}{notes}"

    def _times(self, factor: float) -> list[Side]:
        if self.terms[0].statistic == "wins":
            raise ForklabError(f"{self.source} is a comparison already. Set it against a bar, such as 0.5.")
        return [side.times(factor) for side in self.sides]

    @property
    def _in_words(self) -> str:
        first = self.terms[0]
        if first.statistic == "wins":
            return f"the share of cases with higher {first.in_words} than in the runs{self.terms[1].scope.in_words}"
        signed = (f"{'plus' if term.weight > 0 else 'minus'} {term.in_words}" for term in self.terms)
        return " ".join(signed).removeprefix("plus ")

    def _read(self, part: str, number: float) -> float:
        note_read(f"{part}{self._in_words} is {shown(number, 3)}", self.tally, of=self.source)
        return number

    def _compare(self, op: str, bar: float | Estimate) -> Verdict:
        if isinstance(bar, Estimate):
            return (self - bar)._compare(op, 0)
        start, end = (_bar(bar), math.inf) if op[0] == ">" else (-math.inf, _bar(bar))
        return Comparison(self, op, start, end, current_alpha())


def _bar(bar: float) -> float:
    if isinstance(bar, bool) or not is_number(bar):
        raise ForklabError(f"A bar is a number that is fixed before the runs, not {bar!r}.")
    return float(bar)
