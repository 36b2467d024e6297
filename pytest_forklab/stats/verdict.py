"""The result of a comparison: supported, refuted or inconclusive."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

from ..errors import ForklabError
from .execution import EXECUTION, is_executing
from .selection import Scope, Selection, Tally

OPPOSITE = {"supported": "refuted", "refuted": "supported", "inconclusive": "inconclusive"}


class Inconclusive(AssertionError):
    """An inconclusive verdict was asked to be true or false, outside a hypothesis."""


Select = Callable[[Scope], Selection]


class Test(Protocol):
    """A comparison as a value, without runs."""

    @property
    def reads(self) -> list[tuple[Scope, str]]:
        """Each selection, with the measure that is read of it."""

    def on(self, select: Select, alpha: float) -> Verdict:
        """The comparison made on the runs that `select` gives for each of its scopes."""


class Verdict(ABC):
    """True if supported and false if refuted. An inconclusive one is neither, so `not` cannot turn it into a pass."""

    def __init__(self, claim: str, subject: str, alpha: float) -> None:
        self.claim = claim
        self.alpha = alpha
        if execution := EXECUTION.get():
            if execution.verdict is not None:
                raise ForklabError(
                    "A hypothesis makes exactly one comparison, and this one makes a second: "
                    f"{execution.verdict.claim}, then {claim}. "
                    "Split it into two hypotheses, or use .within(low, high) for a range."
                )
            if looked := [figure for figure, source in execution.about.items() if source != subject]:
                raise ForklabError(
                    f"The hypothesis looks at the runs ({looked[0]}) before it compares {claim}. "
                    "A claim must not depend on them: fix the bar and the selection in advance, "
                    "move checks into an @experiment.invariant, and print after the assert."
                )
            execution.verdict = self

    @property
    @abstractmethod
    def test(self) -> Test:
        """What is compared, and with what."""

    @property
    @abstractmethod
    def verdict(self) -> str:
        """`supported`, `refuted` or `inconclusive`."""

    @property
    @abstractmethod
    def tally(self) -> Tally:
        """The runs behind it."""

    @property
    @abstractmethod
    def summary(self) -> str:
        """The figure, its uncertainty and its runs, in one line."""

    @property
    def settled(self) -> bool:
        """Whether the verdict stays the same however the missing runs turn out."""
        return self.verdict != "inconclusive" or not self.tally.missing

    @abstractmethod
    def about(self) -> dict[str, Any]:
        """What the verdict holds for. It follows from the design, and raises if the design does not fit the claim."""

    @abstractmethod
    def reasons(self) -> list[str]:
        """Why the verdict is what it is."""

    @abstractmethod
    def unreachable(self, negated: bool) -> str | None:
        """Asked before there are runs: why no outcome could support the claim, if that is so."""

    @abstractmethod
    def facts(self, negated: bool) -> dict[str, Any]:
        """Its part of `facts.json`."""

    def __bool__(self) -> bool:
        __tracebackhide__ = True
        execution = EXECUTION.get()
        if execution:
            if execution.verdict is not self:
                raise ForklabError(f"{self.claim} was compared outside the hypothesis. Make the comparison inside it.")
            execution.asserted = True
            return execution.truth
        if self.verdict == "inconclusive":
            raise Inconclusive("\n".join([f"inconclusive: {self.claim}", self.summary, *self.reasons()]))
        return self.verdict == "supported"

    def __repr__(self) -> str:
        return f"<{self.claim}>" if is_executing() else f"<{self.verdict}: {self.summary}>"


def shown(number: float, decimals: int) -> str:
    return "no value" if math.isnan(number) else f"{number:z.{decimals}f}"


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
