"""An estimate, and the verdict that comes of comparing it with a bar."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, NoReturn

from ..errors import ForklabError
from .hearing import current_alpha, is_unread, note_made, note_read
from .interval import Interval, Method
from .layout import lay_out
from .selection import Tally
from .term import Term, exact, is_number
from .verdict import Verdict, finite, shown


class Estimate:
    """A rate, mean or median, or a difference of them. Comparing it with a number gives a verdict."""

    def __init__(self, *terms: Term) -> None:
        if len({term.statistic == "median" for term in terms}) > 1:
            raise ForklabError("A median can only be set against another median, not against a rate or a mean.")
        self.terms = terms
        self.source = " ".join(f"{'+' if term.sign > 0 else '-'} {term}" for term in terms).removeprefix("+ ")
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
        return Comparison(self, "within", float(low), float(high))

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
        return Estimate(*self.terms, *(replace(term, sign=-term.sign) for term in other.terms))

    def __add__(self, other: object) -> NoReturn:
        raise ForklabError("Estimates can only be subtracted. Put a margin into the bar, as in a - b > 0.1.")

    __radd__ = __mul__ = __rmul__ = __truediv__ = __add__

    def __eq__(self, other: object) -> NoReturn:
        raise ForklabError("Runs cannot prove an exact figure. Use .within(low, high), or .value for the plain number.")

    def __abs__(self) -> NoReturn:
        raise ForklabError("An estimate has no abs(). For a small difference, use .within(-margin, margin).")

    def __bool__(self) -> NoReturn:
        raise ForklabError(f"An estimate is neither true nor false. Compare it with a bar: {self.source} > 0.5.")

    def __repr__(self) -> str:
        return f"<{self.source if is_unread() else self.describe(self.interval)}>"

    @cached_property
    def method(self) -> Method:
        layout = lay_out(self.terms)
        if self.terms[0].statistic == "median":
            return Method(layout, "median")
        if all(term.statistic == "rate" for term in self.terms):
            return Method(layout, "rate")
        return Method(layout, "bounded" if all(math.isfinite(term.limits[0]) for term in self.terms) else "t")

    @property
    def interval(self) -> Interval:
        """At the alpha of the hypothesis that is being judged, which need not be the one that made the estimate."""
        return self.method.interval(current_alpha())

    @cached_property
    def tally(self) -> Tally:
        return reduce(operator.or_, (term.selection.tally(term.values) for term in self.terms))

    def describe(self, interval: Interval) -> str:
        layout = self.method.layout
        width = interval.high - interval.low
        # Enough decimals that the two ends never look the same.
        decimals = max(2, -math.floor(math.log10(width / 2))) if 0 < width < math.inf else 2
        value, low, high = (shown(number, decimals) for number in (layout.value, *interval))
        unit = f"{layout.unit} ({layout.units})" if layout.unit else "run"
        notes = ", paired" * (layout.paired_on is not None) + ", approximate" * (self.method.kind == "t")
        return f"{value} [{low}, {high}], {self.tally}, unit {unit}{notes}"

    def _read(self, part: str, number: float) -> float:
        note_read(f"{part}{self.source} is {shown(number, 3)}", self.tally, of=self.source)
        return number

    def _compare(self, op: str, bar: float | Estimate) -> Verdict:
        if isinstance(bar, Estimate):
            return (self - bar)._compare(op, 0)
        return Comparison(self, op, *((_bar(bar), math.inf) if op[0] == ">" else (-math.inf, _bar(bar))))


class Comparison(Verdict):
    """The claim that an estimate's true figure lies between `start` and `end`, one of which may be infinite."""

    def __init__(self, estimate: Estimate, op: str, start: float, end: float) -> None:
        self.estimate, self.op, self.start, self.end = estimate, op, start, end
        self.bar = [start, end] if op == "within" else start if op[0] == ">" else end
        if isinstance(self.bar, list):
            source = f"({estimate.source})" if len(estimate.terms) > 1 else estimate.source
            super().__init__(f"{source}.within({exact(start)}, {exact(end)})", estimate.source)
        else:
            super().__init__(f"{estimate.source} {op} {exact(self.bar)}", estimate.source)
        limits = estimate.method.limits
        if (foregone := self._decide(limits)) != "inconclusive":
            raise ForklabError(
                f"{self.claim} is {foregone} whatever the runs show, since the figure lies between "
                f"{exact(limits.low)} and {exact(limits.high)}. Move the bar; a rate of 80% is 0.8."
            )

    @cached_property
    def interval(self) -> Interval:
        """The bounds that decide. A range can be missed on two sides, so refuting it takes half of alpha on each."""
        interval = self.estimate.method.interval(self.alpha)
        if self.op == "within" and self._decide(interval) == "refuted":
            return self.estimate.method.interval(self.alpha / 2)
        return interval

    @property
    def verdict(self) -> str:
        return self._decide(self.interval)

    @property
    def tally(self) -> Tally:
        return self.estimate.tally

    @property
    def summary(self) -> str:
        return self.estimate.describe(self.interval)

    @property
    def settled(self) -> bool:
        if super().settled:
            return True
        best = self.estimate.method.best_case(self.alpha)
        return not self._inside(best) and not self._outside(best)

    def reasons(self) -> list[str]:
        method = self.estimate.method
        place = {"supported": "lies wholly inside", "refuted": "lies wholly outside", "inconclusive": "is partly in"}
        claimed = f"{exact(self.start)} to {exact(self.end)}" if self.op == "within" else f"{self.op} {self.bar:g}"
        lines = [f"The interval ({method.name}, alpha {self.alpha:g}) {place[self.verdict]} the range {claimed}."]
        if method.kind == "t" and self.interval.low == -math.inf:
            lines.append("Without bounds=(low, high), a mean needs every run, and runs that differ from each other.")
        elif self.verdict == "inconclusive" and not self.tally.missing:
            lines.append(f"These runs cannot tell. {self._remedy}")
        return lines

    def unreachable(self, negated: bool) -> str | None:
        method, alpha = self.estimate.method, self.alpha
        best = method.best_case(alpha / 2 if negated and self.op == "within" else alpha)
        roomy = self.op != "within" or method.narrowest(alpha) <= self.end - self.start
        if self._outside(best) if negated else self._inside(best) and roomy:
            return None
        layout = method.layout
        count = sum(len(sample.units) for sample in layout.samples)
        size = f"{count} levels of {layout.unit}" if layout.unit else f"{len(self.tally.planned)} runs"
        return f"With {size}, no outcome can support this claim at alpha {alpha:g}. {self._remedy}"

    def facts(self, negated: bool) -> dict[str, Any]:
        method = self.estimate.method
        layout = method.layout
        unit = layout.unit or "run"
        return {
            "unit": unit,
            "units": layout.units,
            "estimate": {
                "value": finite(layout.value),
                "low": finite(self.interval.low),
                "high": finite(self.interval.high),
                "method": method.name,
                "approximate": method.kind == "t",
                "spec": {
                    "terms": [term.spec() for term in self.estimate.terms],
                    "paired_on": layout.paired_on,
                    "unit": layout.unit,
                },
            },
            "comparison": {"op": self.op, "bar": self.bar, "negated": negated},
        }

    @property
    def _remedy(self) -> str:
        unit = self.estimate.method.layout.unit
        return f"It takes more {f'levels of {unit}' if unit else 'repeats'}, or a weaker claim."

    def _decide(self, interval: Interval) -> str:
        return "supported" if self._inside(interval) else "refuted" if self._outside(interval) else "inconclusive"

    def _inside(self, interval: Interval) -> bool:
        above = interval.low > self.start if self.op == ">" else interval.low >= self.start
        return above and (interval.high < self.end if self.op == "<" else interval.high <= self.end)

    def _outside(self, interval: Interval) -> bool:
        below = interval.high <= self.start if self.op == ">" else interval.high < self.start
        return below or (interval.low >= self.end if self.op == "<" else interval.low > self.end)


def _bar(bar: float) -> float:
    if isinstance(bar, bool) or not is_number(bar):
        raise ForklabError(f"A bar is a number that is fixed before the runs, not {bar!r}.")
    return float(bar)
