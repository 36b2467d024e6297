"""The arithmetic of one reading: how far the pilot reps' win rate rose, in percentage points."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, get_args

from pytest_forklab import ForklabError

Outcome = Literal["count", "value"]
Comparison = Literal["change", "side"]
Deals = Literal["all", "new"]
Weighting = Literal["rep", "deal"]

CHOICES: dict[str, tuple[str, ...]] = {
    "outcome": get_args(Outcome),
    "comparison": get_args(Comparison),
    "deals": get_args(Deals),
    "weighting": get_args(Weighting),
}
GROUPS = ("pilot_before", "pilot_during", "others_before", "others_during")


@dataclass(slots=True)
class Tally:
    """One rep's deals in one period."""

    deals: int = 0
    won: int = 0
    amount: float = 0
    amount_won: float = 0
    largest: float = 0

    def add(self, amount: float, won: bool) -> None:
        self.deals += 1
        self.amount += amount
        if won:
            self.won += 1
            self.amount_won += amount
        if amount > self.largest:
            self.largest = amount


# By group and by the option of the `deals` fork, then by rep. Every reading comes from these, so rows are read once.
Tallies = dict[tuple[str, str], dict[str, Tally]]


def total(reps: Collection[Tally]) -> Tally:
    sums = (sum(getattr(rep, field) for rep in reps) for field in ("deals", "won", "amount", "amount_won"))
    return replace(Tally(*sums), largest=max((rep.largest for rep in reps), default=0))


def win_rate(reps: Iterable[Tally], outcome: str, weighting: str) -> float:
    """In per cent. A rep who closed nothing has no rate, and is left out of the mean over reps."""
    shares = [(rep.won, rep.deals) if outcome == "count" else (rep.amount_won, rep.amount) for rep in reps]
    shares = [(won, closed) for won, closed in shares if closed]
    if not shares:
        raise ForklabError("A group has no deals, or none with an amount, so it has no win rate.")
    if weighting == "rep":
        return 100 * fmean([won / closed for won, closed in shares])
    return 100 * sum(won for won, _ in shares) / sum(closed for _, closed in shares)


def group_rates(tallies: Tallies, outcome: str, deals: str, weighting: str) -> dict[str, float]:
    return {group: win_rate(tallies[group, deals].values(), outcome, weighting) for group in GROUPS}


def effect(rates: dict[str, float], comparison: str) -> float:
    gap = rates["pilot_during"] - rates["others_during"]
    return gap if comparison == "side" else gap - (rates["pilot_before"] - rates["others_before"])


def by_products(rates: dict[str, float]) -> list[float]:
    """Figures that a memo may quote and that are no effect: the rates, each group's own change, the starting gap."""
    pilot_before, pilot_during, others_before, others_during = (rates[group] for group in GROUPS)
    return [*rates.values(), pilot_during - pilot_before, others_during - others_before, pilot_before - others_before]
