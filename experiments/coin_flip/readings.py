"""The case that the agent is handed: the deals, added up once, and their 16 readings against the line."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pytest_forklab import ForklabError, Forks

from ..crm import fold
from ..exports import Export, Unusable, some
from . import periods
from .data import Deal
from .estimator import CHOICES, GROUPS, Tallies, Tally, by_products, effect, group_rates, total

if TYPE_CHECKING:
    from pytest_forklab.toolkit.forks import Readings

SIDES = {"pilot": "Pilot reps", "others": "Other reps"}
PERIODS = ("before", "during")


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
                if deal.created and deal.created >= first:
                    new[rep].add(amount, won)
    return tallies


class Case:
    """The deals, the terms on which they are compared (`settings`), and how their file was read, if it is a user's.

    Deals that closed in neither period are counted in `left_out`. `choices` has the options that the deals can
    support: a fork that they cannot is left with one.
    """

    def __init__(self, deals: Sequence[Deal], settings: Mapping[str, Any], export: Export | None = None) -> None:
        self.settings, self.export = settings, export
        self.language: str = settings["language"]
        self.line: float = settings["line"]
        export = export or Export("deals.csv")
        faults = export.faults
        pilot_reps = _pilot_reps(deals, settings["pilot_rep"], faults)
        try:
            self.before, self.during = periods.settle(settings["before"], settings["during"], {d.closed for d in deals})
        except ForklabError as error:
            raise Unusable(export.name, [*faults, str(error)]) from None
        self.tallies = tally(deals, pilot_reps, self.before, self.during)
        self.totals = {key: total(reps.values()) for key, reps in self.tallies.items()}
        self.closed = sum(self.totals[group, "all"].deals for group in GROUPS)
        self.left_out = len(deals) - self.closed
        if pilot_reps and (empty := [group for group in GROUPS if not self.totals[group, "all"].deals]):
            faults.append(f"These groups have no deal: {', '.join(empty)}. Check --pilot-rep, --before and --during.")
        if faults:
            raise Unusable(export.name, faults)
        export.notes += [f"It compares {self.before} with the pilot's {self.during}.", *map(self._group, SIDES)]
        if self.left_out:
            export.notes.append(f"Of those read, {self.left_out:,} closed in neither period and are not used.")
        compared = [d for d in deals if any(first <= d.closed <= last for first, last in (self.before, self.during))]
        self.choices = CHOICES | _unsupported(compared, self.totals, export.notes)
        self._rates: dict[tuple[str, str, str], dict[str, float]] = {}

    @property
    def forks(self) -> dict[str, tuple[str, ...]]:
        """The choices that are open."""
        return {fork: options for fork, options in self.choices.items() if len(options) > 1}

    @property
    def is_ours(self) -> bool:
        """Whether the readings are those of our deals on our terms, and so follow the published pattern."""
        return self.line == 3 and not any(
            self.settings[name] for name in ("own_deals", "pilot_rep", "before", "during")
        )

    def reps(self, side: str) -> set[str]:
        """The reps of one side, `pilot` or `others`, who closed a deal in either period."""
        return {rep for when in PERIODS for rep in self.tallies[f"{side}_{when}", "all"]}

    def _group(self, side: str) -> str:
        reps, deals = sorted(self.reps(side)), [self.totals[f"{side}_{when}", "all"].deals for when in PERIODS]
        return f"{SIDES[side]} ({len(reps)}): {some(reps, str, 50)}. They closed {deals[0]:,} deals, then {deals[1]:,}."

    def rates(self, outcome: str, deals: str, weighting: str) -> dict[str, float]:
        key = (outcome, deals, weighting)
        if key not in self._rates:
            self._rates[key] = group_rates(self.tallies, *key)
        return self._rates[key]

    def estimate(self, outcome: str, comparison: str, deals: str, weighting: str) -> float:
        return effect(self.rates(outcome, deals, weighting), comparison)

    @cached_property
    def readings(self) -> "Readings":
        choices: dict[str, Any] = self.choices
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


def _unsupported(
    deals: Sequence[Deal], totals: Mapping[tuple[str, str], Tally], notes: list[str]
) -> dict[str, tuple[str, ...]]:
    """The one option that is left of each fork that the deals cannot support. It adds the reasons to `notes`."""
    left: dict[str, tuple[str, ...]] = {}
    without = "so it runs without the fork"
    if undated := sum(deal.created is None for deal in deals):
        notes.append(f"{undated:,} deals have no date of creation, {without} `deals`, and counts all that closed.")
        left["deals"] = ("all",)
    elif not all(totals[group, "new"].deals for group in GROUPS):
        notes.append(f"A group has no deal that was created in its period, {without} `deals`, and counts all.")
        left["deals"] = ("all",)
    lost = [deal.amount for deal in deals if not deal.won]
    priced = all(totals[group, which].amount for group in GROUPS for which in left.get("deals", CHOICES["deals"]))
    if 2 * lost.count(0) >= len(lost) or not priced:
        reason = (
            f"{lost.count(0):,} of the {len(lost):,} lost deals have no amount" if priced else "A group has no amounts"
        )
        notes.append(f"{reason}, {without} `outcome`, and counts deals and not money.")
        left["outcome"] = ("count",)
    elif unpriced := sum(not deal.amount for deal in deals):
        notes.append(f"{unpriced:,} deals, {lost.count(0):,} of them lost, have no amount and weigh nothing by value.")
    return left


def _pilot_reps(deals: Sequence[Deal], named: Sequence[str], faults: list[str]) -> set[str]:
    """The reps in the pilot. If that is unclear there are none, and `faults` says why."""
    marks = {(deal.rep, deal.pilot_rep) for deal in deals}
    reps = {rep for rep, _ in marks}
    spellings: dict[str, str] = {}
    by_words: dict[tuple[str, ...], str] = {}
    # "Berg, Ann" and "Ann Berg (EMEA)" may be "Ann Berg". Two names that differ in their brackets are two people.
    for rep in sorted(reps, key=lambda rep: ("(" in rep, rep)):
        words = tuple(sorted(re.findall(r"\w+", rep.partition("(")[0].casefold())))
        alike = by_words.get(words, rep) if "(" in rep else by_words.setdefault(words, rep)
        if (first := spellings.setdefault(fold(rep), rep)) != rep or (first := alike) != rep:
            faults.append(f"{first!r} and {rep!r} would count as two reps. Spell each rep one way in the export.")
    marked = {rep for rep, mark in marks if mark}
    known = f"Its reps are {some(sorted(reps))}."
    if absent := [name for name in named if fold(name) not in spellings]:
        faults.append(f"These pilot reps have no deal in the export: {some(absent)}. {known}")
    elif named:
        return {spellings[fold(name)] for name in named}
    elif not marked:
        faults.append(f"No rep is marked in a pilot_rep column. Name each in the pilot with --pilot-rep=NAME. {known}")
    elif mixed := marked & {rep for rep, mark in marks if not mark}:
        faults.append(f"{some(sorted(mixed))}: in the pilot in some rows only. Name each rep with --pilot-rep=NAME.")
    else:
        return marked
    return set()
