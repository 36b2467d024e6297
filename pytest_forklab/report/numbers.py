"""Numbers as people read them."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext

MAX_DECIMALS = 12


def fixed(number: float, decimals: int) -> str:
    """`number` rounded to `decimals` with halves going up, as people round, and without the zeros that would end it."""
    with localcontext(rounding=ROUND_HALF_UP):
        text = f"{Decimal(f'{number:.15g}'):z,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def decimals_apart(numbers: Iterable[tuple[float, float]], least: int = 0) -> int:
    """The fewest decimals, from `least` on, at which the two of each pair look different, if they are."""
    different = [pair for pair in numbers if not math.isclose(*pair, rel_tol=1e-12, abs_tol=10**-MAX_DECIMALS)]
    enough = (n for n in range(least, MAX_DECIMALS) if all(fixed(a, n) != fixed(b, n) for a, b in different))
    return next(enough, MAX_DECIMALS)


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimals that give a number of this size so many digits."""
    return min(MAX_DECIMALS, max(0, digits - 1 - math.floor(math.log10(abs(size))))) if size else 0


def percent(share: float, least: int = 0) -> str:
    """A share, which reads as 0% or 100% only if it is."""
    return f"{fixed(100 * share, decimals_apart([(100 * share, 0), (100 * share, 100)], least))}%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], conjunction: str = "and", most: int = 6) -> str:
    """`a, b and c`, with any past the first `most` counted."""
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def as_text(value: object) -> str:
    """A level, a measure or a table's cell, as the page's `text` shows it."""
    if value is None or isinstance(value, bool):
        return {None: "-", True: "yes", False: "no"}[value]
    if isinstance(value, float) and len(repr(value)) > 10:
        return f"{value:.6g}" if abs(value) < 1e4 else f"{value:.2f}"
    return str(value)
