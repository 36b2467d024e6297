"""The rows under the header, as columns. A row that is not part of the table is an error, and is never left out."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from ...errors import ForklabError
from .cells import Cell, as_text, shown
from .fields import Field
from .header import Header

CHUNK = 200  # Rows handled at a time: few enough to stay in the processor's cache.

_TOTAL_WORD = r"(?:grand |sub-?)?(?:totals?|totalt|sum|summe|i ?alt|hovedtotal|gesamt|average|gennemsnit)"
_TOTAL = re.compile(rf"{_TOTAL_WORD} ?(?:[:(].*)?", re.IGNORECASE)
_SUBTOTAL = re.compile(rf"{_TOTAL_WORD}\b.{{0,40}}|.{{0,40}} {_TOTAL_WORD}:?", re.IGNORECASE)
_AMOUNT = re.compile(r"[^\d]{0,5}\d[\d.,'\s]*[^\d]{0,5}")


@dataclass(frozen=True, slots=True)
class Body:
    numbers: list[int]
    """Each row's number in the user's spreadsheet."""
    columns: dict[str, list[Cell]]
    distinct: dict[str, dict[Cell, Cell]]
    """Each column's cells without repeats. Equal cells share one object, and are converted once."""


def read_body(header: Header, fields: list[Field], skip: Collection[int]) -> Body:
    places = {name: place for name, (place,) in header.places.items()}
    body = Body([], {name: [] for name in places}, {name: {} for name in places})
    optional = {places[field.name] for field in fields if field.name in places and field.optional}
    _check_above(header, skip)
    rows = _rows(header, optional, skip, body.numbers)
    last: list[Cell] = []
    while chunk := list(islice(rows, CHUNK)):
        last = chunk[-1]
        for name, place in places.items():
            cells = [row[place] for row in chunk]
            body.columns[name] += map(body.distinct[name].setdefault, cells, cells)
    if len(body.numbers) > 2:
        _check_last(body, last)
    return body


def _rows(header: Header, optional: set[int], skip: Collection[int], numbers: list[int]) -> Iterator[list[Cell]]:
    """The rows that hold data, each as wide as the header. Their numbers are appended to `numbers`."""
    width = len(header.cells)
    named = [place for place, cell in enumerate(header.cells) if as_text(cell)]
    shortest = 1 + max((place for place in named if place not in optional), default=0)
    first, title = named[0], as_text(header.cells[named[0]])
    number = header.number
    try:
        for number, row in enumerate(islice(header.grid.rows(), header.number, None), header.number + 1):
            if number in skip:
                continue
            if len(row) != width or "" in row or as_text(row[first]) in ("", title):
                filled = _filled(row)
                if not filled or (width > 1 and row == header.cells):
                    continue
                if len(filled) <= len(named) / 2 and _SUBTOTAL.fullmatch(filled[0]) and _amounts(filled[1:]):
                    raise _stray(number, row, "a total")
                if len(row) < shortest or any(map(as_text, row[width:])):
                    raise _ragged(number, row, width)
                row += [""] * (width - len(row))
            numbers.append(number)
            yield row
    except csv.Error as error:
        raise ForklabError(
            f'Row {number + 1} cannot be split into cells ({error}). Look for a " that is not closed or not doubled.'
        ) from None


def _filled(row: list[Cell]) -> list[str]:
    return [text for text in map(as_text, row) if text]


def _amounts(texts: list[str]) -> bool:
    return bool(texts) and all(map(_AMOUNT.fullmatch, texts))


def _check_above(header: Header, skip: Collection[int]) -> None:
    for number, row in enumerate(header.above, 1):
        filled = _filled(row)
        wide = len(filled) >= max(2, len(_filled(header.cells)) - 1)
        if number not in skip and wide and any(re.fullmatch(r"-?[\d.,]+", text) for text in filled):
            raise _stray(number, row, f"data above the header in row {header.number}")


def _check_last(body: Body, row: list[Cell]) -> None:
    """A footer or a total may fit the row model, and would then pass as data."""
    filled = _filled(row)
    if _TOTAL.fullmatch(filled[0]) and _amounts(filled[1:]):
        raise _stray(body.numbers[-1], row, "a total")
    # Columns that are filled in every row but the last few.
    open_ended = (cells for cells in body.columns.values() if cells[-1] == "")
    ends = [end for cells in open_ended if (end := cells.index("")) > 1 and set(cells[end:]) == {""}]
    if ends and len(filled) == 1 and len(row) > 2 and " " in filled[0]:
        raise _stray(body.numbers[-1], row, "a footer", body.numbers[max(ends) :])
    if len(body.numbers) - 1 in ends and not as_text(row[0]) and _amounts(filled):
        raise _stray(body.numbers[-1], row, "a total")


def _stray(number: int, row: list[Cell], what: str, together: list[int] | None = None) -> ForklabError:
    skip = together if together and len(together) < 10 else [number]
    return ForklabError(
        f"Row {number} ({shown(_filled(row)[0])}) looks like {what}. Delete it, or leave it out with skip_rows={skip}."
    )


def _ragged(number: int, row: list[Cell], width: int) -> ForklabError:
    if len(row) == 1:
        return _stray(number, row, f"a note, as it has one cell and the header has {width}")
    fix = "Put quotes around a cell that holds the separator." if len(row) > width else "Is the row cut short?"
    return ForklabError(f"Row {number} has {len(row)} cells, and the header has {width}. {fix}")
