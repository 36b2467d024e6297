"""The open choices in an analysis, and what every combination of them says against a line."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, SupportsFloat

from ..design.levels import Level, labelled
from ..errors import ForklabError

MAX_READINGS = 100_000


@dataclass(frozen=True, slots=True)
class Reading:
    """One option for each fork, the effect that it gives, and whether that is at or above the line."""

    choice: dict[str, Any]
    effect: float
    clears: bool


class Forks:
    """The open choices in an analysis, one for each keyword.

    :param choices: Each fork's options: a list of JSON scalars, or a mapping from label to any object.
    :param exclude: Takes a combination of labels, and says whether to drop it.
    """

    def __init__(
        self,
        *,
        exclude: Callable[[dict[str, Any]], object] | None = None,
        **choices: Iterable[Level] | Mapping[Any, Any],
    ) -> None:
        if not choices:
            raise ForklabError("Forks needs a fork, as in Forks(outliers=['keep', 'drop']).")
        if exclude is not None and not callable(exclude):
            raise ForklabError("exclude must be a function of a combination. A fork needs another name.")
        self._objects = {name: _options(name, given) for name, given in choices.items()}
        self.choices: dict[str, list[Any]] = {name: list(options) for name, options in self._objects.items()}
        size = math.prod(map(len, self.choices.values()))
        if size > MAX_READINGS:
            raise ForklabError(f"The forks have {size:,} combinations, and the limit is {MAX_READINGS:,}.")
        cross = (dict(zip(self.choices, labels, strict=True)) for labels in itertools.product(*self.choices.values()))
        self._combinations = [choice for choice in cross if not (exclude and exclude(dict(choice)))]
        if not self._combinations:
            raise ForklabError("There is nothing to read: exclude dropped every combination of the forks.")

    def __len__(self) -> int:
        return len(self._combinations)

    def __repr__(self) -> str:
        return f"Forks({', '.join(f'{name}={options!r}' for name, options in self.choices.items())})"

    def combinations(self) -> list[dict[str, Any]]:
        """Every combination of labels that is not excluded. The last fork varies fastest."""
        return [dict(choice) for choice in self._combinations]

    def readings(self, estimate: Callable[..., SupportsFloat], threshold: SupportsFloat) -> Readings:
        """Call `estimate(**choice)` for each combination, and compare its unrounded effect with `threshold`."""
        line = _finite(threshold, "The threshold", "")
        found = []
        for choice in self.combinations():
            try:
                result = estimate(**{name: self._objects[name][label] for name, label in choice.items()})
            except Exception as error:
                error.add_note(f"In the reading {_spelt(choice)}.")
                raise
            fix = " Look for an empty group or a missing return, or drop the combination with exclude=."
            effect = _finite(result, f"The effect of {_spelt(choice)}", fix)
            found.append(Reading(choice, effect, effect >= line))
        return Readings(self.choices, line, tuple(found))


@dataclass(frozen=True, repr=False)
class Readings:
    """Every reading of some forks, in the order of their combinations."""

    forks: dict[str, list[Any]]
    threshold: float
    _readings: tuple[Reading, ...]

    def __iter__(self) -> Iterator[Reading]:
        return iter(self._readings)

    def __len__(self) -> int:
        return len(self._readings)

    def __getitem__(self, index: int) -> Reading:
        return self._readings[index]

    @property
    def split(self) -> bool:
        """Whether some readings clear the line and some do not."""
        return len({reading.clears for reading in self}) == 2

    @cached_property
    def flips(self) -> dict[str, int]:
        """For each fork, the pairs of readings that differ in it alone and lie on opposite sides of the line."""
        flips = {}
        for fork in self.forks:
            rest = [name for name in self.forks if name != fork]
            sides = Counter((tuple(reading.choice[name] for name in rest), reading.clears) for reading in self)
            flips[fork] = sum(count * sides[others, False] for (others, clears), count in sides.items() if clears)
        return flips

    @property
    def deciding(self) -> str | None:
        """The fork with the most flips, or the first declared of those `tied`. None if no fork flips anything."""
        return max(self.flips, key=self.flips.__getitem__) if any(self.flips.values()) else None

    @property
    def tied(self) -> list[str]:
        """The forks that share the most flips, when there are several."""
        most = max(self.flips.values())
        leaders = [fork for fork, count in self.flips.items() if count == most]
        return leaders if most and len(leaders) > 1 else []

    @property
    def summary(self) -> str:
        """How many readings clear the line and which fork decides, in two sentences."""
        clearing = sum(reading.clears for reading in self)
        count = f"{clearing} of {len(self)} readings clear the line of {self.threshold:.12g}."
        if not self.split:
            return f"{count} No fork changes the answer."
        if self.deciding is None:
            return f"{count} No single fork changes the answer: it takes several at once."
        if self.tied:
            return f"{count} Tied as the deciding fork: {', '.join(self.tied)}."
        return f"{count} The deciding fork is {self.deciding}."

    def to_json(self) -> dict[str, Any]:
        """`threshold`, `forks`, `readings` (`choice`, `effect`, `clears`), `split`, `deciding`, `tied`, `flips`."""
        return {
            "threshold": self.threshold,
            "forks": {name: list(options) for name, options in self.forks.items()},
            "readings": [{"choice": dict(one.choice), "effect": one.effect, "clears": one.clears} for one in self],
            "split": self.split,
            "deciding": self.deciding,
            "tied": self.tied,
            "flips": dict(self.flips),
        }

    def __repr__(self) -> str:
        lines = [f"  {_spelt(one.choice)}: {one.effect:+.6g} {'clears' if one.clears else 'below'}" for one in self]
        return "\n".join([self.summary, *lines])


def _spelt(choice: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={label}" for name, label in choice.items())


def _finite(value: object, what: str, fix: str) -> float:
    try:
        number = float(value) if isinstance(value, SupportsFloat) and not isinstance(value, bool | str) else math.nan
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ForklabError(f"{what} is {value!r:.60}, not a finite number.{fix}")
    return number + 0.0  # Adding zero turns -0.0 into 0.0.


def _options(name: str, given: Iterable[Level] | Mapping[Any, Any]) -> dict[Any, Any]:
    options = labelled("fork", "option", name, given, MAX_READINGS)
    if not options:
        raise ForklabError(f"The fork {name!r} has no options.")
    return options
