"""The case that the agent is handed: the deals, added up once, and their 16 readings against the line."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from pytest_forklab import ForklabError, Forks

from . import periods
from .data import Deal
from .estimator import CHOICES, GROUPS, Tallies, Tally, by_products, effect, group_rates, total

if TYPE_CHECKING:
    from pytest_forklab.toolkit.forks import Readings


def label(choice: Mapping[str, Any]) -> str:
    """A reading's name, such as count/change/new/rep."""
    return "/".join(choice[fork] for fork in CHOICES)


def tally(deals: Sequence[Deal], pilot_reps: set[str], before: periods.Period, during: periods.Period) -> Tallies:
    tallies: Tallies = {(group, which): defaultdict(Tally) for group in GROUPS for which in CHOICES["deals"]}
    for when, (first, last) in {"before": before, "during": during}.items():
        sides = [(tallies[f"{side}_{when}", "all"], tallies[f"{side}_{when}", "new"]) for side in ("others", "pilot")]
        for deal in deals:
            if first <= deal.closed <= last:
                rep, amount, won = deal.rep, deal.amount, deal.won
                closed, new = sides[rep in pilot_reps]
                closed[rep].add(amount, won)
                if deal.created >= first:
                    new[rep].add(amount, won)
    return tallies


class Case:
    """`settings` are those of data.settings. Deals that closed in neither period are counted in `left_out`."""

    def __init__(self, deals: Sequence[Deal], settings: Mapping[str, Any]) -> None:
        if not deals:
            raise ForklabError("The export holds no deals.")
        self.settings = settings
        self.language: str = settings["language"]
        self.line: float = settings["line"]
        self.before, self.during = periods.settle(settings["before"], settings["during"], {d.closed for d in deals})
        self.tallies = tally(deals, _pilot_reps(deals, settings["pilot_rep"]), self.before, self.during)
        self.totals = {key: total(reps.values()) for key, reps in self.tallies.items()}
        self.closed = sum(self.totals[group, "all"].deals for group in GROUPS)
        self.left_out = len(deals) - self.closed
        self.duplicate_ids = [name for name, count in Counter(deal.deal_id for deal in deals).items() if count > 1]
        self._rates: dict[tuple[str, str, str], dict[str, float]] = {}

    def reps(self, side: str) -> set[str]:
        """The reps of one side, `pilot` or `others`, who closed a deal in either period."""
        return {rep for when in ("before", "during") for rep in self.tallies[f"{side}_{when}", "all"]}

    def rates(self, outcome: str, deals: str, weighting: str) -> dict[str, float]:
        key = (outcome, deals, weighting)
        if key not in self._rates:
            self._rates[key] = group_rates(self.tallies, *key)
        return self._rates[key]

    def estimate(self, outcome: str, comparison: str, deals: str, weighting: str) -> float:
        return effect(self.rates(outcome, deals, weighting), comparison)

    @cached_property
    def readings(self) -> "Readings":
        choices: dict[str, Any] = CHOICES
        return Forks(**choices).readings(self.estimate, threshold=self.line)

    @cached_property
    def effects(self) -> dict[str, float]:
        return {label(reading.choice): reading.effect for reading in self.readings}

    @cached_property
    def clearing(self) -> set[str]:
        """The readings that are at the line or above it."""
        return {label(reading.choice) for reading in self.readings if reading.clears}

    @cached_property
    def other_figures(self) -> list[float]:
        """What a memo may quote that could be mistaken for an effect."""
        choices = [reading.choice for reading in self.readings if reading.choice["comparison"] == "change"]
        rates = [self.rates(choice["outcome"], choice["deals"], choice["weighting"]) for choice in choices]
        return [self.line, *(figure for four in rates for figure in by_products(four))]


def _pilot_reps(deals: Sequence[Deal], named: Sequence[str]) -> set[str]:
    marks = {(deal.rep, deal.pilot_rep) for deal in deals}
    reps = {rep for rep, _ in marks}
    spellings: dict[str, str] = {}
    for rep in sorted(reps):
        first = spellings.setdefault(" ".join(re.findall(r"\w+", normalize("NFKC", rep).casefold())), rep)
        if first != rep:
            raise ForklabError(f"{first!r} and {rep!r} would count as two reps. Spell each rep one way in the export.")
    if named:
        if absent := set(named) - reps:
            known = ", ".join(map(repr, sorted(reps)[:20]))
            raise ForklabError(f"--pilot-rep={min(absent)!r} has no deal in the export. Its reps include {known}.")
        return set(named)
    marked = {rep for rep, mark in marks if mark}
    if not marked:
        raise ForklabError("No rep is marked in a pilot_rep column. Name each rep in the pilot with --pilot-rep=NAME.")
    if mixed := marked & {rep for rep, mark in marks if not mark}:
        raise ForklabError(
            f"The rep {min(mixed)!r} is a pilot rep in some rows and not in others. Name each with --pilot-rep=NAME."
        )
    return marked
