"""Finding a total by its figures, whatever its label."""

from collections.abc import Collection, Iterable, Sequence
from itertools import product

from .cells import Cell
from .numbers import value_of

ROUNDING = 0.011
# Small or round numbers add up by chance, and so does one row among many.
SMALLEST_TOTAL, FEWEST_DIGITS, FEWEST_ROWS, SMALLEST_SHARE = 10, 3, 3, 0.75


def sums(columns: Iterable[Sequence[Cell]], suspects: Collection[int], *, stand_out: bool) -> set[int]:
    """The `suspects`, by index, whose figure in some column is the sum of the rows above or below it.

    `stand_out` says that they lack text which the other rows have. Otherwise a figure needs more to count as a sum.
    """
    added: dict[int, int] = {}
    for column, index, mark in product(columns, suspects, ".,"):
        total = value_of(column[index], mark)
        digits = len(f"{abs(total):.2f}".replace(".", "").strip("0"))
        if abs(total) >= SMALLEST_TOTAL and (stand_out or digits >= FEWEST_DIGITS):
            for rows in (range(index - 1, -1, -1), range(index + 1, len(column))):
                if count := _rows_adding_up(column, rows, suspects, total, mark):
                    added[index] = max(count, added.get(index, 0))
    enough = max(added.values(), default=0) >= (2 if stand_out else FEWEST_ROWS)
    return set(added) if enough and len(added) >= SMALLEST_SHARE * len(suspects) else set()


def _rows_adding_up(column: Sequence[Cell], rows: range, suspects: Collection[int], total: float, mark: str) -> int:
    """How many figures make `total`, or 0. A group ends at the next suspect, but a grand total covers all groups."""
    running, size, count = 0.0, 0.0, 0
    may_be_grand = len(rows) == len(column) - 1
    for index in rows:
        if index in suspects:
            if not may_be_grand or abs(running - total) <= ROUNDING:
                break
        elif value := value_of(column[index], mark):
            running, size, count = running + value, size + abs(value), count + 1
            if size > 10 * abs(total):
                return 0
    return count if abs(running - total) <= ROUNDING else 0
