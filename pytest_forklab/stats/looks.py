"""A claim judged at the registered looks of `Design(looks=4)`: on a quarter of the study, a half, and so on.

It is decided at the first look that gives a verdict, so further runs never change a decision.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ..design import LOOKS, Design
from ..errors import ForklabError
from .comparison import BarTest
from .selection import Scope, Selection
from .verdict import Select, Test, Verdict

# At these looks, a claim is given up if it is inconclusive even at this alpha.
_GIVE_UP_AT = {2: 0.5, 3: 0.25}
_NOT_BOUGHT = {"not run", "not_needed"}


@dataclass(frozen=True, slots=True)
class Look:
    """The look at which a claim stands. `pending` says that it waits for that look's runs."""

    number: int
    verdict: Verdict
    gave_up: bool = False
    pending: bool = False

    def facts(self) -> dict[str, Any]:
        return {"number": self.number, "of": LOOKS, "alpha": self.verdict.alpha, "gave_up": self.gave_up}


def shares(alpha: float) -> tuple[float, ...]:
    """Each look's share of alpha. They add up to more than 1, since the looks share runs and so their errors.

    That rests on normal theory, which was checked down to 0.005. Below it, the shares add up to 1.
    """
    return (0.1, 0.2, 0.4, 0.7) if alpha >= 0.025 else (0.1, 0.2, 0.4, 0.6) if alpha >= 0.005 else (0.1, 0.2, 0.3, 0.4)


def takes_looks(test: Test, design: Design) -> bool:
    """Whether a part of the study estimates the same figure as the whole. If not, it is judged once, at the end."""
    if design.looks == 1:
        return False
    terms = test.terms if isinstance(test, BarTest) else ()
    if any(term.statistic == "mean" and not term.bounds for term in terms):
        raise ForklabError(
            "A mean without bounds cannot be judged at looks, which add to its errors. "
            "Give bounds=, use median() or wins(), or remove looks= from the design."
        )
    by_repeats = design.unit is None or None in design.levels[design.unit]
    return not any(term.checked or (by_repeats and (term.k or term.statistic == "wins")) for term in terms)


def decide(test: Test, select: Select, alpha: float) -> Look:
    """The first look that decides the claim or still lacks runs to buy, and otherwise the last."""
    *early, last = shares(alpha)
    selected: dict[str, Selection] = {}

    def until(scope: Scope, number: int) -> Selection:
        whole = selected[str(scope)] = selected.get(str(scope)) or select(scope)
        if whole.design.looks == 1:
            return whole
        return replace(whole, rows=[row for row in whole.rows if whole.design.first_look[row.slot.id] <= number])

    whole = test.on(lambda scope: until(scope, LOOKS), _level(alpha, last))
    for number, share in enumerate(early, 1):

        def part(scope: Scope, number: int = number) -> Selection:
            if not (selection := until(scope, number)).rows:
                raise ForklabError(f"{scope} has no run at look {number}.")
            return selection

        try:
            found = test.on(part, _level(alpha, share))
            found.about()
        except ForklabError:  # The whole was accepted, so this look lacks cells that the claim needs.
            continue
        if found.verdict != "inconclusive":
            return Look(number, found)
        if _NOT_BOUGHT & {*found.tally.missing.values()}:
            return Look(number, found, pending=True)
        if number in _GIVE_UP_AT:
            lenient = test.on(part, _GIVE_UP_AT[number])
            if lenient.verdict == "inconclusive" and lenient.settled:
                return Look(number, found, gave_up=True)
    return Look(LOOKS, whole)


def last_alpha(alpha: float) -> float:
    return _level(alpha, shares(alpha)[-1])


def _level(alpha: float, share: float) -> float:
    return float(f"{alpha * share:.12g}")
