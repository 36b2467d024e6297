"""The verdict that comes of comparing an estimate with a bar."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..errors import ForklabError
from .cells import about
from .interval import Interval, Method
from .layout import unit_of
from .selection import Scope, Tally
from .sides import side_facts, side_notes, win_facts
from .term import Side, Term, exact
from .verdict import OPPOSITE, Select, Verdict, finite

if TYPE_CHECKING:
    from .estimate import Estimate


@dataclass(frozen=True, slots=True)
class BarTest:
    """A comparison as a value, without runs: the sum of the terms lies between `start` and `end`."""

    terms: tuple[Term, ...]
    op: str
    start: float
    end: float

    @property
    def reads(self) -> list[tuple[Scope, str]]:
        return [(term.scope, term.measure) for term in self.terms]

    def on(self, select: Select, alpha: float) -> Verdict:
        from .estimate import Estimate

        estimate = Estimate(*(Side.read(term, select(term.scope)) for term in self.terms))
        return Comparison(estimate, self.op, self.start, self.end, alpha)


class Comparison(Verdict):
    """The claim that an estimate's true figure lies between `start` and `end`, one of which may be infinite."""

    def __init__(self, estimate: Estimate, op: str, start: float, end: float, alpha: float) -> None:
        self.estimate, self.op, self.start, self.end = estimate, op, start, end
        self.bar = [start, end] if op == "within" else start if op[0] == ">" else end
        if isinstance(self.bar, list):
            first = estimate.terms[0]
            simple = first.statistic == "wins" or (len(estimate.terms) == 1 and first.weight == 1)
            source = estimate.source if simple else f"({estimate.source})"
            super().__init__(f"{source}.within({exact(start)}, {exact(end)})", estimate.source, alpha)
        else:
            super().__init__(f"{estimate.source} {op} {exact(self.bar)}", estimate.source, alpha)
        for term in estimate.terms:
            if term.statistic == "mean" and not (term.bounds or term.approximate):
                raise ForklabError(
                    f"mean({term.measure!r}) has no bounds, so a rare large value that these runs missed could reverse "
                    "any verdict. Give bounds=(least, most), or use median() or a.wins(b, name). "
                    "To use Student's t all the same, give approximate=True."
                )
        limits = estimate.limits
        if (foregone := self._decide(limits)) != "inconclusive":
            raise ForklabError(
                f"{self.claim} is {foregone} whatever the runs show, since the figure lies between "
                f"{exact(limits.low)} and {exact(limits.high)}. Move the bar; a rate of 80% is 0.8."
            )

    @property
    def test(self) -> BarTest:
        return BarTest(self.estimate.terms, self.op, self.start, self.end)

    @cached_property
    def method(self) -> Method:
        return self.estimate.method.at(self.alpha)

    @cached_property
    def interval(self) -> Interval:
        """The bounds that decide. A range can be missed on two sides, so refuting it takes half of alpha on each."""
        interval = self.method.interval(self.alpha)
        if self.op == "within" and self._decide(interval) == "refuted":
            return self.method.interval(self.alpha / 2)
        return interval

    @cached_property
    def verdict(self) -> str:
        """From one bound where the other cannot matter, which halves the work of a plan's simulated studies."""
        one_bound = None if isinstance(self.bar, list) else self.method.against(self.bar, self.alpha)
        return self._decide(one_bound or self.interval)

    @property
    def tally(self) -> Tally:
        return self.estimate.tally

    @property
    def summary(self) -> str:
        return self.estimate.describe(self.interval)

    @property
    def settled(self) -> bool:
        if super().settled or self.estimate.terms[0].checked:
            return super().settled
        best = self.method.best_case(self.alpha)
        return not self._inside(best) and not self._outside(best)

    def about(self) -> dict[str, Any]:
        matched = self.estimate.matched
        return about([side.selection for side in matched.sides], unit_of(matched))

    def reasons(self) -> list[str]:
        method = self.method
        place = {"supported": "lies wholly inside", "refuted": "lies wholly outside", "inconclusive": "is partly in"}
        claimed = f"{exact(self.start)} to {exact(self.end)}" if self.op == "within" else f"{self.op} {self.bar:g}"
        lines = [f"The interval ({method.name}, alpha {self.alpha:g}) {place[self.verdict]} the range {claimed}."]
        if method.kind == "t" and self.interval.low == -math.inf:
            lines.append("Without bounds=(low, high), a mean needs every run, and runs that differ from each other.")
        elif self.verdict == "inconclusive" and not self.tally.missing:
            more = self._more()
            guess = f" If the figure held, about {more[0]:,} more would settle it." if more else ""
            lines.append(f"These runs cannot tell. {self._remedy}{guess}")
        return lines + side_notes(self.estimate.matched)

    def unreachable(self, negated: bool) -> str | None:
        method, alpha = self.method, self.alpha
        if method.kind == "checked":
            return None
        best = method.best_case(alpha / 2 if negated and self.op == "within" else alpha)
        roomy = self.op != "within" or method.narrowest(alpha) <= self.end - self.start
        if self._outside(best) if negated else self._inside(best) and roomy:
            return None
        layout = method.layout
        count = sum(len(sample.units) for sample in layout.samples)
        size = f"{count} levels of {self.grows_with}" if self.grows_with else f"{len(self.tally.planned)} runs"
        return f"With {size}, no outcome can support this claim at alpha {alpha:g}. {self._remedy}"

    def facts(self, negated: bool) -> dict[str, Any]:
        method = self.method
        layout = method.layout
        matched, more = self.estimate.matched, self._more()
        wins = self.estimate.terms[0].statistic == "wins"
        return {
            "unit": layout.unit or ("case" if wins else "run"),
            "units": layout.units,
            "sides": side_facts(matched, layout),
            "wins": win_facts(layout) if wins else None,
            "left_out": matched.left_out,
            "more": more
            and {
                "units": more[0],
                "unit": self.grows_with or "run",
                "verdict": OPPOSITE[more[1]] if negated else more[1],
            },
            "estimate": {
                "value": finite(layout.value),
                "low": finite(self.interval.low),
                "high": finite(self.interval.high),
                "method": method.name,
                "approximate": method.kind == "t",
                "spec": {
                    "terms": [side.spec() for side in matched.sides],
                    "matched_on": matched.factors,
                    "paired_on": layout.paired_on,
                    "unit": layout.unit,
                },
            },
            "comparison": {"op": self.op, "bar": self.bar, "negated": negated},
        }

    @property
    def grows_with(self) -> str | None:
        """The factor that needs more levels for a narrower interval, where more repeats would not do."""
        layout, first = self.method.layout, self.estimate.terms[0]
        if layout.unit or not (first.k or first.statistic == "wins"):
            return layout.unit
        return " and ".join(self.about()["fixed"]) or "a case factor"

    @property
    def _remedy(self) -> str:
        more = f"levels of {self.grows_with}" if self.grows_with else "runs"
        return f"It takes more {'labels or ' * self.estimate.terms[0].checked}{more}, or a weaker claim."

    def _more(self) -> tuple[int, str] | None:
        """Roughly how many more units would give which verdict, if the figure stayed and the interval shrank."""
        layout, (low, high) = self.method.layout, self.interval
        value = layout.value
        if self.verdict != "inconclusive" or self.tally.missing or self.estimate.terms[0].checked:
            return None
        if not math.isfinite(value + low + high) or math.isclose(value, self.start) or math.isclose(value, self.end):
            return None
        if self.start < value < self.end:
            excess, verdict = (
                max((value - low) / (value - self.start), (high - value) / (self.end - value)),
                "supported",
            )
        else:
            excess = (high - value) / (self.start - value) if value < self.start else (value - low) / (value - self.end)
            verdict = "refuted"
        if excess > 1000:
            return None
        units = max(len(sample.units) for sample in layout.samples) if self.grows_with else self.tally.scored
        return int(float(f"{max(1, math.ceil(units * (excess**2 - 1))):.2g}")), verdict

    def _decide(self, interval: Interval) -> str:
        return "supported" if self._inside(interval) else "refuted" if self._outside(interval) else "inconclusive"

    def _inside(self, interval: Interval) -> bool:
        above = interval.low > self.start if self.op == ">" else interval.low >= self.start
        return above and (interval.high < self.end if self.op == "<" else interval.high <= self.end)

    def _outside(self, interval: Interval) -> bool:
        below = interval.high <= self.start if self.op == ">" else interval.high < self.start
        return below or (interval.low >= self.end if self.op == "<" else interval.low > self.end)
