"""A design: which runs an experiment plans, and in which order."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import random
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..errors import ForklabError, unknown
from .levels import MAX_RUNS, Row, levels_of, row_digest
from .levels import Level as Level

__tracebackhide__ = True

Cell = dict[str, Level]

LOOKS = 4


def run_id(cell: Mapping[str, Level], repeat: int) -> str:
    """What identifies a run in the records. A factor that the cell lacks is left out, so a new arm moves nothing."""
    return json.dumps([sorted(pair for pair in cell.items() if pair[1] is not None), repeat])


def shuffled(texts: Iterable[str], *, seed: str) -> list[str]:
    """A random order that is the same on every machine, whatever order the texts come in."""
    return sorted(texts, key=lambda text: hashlib.sha256(f"{seed} {text}".encode()).digest())


def run_label(cell: Mapping[str, Level], repeat: int, width: int | None = None) -> str:
    """A run as people read it, in test ids and messages. Each level is cut at `width`."""
    return "-".join([*(str(level)[:width] for level in cell.values() if level is not None), str(repeat)])


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    """One planned run."""

    cell: Cell
    repeat: int
    id: str

    def __repr__(self) -> str:
        return run_label(self.cell, self.repeat)


@dataclass(frozen=True, slots=True)
class _Arm:
    levels: dict[str, dict[Level, Any]]
    cells: list[Cell]
    repeats: int


class Design:
    """The full cross of the factors' levels, `repeats` times. `a + b` joins unequal arms.

    :param factors: Each factor's levels: a list of JSON scalars, a list of rows (dicts or pydantic models), or a
        mapping from label to any object. A row's label is its `id` (for `ticket=`, also its `ticket_id`), or else
        a few of its words and a digest.
    :param repeats: Runs of each cell.
    :param exclude: Takes a cell of labels, and says whether to drop it.
    :param unit: A factor whose levels are a sample of a larger population, about which the claims then are.
    :param looks: 4 judges each claim after every quarter of the design, and buys no further once all are decided.
    """

    def __init__(
        self,
        *,
        repeats: int = 1,
        exclude: Callable[[dict[str, Any]], object] | None = None,
        unit: str | None = None,
        looks: int = 1,
        **factors: Iterable[Any],
    ) -> None:
        if type(repeats) is not int or repeats < 1:
            raise ForklabError(f"The design is empty: repeats must be a whole number from 1, not {repeats!r}.")
        if type(looks) is not int or looks not in (1, LOOKS):
            raise ForklabError(f"looks is 1 or {LOOKS}, not {looks!r:.80}. Give a factor another name.")
        if not factors and repeats == 1:
            raise ForklabError("The design is empty: give it a factor, as in Design(tone=['calm', 'pushy']).")
        levels = {name: levels_of(name, given) for name, given in factors.items()}
        if unit is not None and unit not in levels:
            raise unknown("factor", unit, levels)
        _check_size(math.prod(map(len, levels.values())) * repeats)
        cross = (dict(zip(levels, labels, strict=True)) for labels in itertools.product(*levels.values()))
        cells = [cell for cell in cross if not (exclude and exclude(dict(cell)))]
        if not cells:
            raise ForklabError("The design is empty: exclude dropped every cell.")
        self.unit, self.looks = unit, looks
        self._arms = [_Arm(levels, cells, repeats)]
        if looks > 1 and not self.can_look:
            raise ForklabError(f"looks={looks} needs a unit with {looks} levels or more, or else {looks} repeats.")

    @classmethod
    def from_record(cls, described: Mapping[str, Any]) -> Design:
        """The design that a study's records describe. Its levels are their labels.

        :param described: The `design` of its `plan.json` or `facts.json`.
        """
        levels = {name: {label: label for label in labels} for name, labels in described["factors"].items()}
        arms = itertools.groupby(described["cells"], key=lambda entry: entry["repeats"])
        design = cls.__new__(cls)
        design.unit, design.looks = described["unit"], described.get("looks", 1)
        design._arms = [_Arm(levels, [entry["cell"] for entry in entries], repeats) for repeats, entries in arms]
        design.row_digests = described.get("rows", {})
        return design

    def __add__(self, other: Design) -> Design:
        if not isinstance(other, Design):
            return NotImplemented
        if self.unit and other.unit and self.unit != other.unit:
            raise ForklabError(f"Joined designs must share their unit, not {self.unit!r} and {other.unit!r}.")
        if self.looks != other.looks:
            raise ForklabError(f"Joined designs must share their looks, not {self.looks} and {other.looks}.")
        _check_size(len(self) + len(other))
        taken = {run_id(cell, 0) for cell, _ in self.cells}
        for cell, _ in other.cells:
            if run_id(cell, 0) in taken:
                raise ForklabError(f"Both designs hold the cell {cell}. Raise its repeats in one of them instead.")
        return self._with(self._arms + other._arms, self.unit or other.unit)

    def __len__(self) -> int:
        return sum(len(arm.cells) * arm.repeats for arm in self._arms)

    def __iter__(self) -> Iterator[Slot]:
        return iter(self.slots)

    def __repr__(self) -> str:
        return f"<Design of {len(self)} runs over {', '.join(self.levels) or 'no factor'}>"

    def scaled(self, times: float) -> Design:
        """The same design with every arm's repeats multiplied by `times`, rounded up."""
        arms = [_Arm(arm.levels, arm.cells, max(1, math.ceil(arm.repeats * times - 1e-9))) for arm in self._arms]
        return self._with(arms, self.unit)

    @cached_property
    def levels(self) -> dict[str, list[Level]]:
        """Each factor's labels, with `None` where some cell lacks the factor."""
        names = dict.fromkeys(name for arm in self._arms for name in arm.levels)
        return {name: list(dict.fromkeys(cell.get(name) for arm in self._arms for cell in arm.cells)) for name in names}

    @cached_property
    def row_digests(self) -> dict[str, dict[str, str]]:
        """For each factor of rows, by label, what shows that a row was edited. A row that is not JSON has none."""
        digests: dict[str, dict[str, str]] = {}
        for name, levels in (pair for arm in self._arms for pair in arm.levels.items()):
            for label, level in levels.items():
                if isinstance(level, Row):
                    with suppress(TypeError, ValueError, RecursionError):
                        digests.setdefault(name, {})[str(label)] = row_digest(level.row)
        return digests

    @cached_property
    def cells(self) -> list[tuple[Cell, int]]:
        """Every cell with its repeats, in the order of declaration."""
        return [(self._widen(cell), arm.repeats) for arm in self._arms for cell in arm.cells]

    @cached_property
    def slots(self) -> list[Slot]:
        """Every planned run, in the order of declaration."""
        return [Slot(cell, repeat, run_id(cell, repeat)) for cell, repeats in self.cells for repeat in range(repeats)]

    @property
    def can_look(self) -> bool:
        """Whether it divides into quarters."""
        return (len(self.levels[self.unit]) if self.unit else min(arm.repeats for arm in self._arms)) >= LOOKS

    @cached_property
    def first_look(self) -> dict[str, int]:
        """For each run's id, the first look that counts it. A look adds random levels of the unit, or else repeats."""
        levels = [json.dumps(level) for level in self.levels[self.unit] if level is not None] if self.unit else []
        ranks = {level: rank for rank, level in enumerate(shuffled(levels, seed="looks"))}
        looks, slots = {}, iter(self.slots)
        for cell, repeats in self.cells:
            rank = ranks.get(json.dumps(cell[self.unit])) if self.unit else None
            for slot in itertools.islice(slots, repeats):
                place, size = (slot.repeat, repeats) if rank is None else (rank, len(ranks))
                looks[slot.id] = place * self.looks // size + 1
        return looks

    def with_looks(self, looks: int) -> Design:
        """The same runs with another number of `looks`."""
        design = self._with(self._arms, self.unit)
        design.looks = looks
        return design

    def interleaved(self) -> list[Slot]:
        """The order of running: repeat by repeat, cells shuffled by a fixed seed, every arm spread over the whole."""
        rng = random.Random(0)
        placed: list[tuple[float, Slot]] = []
        slots = iter(self.slots)
        for arm in self._arms:
            size = len(arm.cells) * arm.repeats
            shuffled = sorted(itertools.islice(slots, size), key=lambda slot: (slot.repeat, rng.random()))
            placed += [((rank + 0.5) / size, slot) for rank, slot in enumerate(shuffled)]
        return [slot for _, slot in sorted(placed, key=lambda pair: pair[0])]

    def balanced(self, count: int, among: Container[str] | None = None) -> list[Slot]:
        """`count` runs that use each factor's levels as evenly as so few can. `among` has the ids to choose from."""
        used: Counter[tuple[str, Level]] = Counter()
        left = [slot for slot in self.interleaved() if among is None or slot.id in among]
        if count >= len(left):
            return left
        reach = max(64, 2 * max(map(len, self.levels.values()), default=0))
        chosen = []
        for _ in range(count):
            slot = min(left[:reach], key=lambda slot: sum(used[pair] for pair in slot.cell.items()))
            left.remove(slot)
            used.update(slot.cell.items())
            chosen.append(slot)
        return chosen

    def objects(self, cell: Cell) -> dict[str, Any]:
        """The cell as a trial gets it: each label replaced by its object."""
        arm = self._arms[0] if len(self._arms) == 1 else self._arm_of[run_id(cell, 0)]
        found = {name: arm.levels[name][label] if name in arm.levels else None for name, label in cell.items()}
        # A trial may change its row, and the next run of that case must not see it.
        return {name: deepcopy(level.row) if isinstance(level, Row) else level for name, level in found.items()}

    @cached_property
    def _arm_of(self) -> dict[str, _Arm]:
        return {run_id(cell, 0): arm for arm in self._arms for cell in arm.cells}

    def _widen(self, cell: Cell) -> Cell:
        return {name: cell.get(name) for name in self.levels}

    def _with(self, arms: list[_Arm], unit: str | None) -> Design:
        design = copy(self)
        design.__dict__ = {"unit": unit, "looks": self.looks, "_arms": arms}
        return design


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ForklabError(f"The design has {runs:,} runs, and the limit is {MAX_RUNS:,}.")
