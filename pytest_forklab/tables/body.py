"""The rows under the header, as columns. A row that is not part of the table is an error, and is never left out."""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from ..errors import ForklabError
from .cells import Cell, as_text, shown
from .fields import Field
from .header import Header

MAX_ROWS = 2_000_000
CHUNK = 2_000

_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:totals?|totalt|sum|summe|i alt|ialt|hovedtotal|gesamt)\b.{0,30}", re.IGNORECASE
)
_AMOUNT = re.compile(r"[-+]?[\d.,]+")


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
    width = len(header.cells)
    named = [place for place, cell in enumerate(header.cells) if as_text(cell)]
    spare = {places[field.name] for field in fields if field.name in places and (field.optional or field.kind is str)}
    shortest = 1 + max((place for place in named if place not in spare), default=0)
    first, title = named[0], header.cells[named[0]]
    _check_above(header, len(named), skip)
    rows = islice(header.grid.rows(), header.number, None)
    number, last = header.number, None
    chunk: list[list[Cell]] = []

    def store() -> None:
        if len(body.numbers) > MAX_ROWS:
            raise ForklabError(f"The table is over the limit of {MAX_ROWS:,} rows.")
        for name, place in places.items():
            cells = [row[place] for row in chunk]
            body.columns[name] += map(body.distinct[name].setdefault, cells, cells)
        chunk.clear()

    try:
        for number, row in enumerate(rows, header.number + 1):
            if number in skip:
                continue
            if len(row) != width or "" in row or row[first] == title or row[first] == "\t":
                filled = [text for text in map(as_text, row) if text]
                if not filled or row == header.cells:
                    continue
                if len(filled) < len(named) - 1 and _TOTAL.fullmatch(filled[0]) and all(map(_is_amount, filled[1:])):
                    raise _stray(number, row, "a total")
                if len(row) < shortest or any(map(as_text, row[width:])):
                    raise _ragged(number, row, width)
                row += [""] * (width - len(row))
            body.numbers.append(number)
            chunk.append(last := row)
            if len(chunk) == CHUNK:
                store()
    except csv.Error as error:
        raise ForklabError(
            f'Row {number + 1} cannot be split into cells ({error}). Look for a " that is not closed or not doubled.'
        ) from None
    store()
    if last is not None:
        _check_last(body, last, len(named))
    return body


def _is_amount(text: str) -> bool:
    return any(map(str.isdigit, text))


def _check_above(header: Header, width: int, skip: Collection[int]) -> None:
    for number, row in enumerate(header.above, 1):
        filled = [text for text in map(as_text, row) if text]
        if number not in skip and len(filled) >= max(2, width - 1) and any(map(_AMOUNT.fullmatch, filled)):
            raise _stray(number, row, f"data above the header in row {header.number}")


def _check_last(body: Body, row: list[Cell], width: int) -> None:
    """A footer or a total may fit the row model, and would then pass as data."""
    filled = [text for text in map(as_text, row) if text]
    if len(body.numbers) < 2:
        return
    if len(filled) == 1 and width > 2 and " " in filled[0]:
        raise _stray(body.numbers[-1], row, "a footer")
    if _TOTAL.fullmatch(filled[0]) and len(filled) > 1 and all(map(_is_amount, filled[1:])):
        raise _stray(body.numbers[-1], row, "a total")


def _stray(number: int, row: list[Cell], what: str) -> ForklabError:
    start = shown(next(filter(as_text, row)))
    return ForklabError(
        f"Row {number} ({start}) looks like {what}. Delete it, or leave it out with skip_rows=[{number}]."
    )


def _ragged(number: int, row: list[Cell], width: int) -> ForklabError:
    if len(row) == 1:
        return _stray(number, row, f"a note, as it has one cell and the header has {width}")
    fix = "Put quotes around a cell that holds the separator." if len(row) > width else "Is the row cut short?"
    return ForklabError(f"Row {number} has {len(row)} cells, and the header has {width}. {fix}")
