"""Whether a factor moves the labels that runs give to items, beyond the noise between repeats."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ..design import Level, Slot
from ..errors import ForklabError
from .cells import about
from .execution import EXECUTION, current_alpha, note_made, note_read
from .selection import Scope, Selection, Tally
from .shuffle import Strata, is_exact, shuffle_test, smallest_p
from .verdict import Select, Verdict

# Runs times distinct (item, label) pairs. The test holds a few tables of this size.
MAX_MARKS = 20_000_000
MAX_LEVELS = 100


class Sets(NamedTuple):
    """Items that differ between levels in one repeat; between repeats of one cell; and the first less the second."""

    moved: frozenset[str]
    noise: frozenset[str]
    only: frozenset[str]


class Movement:
    """The sets describe the scored runs and decide nothing. The verdict is `beyond_noise`."""

    def __init__(
        self, selection: Selection, name: str, across: str, within: str | Sequence[str] | None, missing: Level
    ) -> None:
        self._within = [] if within is None else list(within) if isinstance(within, list | tuple) else [str(within)]
        for factor in [across, *self._within]:
            selection.check_factor(factor)
        if across in self._within:
            raise ForklabError(f"movement() cannot go both across and within {across!r}.")
        if not 2 <= (levels := len({row.slot.cell[across] for row in selection.rows})) <= MAX_LEVELS:
            raise ForklabError(
                f"movement() needs 2 to {MAX_LEVELS} levels of {across!r}, and {selection} has {levels}."
            )
        if not isinstance(missing, Level):
            raise ForklabError(f"missing= is the label for every item of an unanswered run, not {missing!r}.")
        self._selection, self._name, self._across, self._missing = selection, name, across, missing
        self._stratify = _strata(selection, across, self._within)
        values = selection.values(name, None if missing is None else _UNANSWERED)
        self._scored: list[tuple[Slot, Mapping[str, Any]]] = []
        for row, value in zip(selection.candidates, values, strict=True):
            if isinstance(value, Mapping):
                self._scored.append((row.slot, value))
            elif value is not None:
                raise ForklabError(
                    f"movement({name!r}): the run {row.slot} measured {value!r:.80}, not a mapping from item to label."
                )
        self._tests: dict[float, tuple[float, frozenset[str]]] = {}
        self.tally = selection.tally(values)
        options = f", within={sorted(self._within)!r}" * bool(self._within)
        options += f", missing={missing!r}" * (missing is not None)
        self.source = f"{selection}.movement({name!r}, across={across!r}{options})"
        note_made(self.source)

    @property
    def moved(self) -> frozenset[str]:
        """The items whose label differs between the factor's levels in some repeat, all else equal."""
        return self._read(f"with {self._across}", self._sets.moved)

    @property
    def noise(self) -> frozenset[str]:
        """The items whose label differs between the repeats of some cell."""
        return self._read("between repeats", self._sets.noise)

    @property
    def only(self) -> frozenset[str]:
        """`moved` less `noise`. With few repeats it is often not empty by chance alone."""
        return self._read(f"only with {self._across}", self._sets.only)

    @property
    def named(self) -> frozenset[str]:
        """The items shown to move, with at most alpha's chance that any is named wrongly. Empty if runs are missing."""
        return self._read(f"with {self._across} beyond chance", self._test(current_alpha())[1])

    @property
    def strata(self) -> dict[Hashable, Sets]:
        """The three sets for each level of `within`, or for each tuple of levels if it is several factors."""
        note_read(
            f"the items of {self._name} are counted for each {' and '.join(self._within) or 'stratum'}",
            self.tally,
            of=self.source,
        )
        blocks = self._blocks(lambda slot: tuple(slot.cell[factor] for factor in self._within))
        return {key[0] if len(key) == 1 else key: self._sets_of(runs) for key, runs in blocks.items()}

    @property
    def p(self) -> float:
        """The share of shuffles of the scored runs that move the items at least as much."""
        p, _ = self._test(current_alpha())
        note_read(f"chance alone would move {self._name} as much with p = {p:.2g}", self.tally, of=self.source)
        return p

    @property
    def smallest_p(self) -> float:
        """The p that the design allows at best."""
        return self._smallest_p(current_alpha())

    @property
    def beyond_noise(self) -> Verdict:
        """Supported if p is at most alpha and no run is missing, else inconclusive. A large p refutes nothing."""
        made = execution.verdict if (execution := EXECUTION.get()) else None
        same = isinstance(made, BeyondNoise) and made.movement is self
        return made if made is not None and same else BeyondNoise(self, current_alpha())

    def __bool__(self) -> bool:
        raise ForklabError("A movement is neither true nor false. Assert its .beyond_noise.")

    def __repr__(self) -> str:
        moved, noise, _ = self._sets
        return f"<movement across {self._across}: {len(moved)} moved, {len(noise)} noisy, {self.tally}>"

    def _read(self, how: str, items: frozenset[str]) -> frozenset[str]:
        within = f", within each {' and '.join(self._within)}" if self._within else ""
        among = (scope := self._selection.scope.in_words) and f", in the runs{scope}"
        changed = f"{len(items):,} {'item' if len(items) == 1 else 'items'} of {self._name} changed {how}"
        note_read(f"{changed}{within}{among}", self.tally, of=self.source)
        return items

    @cached_property
    def _labels(self) -> dict[str, list[int]]:
        """Each scored run's label, as a number, for the items that have more than one. Being left out is a label."""
        items = sorted({item for _, labels in self._scored for item in labels}, key=str)
        varied, marks = {}, len(items)
        for item in items:
            if marks * len(self._scored) > MAX_MARKS:
                raise ForklabError(
                    f"movement({self._name!r}) is limited to {MAX_MARKS:,} runs times labels of items. "
                    "Labels are meant to be a few categories, and items the same in every run."
                )
            numbers: dict[Hashable, int] = {}
            given = (self._missing if labels is _UNANSWERED else labels.get(item) for _, labels in self._scored)
            column = [numbers.setdefault(_hashable(label), len(numbers)) for label in given]
            if len(numbers) > 1:
                varied[item] = column
                marks += len(numbers) - 1
        return varied

    @cached_property
    def _sets(self) -> Sets:
        return self._sets_of(range(len(self._scored)))

    def _sets_of(self, runs: Sequence[int]) -> Sets:
        def differing(key: Callable[[Slot], Hashable]) -> frozenset[str]:
            pairs = [(block[0], run) for block in self._blocks(key, runs).values() for run in block[1:]]
            return frozenset(
                item for item, column in self._labels.items() if any(column[a] != column[b] for a, b in pairs)
            )

        moved = differing(lambda slot: (slot.repeat, *[v for name, v in slot.cell.items() if name != self._across]))
        noise = differing(lambda slot: tuple(slot.cell.values()))
        return Sets(moved, noise, moved - noise)

    def _blocks(self, key: Callable[[Slot], Any], runs: Iterable[int] | None = None) -> dict[Any, list[int]]:
        blocks = defaultdict(list)
        for run in range(len(self._scored)) if runs is None else runs:
            blocks[key(self._scored[run][0])].append(run)
        return blocks

    def _shape(self, slots: Sequence[Slot]) -> tuple[Strata, list[int]]:
        """The slots' groups by stratum, and the slots' places in that order."""
        group = {level: number for number, level in enumerate(self._selection.design.levels[self._across])}
        places = defaultdict(list)
        # Sampled shuffles follow this order, so reordering a design's levels must not change it and draw a new p.
        for place, slot in sorted(enumerate(slots), key=lambda pair: pair[1].id):
            places[tuple(slot.cell[factor] for factor in self._stratify)].append(place)
        strata = tuple(tuple(group[slots[place].cell[self._across]] for place in block) for block in places.values())
        return strata, [place for block in places.values() for place in block]

    def _smallest_p(self, alpha: float) -> float:
        return smallest_p(self._shape([row.slot for row in self._selection.candidates])[0], alpha)

    def _test(self, alpha: float) -> tuple[float, frozenset[str]]:
        if alpha not in self._tests:
            strata, order = self._shape([slot for slot, _ in self._scored])
            p, each = shuffle_test(strata, [[column[run] for run in order] for column in self._labels.values()], alpha)
            named = [item for item, own in zip(self._labels, each, strict=True) if own <= alpha]
            self._tests[alpha] = p, frozenset(() if self.tally.missing else named)
        return self._tests[alpha]


@dataclass(frozen=True, slots=True)
class MovementTest:
    """`beyond_noise` as a value, without runs."""

    scope: Scope
    measure: str
    across: str
    within: tuple[str, ...]
    missing: Level

    @property
    def reads(self) -> list[tuple[Scope, str]]:
        return [(self.scope, self.measure)]

    def on(self, select: Select, alpha: float) -> Verdict:
        return BeyondNoise(Movement(select(self.scope), self.measure, self.across, self.within, self.missing), alpha)


class BeyondNoise(Verdict):
    """A missing run could hold any labels for any items, so nothing is supported without it."""

    def __init__(self, movement: Movement, alpha: float) -> None:
        self.movement = movement
        super().__init__(f"{movement.source}.beyond_noise", movement.source, alpha)

    @property
    def test(self) -> MovementTest:
        found = self.movement
        return MovementTest(found._selection.scope, found._name, found._across, tuple(found._within), found._missing)

    def about(self) -> dict[str, Any]:
        # The shuffles show that something moved in these cells, even where their levels are a sample.
        return about([self.movement._selection], None, besides=self.movement._across)

    @property
    def verdict(self) -> str:
        movement = self.movement
        return "supported" if not self.tally.missing and movement._test(self.alpha)[0] <= self.alpha else "inconclusive"

    @property
    def tally(self) -> Tally:
        return self.movement.tally

    @property
    def summary(self) -> str:
        (p, named), (moved, noise, _) = self.movement._test(self.alpha), self.movement._sets
        return f"p = {p:.2g} ({len(moved)} moved, {len(noise)} noisy, {len(named)} named), {self.tally}, unit run"

    def reasons(self) -> list[str]:
        movement = self.movement
        exact = is_exact(movement._shape([slot for slot, _ in movement._scored])[0])
        lines = [
            f"p is the share of {'all' if exact else 'sampled'} shuffles of whole runs that move the items as much. "
            f"It must be at most {self.alpha:g}, with no run missing; a larger one refutes nothing."
        ]
        return lines + ([unreachable] if (unreachable := self.unreachable(False)) else [])

    def unreachable(self, negated: bool) -> str | None:
        smallest = self.movement._smallest_p(self.alpha)
        if negated:
            return "A large p never shows that nothing moves. For no effect, use .within(low, high) on a difference."
        if smallest <= self.alpha:
            return None
        return (
            f"With {len(self.tally.planned)} runs the smallest possible p is {smallest:.2g}, "
            f"so this design can never reach alpha {self.alpha:g}. Add repeats."
        )

    def facts(self, negated: bool) -> dict[str, Any]:
        movement = self.movement
        p, named = movement._test(self.alpha)
        sets = {**movement._sets._asdict(), "named": named}
        spec = {"measure": movement._name, "across": movement._across, "within": movement._stratify}
        return {
            "movement": {
                "p": p,
                "smallest_p": movement._smallest_p(self.alpha),
                **{name: sorted(items, key=str) for name, items in sets.items()},
                "spec": {**spec, **movement._selection.spec(), "missing": movement._missing, "negated": negated},
            }
        }


_UNANSWERED: dict[str, Any] = {}


def _strata(selection: Selection, across: str, within: list[str]) -> list[str]:
    """The factors within whose levels runs are shuffled: every other one, unless its level gives away that of `across`.

    Such a factor, like the dose of the one arm that has a dose, is part of the arm and would leave nothing to shuffle.
    """
    named = {*within, *filter(None, [selection.unit])} - {across}
    cells = [row.slot.cell for row in selection.rows]
    others = set()
    for factor in selection.design.levels.keys() - {across}:
        pairs = {(cell[factor], cell[across]) for cell in cells}
        if len(pairs) > len({level for level, _ in pairs}) > 1:
            others.add(factor)
    if selection.format == 1:
        # Format 1 registered a test within the named factors alone, which holds where every level has the same mix.
        mixes: dict[Level, Counter[object]] = defaultdict(Counter)
        for cell in cells:
            mixes[cell[across]][*[cell[factor] for factor in sorted(others | named)]] += 1
        if all(mix == mixes[cells[0][across]] for mix in mixes.values()):
            return sorted(named)
    return sorted(named | others)


def _hashable(label: Any) -> Hashable:
    return (json.dumps(label, sort_keys=True),) if isinstance(label, list | dict) else label
