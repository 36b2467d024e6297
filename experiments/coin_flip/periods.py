"""The two periods that are compared: before the pilot, and during it."""

import re
from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

from pytest_forklab import ForklabError


class Period(NamedTuple):
    first: date
    last: date

    def __str__(self) -> str:
        return f"{self.first}..{self.last}"


def quarter_of(day: date) -> Period:
    first = date(day.year, (day.month - 1) // 3 * 3 + 1, 1)
    return Period(first, (first + timedelta(92)).replace(day=1) - timedelta(1))


def parse(text: str) -> Period:
    try:
        if quarter := re.fullmatch(r"(\d{4})-?[Qq]([1-4])", text):
            return quarter_of(date(int(quarter[1]), 3 * int(quarter[2]), 1))
        first, last = map(date.fromisoformat, text.split(".."))
    except (ValueError, OverflowError):
        raise ForklabError(f"{text!r} is no period. Write it as 2026Q1 or as 2026-01-01..2026-03-31.") from None
    if last < first:
        raise ForklabError(f"The period {text!r} ends before it starts.")
    return Period(first, last)


def settle(before: str | None, during: str | None, closings: Collection[date]) -> tuple[Period, Period]:
    """The periods as given. Without them, the deals must have closed in exactly two calendar quarters."""
    if before and during:
        earlier, later = parse(before), parse(during)
        if earlier.last >= later.first:
            raise ForklabError(f"--before ({earlier}) must end before --during ({later}) starts.")
        return earlier, later
    if before or during:
        raise ForklabError("Give both --before and --during, or neither.")
    quarters = sorted(set(map(quarter_of, closings)))
    if not quarters:
        raise ForklabError("No deal is left to compare.")
    if len(quarters) != 2:
        raise ForklabError(
            f"The deals closed from {min(closings)} to {max(closings)}, which is not two calendar quarters. "
            "Say which periods to compare, as in --before=2026Q1 --during=2026-04-01..2026-06-30."
        )
    return quarters[0], quarters[1]
