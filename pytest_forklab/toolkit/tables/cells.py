"""What the readers of a column share."""

import re
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from .faults import Fault

Cell = Any
"""Text, or from a spreadsheet also a number, date or time."""


class ColumnError(Exception):
    """Cells that cannot be read. `fault.problem` goes on from the first; "row {}" in it is the row of `other`."""

    def __init__(self, cells: list[Cell], fault: Fault, other: Cell = None) -> None:
        super().__init__(fault.problem)
        self.cells = cells
        self.fault = fault
        self.other = other


def as_text(cell: Cell) -> str:
    """A cell as its spreadsheet shows it, without the spaces around it."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else f"{cell:.15G}"
    return str(cell)


def folded(cell: Cell) -> str:
    """A header or label without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", as_text(cell)).casefold())


def shown(cell: Cell) -> str:
    text = as_text(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def settle(fits: Mapping[Cell, Mapping[str, object]], option: str) -> str:
    """The one form that fits every cell, or any of several that all read the column alike.

    `fits` has each cell's value in each form that it fits. `option` is the keyword by which the user can choose one.
    """
    fitting: list[str] = []
    witness = None
    for cell, forms in fits.items():
        left = [form for form in fitting or forms if form in forms]
        if not left:
            reason = f"is written as {next(iter(forms))!r}, which does not fit {shown(witness)} in row {{}}"
            raise ColumnError([cell], Fault("mixed", f"{reason}. Write the whole column one way."), witness)
        if left != fitting:
            fitting, witness = left, cell
    for cell, forms in fits.items() if len(fitting) > 1 else ():
        if len({forms[form] for form in fitting}) > 1:
            ways = " or ".join(str(forms[form]) for form in fitting)
            reason = f"may be {ways}, and nothing in the column settles it."
            raise ColumnError([cell], Fault("ambiguous", reason, option=option, choices=fitting))
    return fitting[0] if fitting else ""
