"""What the readers of a column share."""

import re
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

Cell = Any
"""Text, or from a spreadsheet also a number, date or time."""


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


def settle(fits: Mapping[Cell, Mapping[str, object]], option: str) -> str:
    """The one form that fits every cell, or any of several that all read the column alike.

    `fits` has each cell's value in each form that it fits. `option` is the keyword by which the user can choose one.
    """
    fitting: list[str] = []
    witness = None
    for cell, forms in fits.items():
        left = [form for form in fitting or forms if form in forms]
        if not left:
            reason = f"needs {option}={next(iter(forms))!r}, which does not fit {shown(witness)} in row {{}}"
            raise ColumnError(cell, f"{reason}. Write the whole column one way.", witness)
        if left != fitting:
            fitting, witness = left, cell
    for cell, forms in fits.items() if len(fitting) > 1 else ():
        if len({forms[form] for form in fitting}) > 1:
            ways = " or ".join(f"{forms[form]} ({option}={form!r})" for form in fitting)
            raise ColumnError(cell, f"may be {ways}, and nothing in the column settles it. Give {option}.")
    return fitting[0] if fitting else ""
