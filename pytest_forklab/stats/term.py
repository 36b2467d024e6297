"""One statistic of one measure over one selection, with its values checked."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from ..errors import ForklabError
from .selection import Selection

Statistic = Literal["rate", "mean", "median"]

# Sums of squares of anything smaller stay finite.
LARGEST = 1e100


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """`values` has one entry for each of the selection's candidates, None where the run is missing."""

    selection: Selection
    statistic: Statistic
    measure: str
    missing: float | None
    bounds: tuple[float, float] | None
    values: list[float | None]
    sign: int = 1

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that a run can score."""
        return (0.0, 1.0) if self.statistic == "rate" else self.bounds or (-math.inf, math.inf)

    def spec(self) -> dict[str, Any]:
        return {
            "sign": self.sign,
            "statistic": self.statistic,
            "measure": self.measure,
            **self.selection.spec(),
            "missing": self.missing,
            "bounds": self.bounds and list(self.bounds),
        }

    def __str__(self) -> str:
        bounds = f", bounds=({exact(self.bounds[0])}, {exact(self.bounds[1])})" if self.bounds else ""
        missing = "" if self.missing is None else f", missing={exact(self.missing)}"
        return f"{self.selection}.{self.statistic}({self.measure!r}{bounds}{missing})"


def read_term(selection: Selection, statistic: Statistic, measure: str, missing: Any, bounds: Any = None) -> Term:
    if bounds is not None:
        pair = isinstance(bounds, tuple | list) and len(bounds) == 2 and all(map(is_number, bounds))
        if not pair or bounds[0] >= bounds[1]:
            raise ForklabError(
                f"bounds are the least and the most that a run can score, as in (1, 10), not {bounds!r}."
            )
        bounds = (float(bounds[0]), float(bounds[1]))
    if missing is not None and (fault := _fault(statistic, missing, bounds)):
        raise ForklabError(f"{statistic}({measure!r}) has missing={missing!r}, {fault}")
    values = selection.values(measure, missing)
    for row, value in zip(selection.candidates, values, strict=True):
        if value is not None and (fault := _fault(statistic, value, bounds)):
            raise ForklabError(f"{statistic}({measure!r}): the run {row.slot} measured {value!r:.80}, {fault}")
    if missing is not None:
        missing = bool(missing) if statistic == "rate" else float(missing)
    return Term(selection, statistic, measure, missing, bounds, [None if v is None else float(v) for v in values])


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= LARGEST


def exact(number: float) -> str:
    """A number in a claim: every digit, and the same for 1 and 1.0."""
    return repr(number) if isinstance(number, bool) else repr(number + 0.0).removesuffix(".0")


def _fault(statistic: Statistic, value: Any, bounds: tuple[float, float] | None) -> str | None:
    if statistic == "rate":
        return None if isinstance(value, bool) else "which is not True or False. Measure a bool, or use mean()."
    if not is_number(value):
        return f"which is not a number between {-LARGEST} and {LARGEST}."
    if bounds and not bounds[0] <= value <= bounds[1]:
        return f"which is outside bounds=({exact(bounds[0])}, {exact(bounds[1])})."
    return None
