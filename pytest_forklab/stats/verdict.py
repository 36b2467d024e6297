"""The result of a comparison: supported, refuted or inconclusive."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

from ..errors import ForklabError
from .hearing import HEARING, current_alpha, is_unread
from .selection import Tally

OPPOSITE = {"supported": "refuted", "refuted": "supported", "inconclusive": "inconclusive"}


class Inconclusive(AssertionError):
    """An inconclusive verdict was asked to be true or false, outside a hypothesis."""


class Verdict(ABC):
    """True if supported and false if refuted. An inconclusive one is neither, so `not` cannot turn it into a pass."""

    def __init__(self, claim: str, subject: str) -> None:
        self.claim = claim
        self.alpha = current_alpha()
        if hearing := HEARING.get():
            if hearing.verdict is not None:
                raise ForklabError(
                    f"A hypothesis makes exactly one comparison, and this one makes a second: {hearing.verdict.claim}, "
                    f"then {claim}. Split it into two hypotheses, or use .within(low, high) for a range."
                )
            if looked := [figure for figure, source in hearing.about.items() if source != subject]:
                raise ForklabError(
                    f"The hypothesis looks at the runs ({looked[0]}) before it compares {claim}. "
                    "A claim must not depend on them: fix the bar and the selection in advance, "
                    "move checks into an @experiment.invariant, and print after the assert."
                )
            hearing.verdict = self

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
        hearing = HEARING.get()
        if hearing:
            if hearing.verdict is not self:
                raise ForklabError(f"{self.claim} was compared outside the hypothesis. Make the comparison inside it.")
            hearing.asserted = True
            return hearing.truth
        if self.verdict == "inconclusive":
            raise Inconclusive("\n".join([f"inconclusive: {self.claim}", self.summary, *self.reasons()]))
        return self.verdict == "supported"

    def __repr__(self) -> str:
        return f"<{self.claim}>" if is_unread() else f"<{self.verdict}: {self.summary}>"


def shown(number: float, decimals: int) -> str:
    return "no value" if math.isnan(number) else f"{number:z.{decimals}f}"


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
