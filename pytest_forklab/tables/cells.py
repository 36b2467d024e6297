"""What the readers of a column share."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar
from unicodedata import normalize

Cell = Any
"""Text, or from a spreadsheet also a number, date or time."""

T = TypeVar("T")


class ColumnError(Exception):
    """A column that cannot be read. The first `{}` in `reason` stands for the row of `other`."""

    def __init__(self, cell: Cell, reason: str, other: Cell = None) -> None:
        super().__init__(reason)
        self.cell = cell
        self.reason = reason
        self.other = other


def as_text(cell: Cell) -> str:
    """A cell as its spreadsheet shows it, without the spaces around it."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return str(cell)


def folded(cell: Cell) -> str:
    """A header or label without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", as_text(cell)).casefold())


def shown(cell: Cell) -> str:
    text = as_text(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def settle(cells: Iterable[Cell], forms: Callable[[Cell], Mapping[str, T]], option: str) -> dict[Cell, T]:
    """Read every cell in the one form that fits them all.

    `forms` gives a cell's value in each form that it fits. `option` is the keyword by which the user can choose one.
    """
    read: dict[Cell, Mapping[str, T]] = {}
    fitting: list[str] = []
    witness = None
    for cell in cells:
        fits = read[cell] = forms(cell)
        left = [form for form in fitting or fits if form in fits]
        if not left:
            reason = f"fits only {option}={next(iter(fits))!r}, but {shown(witness)} in row {{}} does not"
            raise ColumnError(cell, f"{reason}. Write the whole column one way.", witness)
        if left != fitting:
            fitting, witness = left, cell
    if len(fitting) > 1:
        for cell, fits in read.items():
            if len({fits[form] for form in fitting}) > 1:
                ways = " or ".join(f"{fits[form]} ({option}={form!r})" for form in fitting)
                raise ColumnError(cell, f"may be {ways}, and nothing in the column settles it. Give {option}.")
    return {cell: fits[fitting[0]] for cell, fits in read.items()}
