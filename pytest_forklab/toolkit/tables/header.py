"""Finds the header, and which of its columns holds each field."""

import csv
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from ...errors import ForklabError
from .cells import Cell, as_text, folded, shown
from .fields import Field
from .files import Grid

REACH = 100
MAX_COLUMNS = 16_384


@dataclass(frozen=True, slots=True)
class Header:
    grid: Grid
    above: list[list[Cell]]
    cells: list[Cell]
    places: dict[str, list[int]]
    """The columns that fit each field that has any."""

    @property
    def number(self) -> int:
        return len(self.above) + 1


def find_header(grids: list[Grid], fields: list[Field], columns: Mapping[str, str]) -> Header:
    """The row that names the most fields. Each field that it names has exactly one column."""
    names = {
        field.name: [columns[field.name]] if field.name in columns else [*field.aliases, field.name] for field in fields
    }
    needed = [field.name for field in fields if field.required or field.name in columns]
    best = [max(rows, key=_fit) for grid in grids if (rows := list(_candidates(grid, names, columns)))]
    if not best:
        raise ForklabError(f"The file is empty, or has no header in its first {REACH} rows.")
    header = max(best, key=lambda header: (_fit(header), len(header.cells)))
    missing = [name for name in needed if name not in header.places]
    if missing or not header.places:
        raise _missing(header, {name: names[name][0] for name in missing or names})
    sheets = [one.grid.sheet for one in best if one.grid.sheet and one.places and set(needed) <= set(one.places)]
    if len(sheets) > 1:
        raise ForklabError(f"The sheets {', '.join(map(repr, sheets))} all hold such a table. Choose one with sheet=.")
    for name, places in header.places.items():
        if len(places) > 1:
            twins = " and ".join(shown(header.cells[place]) for place in places[:2])
            raise ForklabError(
                f"Row {header.number} has two columns for {name}: {twins}. Rename one, or pick one in columns."
            )
    for name in (name for name in names if name not in header.places):
        if near := _nearest(header, name, cutoff=0.8):
            message = f"No column is named {name!r}, so it keeps its default. If {near!r} is it, map it in columns."
            warnings.warn(message, stacklevel=3)
    return header


def _fit(header: Header) -> tuple[int, int]:
    return len(header.places), 0 if header.places else sum(map(bool, header.cells))


def _candidates(grid: Grid, names: Mapping[str, list[str]], mapped: Collection[str]) -> Iterator[Header]:
    top: list[list[Cell]] = []
    with suppress(csv.Error):  # The wrong separator trips over quotes. The right one's faults are met again later.
        top.extend(islice(grid.rows(), REACH))
    for index, cells in enumerate(top):
        if len(cells) > MAX_COLUMNS:
            raise ForklabError(f"Row {index + 1} has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}.")
        if any(map(as_text, cells)):
            places = _places(cells, names, mapped)
            yield Header(grid, top[:index], cells, places)
            if len(places) == len(names):
                return


def _places(cells: list[Cell], names: Mapping[str, list[str]], mapped: Collection[str]) -> dict[str, list[int]]:
    keys = [folded(cell) for cell in cells]
    places = {}
    for field, spellings in names.items():
        for spelling in spellings:
            key = folded(spelling)
            alike = [place for place, other in enumerate(keys) if other == key]
            exact = [place for place in alike if as_text(cells[place]) == spelling]
            # An exact header wins only if the user spelt it out, or "amount" would hide "Amount" in silence.
            if found := exact if (exact and (field in mapped or spelling != field)) or not key else alike:
                places[field] = found
                break
    return places


def _nearest(header: Header, wanted: str, cutoff: float) -> str | None:
    """The header most like `wanted` among those that no field has taken."""
    taken = {place for places in header.places.values() for place in places}
    free = {folded(cell): as_text(cell) for place, cell in enumerate(header.cells) if place not in taken}
    return next((free[key] for key in get_close_matches(folded(wanted), free, n=1, cutoff=cutoff)), None)


def _missing(header: Header, missing: Mapping[str, str]) -> ForklabError:
    field, wanted = next(iter(missing.items()))
    has = [shown(cell) for cell in header.cells if as_text(cell)]
    sheet = f" of the sheet {header.grid.sheet!r}" if header.grid.sheet else ""
    return ForklabError(
        f"There is no column for {', '.join(map(repr, missing.values()))}. The likeliest header, row {header.number}"
        f"{sheet}, has {', '.join(has[:30])}{', ...' if len(has) > 30 else ''}. "
        f"Map each field to its header in columns, as in '{field}={_nearest(header, wanted, 0.6) or 'Your header'}'."
    )
