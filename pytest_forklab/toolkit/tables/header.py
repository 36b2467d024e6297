"""Finds the header, and which of its columns holds each field."""

import csv
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from .cells import Cell, as_text, folded, shown
from .faults import Fault, TableError, unusable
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

    def is_padded(self) -> bool:
        """Whether the file has spaces after its separators. If not, a cell's leading spaces are its own."""
        raw = _top(self.grid, skip_spaces=False)[len(self.above) :]
        cells = [cell for cell in raw[0][1:] if as_text(cell)] if raw else []
        spaced = bool(cells) and all(isinstance(cell, str) and cell.startswith(" ") for cell in cells)
        return spaced or not raw or bool(self.grid.spaced_quotes())


def spellings(fields: list[Field], columns: Mapping[str, str]) -> dict[str, list[str]]:
    """The headers that each field answers to, best first."""
    return {
        field.name: [columns[field.name]] if field.name in columns else [*field.aliases, field.name] for field in fields
    }


def find_header(grids: list[Grid], fields: list[Field], columns: Mapping[str, str]) -> Header:
    """The row that names the most fields."""
    names = spellings(fields, columns)
    best = [max(rows, key=_fit) for grid in grids if (rows := list(_candidates(grid, names, columns)))]
    if not best:
        raise _empty()
    needed = {field.name for field in fields if field.required or field.name in columns}
    _check_one_sheet([one for one in best if one.places and needed <= set(one.places)])
    return max(best, key=lambda header: (_fit(header), len(header.cells)))


def first_header(grids: list[Grid], skip: Collection[int]) -> Header:
    """For a table without a row model: the first row that names the columns below it. Each of them is a field."""
    found = [fitted for grid in grids if (fitted := _first_full_row(grid, skip))]
    if not found:
        raise _empty()
    # A sheet of one column beside a table is a note.
    _check_one_sheet([header for _, header in found if len(header.places) > 1] or [header for _, header in found])
    header = max(reversed(found), key=lambda fitted: fitted[0])[1]
    titles = [(number, row) for number, row in enumerate(header.above, 1) if number not in skip and _filled(row)]
    # Without fields to look for, only its shape tells a title from a header that fits its rows badly.
    for number, row in titles:
        touches = number == len(header.above) and len(row) != len(header.cells)
        if as_text(row[0]).startswith("# "):
            continue
        if touches or (len(_filled(row)) > 1 and len(_filled(row)) >= len(header.places) - 1):
            problem = (
                f"Row {number} ({shown(row[_filled(row)[0]])}) has {len(_filled(row))} of the "
                f"{len(_filled(header.cells))} columns of row {header.number}. If it is the header, name every column "
                "and put quotes around a cell that holds the separator."
            )
            numbers, advice = [number for number, _ in titles], "If it is a title, give {}."
            raise TableError([Fault("stray", problem, [number], option="skip_rows", choices=[numbers], advice=advice)])
    return header


def column_faults(
    cells: list[Cell], places: Mapping[str, list[int]], fields: list[Field], columns: Mapping[str, str], where: str
) -> Iterator[Fault]:
    """Fields that lack a column or have two. `where` names the header for the user."""
    names = spellings(fields, columns)
    lacking = [field for field in fields if field.name not in places]
    missing = [field.name for field in lacking if field.required or field.name in columns or not places]
    if missing:
        has = [shown(cell) for cell in cells if as_text(cell)]
        wanted = ", ".join(repr(columns.get(name, name)) for name in missing)
        problem = f"There is no column for {wanted}. {where} has {', '.join(has[:30])}{', ...' if has[30:] else '.'}"
        guess = {name: _nearest(cells, places, columns.get(name, name), 0.6) or "Your header" for name in missing}
        advice = "Map each field to its header, as in {}."
        yield Fault("no_column", problem, cells=missing, option="columns", choices=[guess], advice=advice)
    for field in fields:
        if len(twins := [as_text(cells[place]) for place in places.get(field.name, ())]) > 1:
            problem = f"{where} has two columns for {field.name}: {' and '.join(map(shown, twins[:2]))}. Rename one."
            picks = [{field.name: twin} for twin in twins if twins.count(twin) == 1]
            yield Fault("two_columns", problem, (), field.name, twins, "columns", picks, "Or pick one with {}.")
    for name in (field.name for field in lacking if field.name not in missing):
        if near := _nearest(cells, places, names[name][-1], cutoff=0.8):
            message = f"No column is named {name!r}, so it keeps its default. If {near!r} is it, map it in columns."
            warnings.warn(message, stacklevel=4)


def places_of(cells: list[Cell], names: Mapping[str, list[str]], mapped: Collection[str]) -> dict[str, list[int]]:
    """The columns that fit each field's first spelling that any column fits."""
    keys = [folded(cell) for cell in cells]
    places = {}
    for field, spelt in names.items():
        for spelling in spelt:
            key = folded(spelling)
            alike = [place for place, other in enumerate(keys) if other == key]
            exact = [place for place in alike if as_text(cells[place]) == spelling]
            # An exact header wins only if the user spelt it out, or "amount" would hide "Amount" in silence.
            if found := exact if (exact and (field in mapped or spelling != field)) or not key else alike:
                places[field] = found
                break
    return places


def _empty() -> TableError:
    return unusable(f"The file is empty, or has no header in its first {REACH} rows.")


def _check_one_sheet(headers: list[Header]) -> None:
    sheets = [header.grid.sheet for header in headers if header.grid.sheet]
    if len(sheets) > 1:
        raise unusable(f"The sheets {', '.join(map(repr, sheets))} all hold such a table.", "sheet", *sheets)


def _top(grid: Grid, *, skip_spaces: bool = True) -> list[list[Cell]]:
    top: list[list[Cell]] = []
    with suppress(csv.Error):  # The wrong separator trips over quotes. The right one's faults are met again later.
        top.extend(islice(grid.rows(skip_spaces), REACH))
    for number, cells in enumerate(top, 1):
        if len(cells) > MAX_COLUMNS and not any(map(_filled, top[: number - 1])):
            raise unusable(f"Row {number} has {len(cells):,} columns, and the limit is {MAX_COLUMNS:,}.")
    return [cells[: MAX_COLUMNS + 1] for cells in top]


def _filled(row: list[Cell]) -> list[int]:
    return [place for place, cell in enumerate(row) if as_text(cell)]


def _fit(header: Header) -> tuple[int, int]:
    return len(header.places), 0 if header.places else sum(map(bool, header.cells))


def _candidates(grid: Grid, names: Mapping[str, list[str]], mapped: Collection[str]) -> Iterator[Header]:
    top = _top(grid)
    for index, cells in enumerate(top):
        if any(map(as_text, cells)):
            places = places_of(cells, names, mapped)
            yield Header(grid, top[:index], cells, places)
            if len(places) == len(names):
                return


def _first_full_row(grid: Grid, skip: Collection[int]) -> tuple[tuple[bool, int, int], Header] | None:
    """The first row that fills the columns that most rows fill, and how well the grid fits it."""
    top = _top(grid)
    rows = {index: filled for index, row in enumerate(top) if index + 1 not in skip and (filled := _filled(row))}
    if not rows:
        return None
    counts = Counter(place for filled in rows.values() for place in filled)
    # The first column may lack a name, as the index that pandas writes does.
    usual = {place for place, count in counts.items() if place and 2 * count > len(rows)}
    wide = 2 * sum(len(top[index]) > 1 for index in rows) > len(rows)
    least = min(1 + wide, max(map(len, rows.values())))
    full = (index for index, filled in rows.items() if usual <= set(filled) and len(filled) >= least)
    index = next(full, min(rows))
    cells, places = top[index], dict[str, list[int]]()
    for place in rows[index]:
        places.setdefault(as_text(cells[place]), []).append(place)
    fitting = sum(len(top[later]) == len(cells) for later in rows if later >= index)
    return (len(cells) > 1, fitting, len(cells)), Header(grid, top[:index], cells, places)


def _nearest(cells: list[Cell], places: Mapping[str, list[int]], wanted: str, cutoff: float) -> str | None:
    """The header most like `wanted` among those that no field has taken."""
    taken = {place for found in places.values() for place in found}
    free = {folded(cell): as_text(cell) for place, cell in enumerate(cells) if place not in taken}
    return next((free[key] for key in get_close_matches(folded(wanted), free, n=1, cutoff=cutoff)), None)
