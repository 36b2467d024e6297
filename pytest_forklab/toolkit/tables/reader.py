"""`read_table`: find the header, choose the rows, read each column as a whole, then validate the rows."""

import csv
import gc
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from itertools import compress, repeat
from operator import is_
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from ...errors import ForklabError
from . import files
from .body import Body, fill_groups, hidden_cells, read_body
from .cells import Cell, ColumnError, as_text, shown
from .faults import Fault, TableError
from .fields import DEFAULT, Field, Labels, Reading
from .header import column_faults, find_header, first_header, places_of, spellings
from .numbers import currency_of
from .objects import is_json, read_objects
from .options import LeaveOut, Options, mapped
from .rows import Row, validated
from .table import Table


class _Keywords(TypedDict, total=False):
    columns: Mapping[str, str] | Iterable[str] | None
    values: Mapping[str, Mapping[Any, Any]] | None
    currencies: Mapping[str, str] | None
    encoding: str | None
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    sheet: str | None
    skip_rows: Iterable[int]
    skip_totals: bool
    where: Mapping[str, Iterable[object] | str] | None
    leave_out: LeaveOut | None


@overload
def read_table(path: str | os.PathLike[str], row: type[Row], **options: Unpack[_Keywords]) -> Table[Row]: ...
@overload
def read_table(
    path: str | os.PathLike[str], row: None = None, **options: Unpack[_Keywords]
) -> Table[dict[str, Any]]: ...
def read_table(
    path: str | os.PathLike[str],
    row: type[Row] | None = None,
    *,
    columns: Mapping[str, str] | Iterable[str] | None = None,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    currencies: Mapping[str, str] | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    sheet: str | None = None,
    skip_rows: Iterable[int] = (),
    skip_totals: bool = False,
    where: Mapping[str, Iterable[object] | str] | None = None,
    leave_out: LeaveOut | None = None,
) -> Table[Any]:
    """The rows of a CSV, TSV, xlsx, JSON Lines or JSON file. Raises a `TableError` with all that is wrong with it.

    :param path: The file.
    :param row: A pydantic model with a field for each wanted column. Without one, rows are dicts of text as typed,
        or the JSON objects as they are.
    :param columns: A field's header, as a mapping or as "field=header" strings.
    :param values: What a field's labels mean, as in `{"won": {"Closed Won": True, "Closed Lost": False}}`.
    :param currencies: For a field of amounts, the field that gets the currency written in each of its cells.
        That column may then mix currencies.
    :param encoding: Needed only for one other than UTF-8, UTF-16 with a byte-order mark, and Windows-1252.
    :param decimal: The decimal mark, for a column of numbers that reads both ways.
    :param date_order: For a column of dates that reads several ways.
    :param sheet: The sheet's name, when several hold a table.
    :param skip_rows: Numbers of rows to leave out.
    :param skip_totals: Leave out totals, subtotals and the footer, and give a group's label to each of its rows.
    :param where: Keep only the rows with one of these labels, by field or header.
    :param leave_out: Gets each row's text by header and by field, before any is converted. Returns a reason to leave
        the row out, or None.
    """
    options = Options(
        row,
        mapped(columns or {}),
        values or {},
        currencies or {},
        decimal,
        date_order,
        frozenset(skip_rows),
        skip_totals,
        where or {},
        leave_out,
    )
    file = Path(path).expanduser()
    try:
        with _room_to_read():
            found = files.content(file, encoding, sheet)
            if isinstance(found, str):
                if is_json(file.suffix, found):
                    return _from_json(file.suffix, found, options)
                found = files.grids(found)
            return _from_grids(found, options)
    except ForklabError as error:
        faults = error.faults if isinstance(error, TableError) else [Fault("file", str(error))]
        raise TableError(faults, os.fspath(path)) from None


@contextmanager
def _room_to_read() -> Iterator[None]:
    """Lift csv's limit on a cell, and pause the garbage collector, which would walk the rows as they pile up."""
    running, limit = gc.isenabled(), csv.field_size_limit(files.MAX_BYTES)
    gc.disable()
    try:
        yield
    finally:
        csv.field_size_limit(limit)
        if running:
            gc.enable()


def _from_grids(grids: list[files.Grid], options: Options) -> Table[Any]:
    if options.row:
        fields = options.fields()
        header = find_header(grids, fields, options.columns)
    else:
        header = first_header(grids, options.skip_rows)
        fields = [Field(name, str, False, True, [], False, verbatim=True) for name in header.places]
    sheet = f" of the sheet {header.grid.sheet!r}" if header.grid.sheet else ""
    name_of_header = f"The header, row {header.number}{sheet},"
    faults = list(column_faults(header.cells, header.places, fields, options.columns, name_of_header))
    places = {name: found[0] for name, found in header.places.items() if len(found) == 1}
    if not places:
        raise TableError(faults)
    filters = options.where_places(header.cells, places, faults)
    headers = {title: place for place, cell in enumerate(header.cells) if (title := as_text(cell))}
    seen = headers | places if options.leave_out else {}
    wanted = dict.fromkeys([*seen.values(), *filters.values()], False)
    wanted |= {places[field.name]: field.optional for field in fields if field.name in places}
    padded = header.is_padded()
    body = read_body(header, wanted, options.skip_rows, padded)
    left_out = {}
    if options.skip_totals:
        left_out = {kind: numbers for kind in ("total", "footer") if (numbers := body.take(kind))}
        fill_groups(body, left_out.get("total", ()))
    faults += body.faults()
    if filters or options.leave_out:
        cells, filtered = ({name: body.columns[at] for name, at in named.items()} for named in (seen, filters))
        reasons = options.reasons(len(body.numbers), cells, filtered, faults)
        body.keep(_kept(body.numbers, reasons, left_out))
    numeric = {places[field.name]: field.kind in (int, float, Decimal) for field in fields if field.name in places}
    faults += hidden_cells(header, body, numeric)
    titles = {name: as_text(header.cells[place]) for name, place in places.items()}
    read: dict[str, tuple[list[Cell], dict[Cell, Any]]] = {}
    for field in (field for field in fields if field.name in places):
        name, column = field.name, body.columns[places[field.name]]
        labels, currency = options.values.get(name, {}), options.currencies.get(name)
        how = Reading(labels, options.decimal, options.date_order, currency is not None, padded)
        meanings, errors = field.read(dict(zip(column, column, strict=True)), how)
        faults += [_located(error, body, column, name, titles[name]) for error in errors]
        if not errors:
            read[name] = (column, meanings)
            if currency:
                read[currency] = (column, {cell: currency_of(cell) for cell in meanings})

    def locate(index: int, name: str) -> str:
        column = f", column {shown(titles[name])} ({shown(read[name][0][index])})" if name in titles else ""
        return f"Row {body.numbers[index]}{column}"

    unread = {f.name for f in fields if f.name not in read and (f.required or f.name in header.places)}
    unread |= {currency for name, currency in options.currencies.items() if name in unread}
    rows: Iterable[Any] = _records(read)
    if options.row and read:
        rows, invalid = validated(options.row, iter(rows), body.numbers, locate, unread)
        faults += invalid
    if faults:
        raise TableError(faults)
    return Table(rows, body.numbers, list(headers), titles, left_out)


def _from_json(suffix: str, text: str, options: Options) -> Table[Any]:
    word, objects, faults = read_objects(suffix, text)
    numbers = [number for number in objects if number not in options.skip_rows]
    faults = [fault for fault in faults if not options.skip_rows.issuperset(fault.rows)]
    rows: list[Any] = [objects[number] for number in numbers]
    keys = list(dict.fromkeys(key for one in rows for key in one))
    fields = options.fields()
    places = every = {key: place for place, key in enumerate(keys)}
    if options.row and rows:
        found = places_of(keys, spellings(fields, options.columns), options.columns)
        faults += column_faults(keys, found, fields, options.columns, "The file")
        places = {name: at[0] for name, at in found.items() if len(at) == 1}
    left_out: dict[str, list[int]] = {}
    if options.where or options.leave_out:
        cells, filtered = (
            {name: [_cell(one.get(keys[at])) for one in rows] for name, at in named.items()}
            for named in (every | places, options.where_places(keys, places, faults))
        )
        kept = _kept(numbers, options.reasons(len(rows), cells, filtered, faults), left_out)
        numbers, rows = list(compress(numbers, kept)), list(compress(rows, kept))
    titles = {name: keys[place] for name, place in places.items()}
    if options.row:
        read = [(f, titles[f.name], Labels(options.values.get(f.name, {}))) for f in fields if f.name in titles]
        records = ({f.name: _value(f, one[key], labels) for f, key, labels in read if key in one} for one in rows)
        unread = {field.name for field in fields if field.required and field.name not in titles}

        def locate(index: int, name: str) -> str:
            return f"{word} {numbers[index]}" + (f", key {titles[name]!r}" if name in titles else "")

        rows, invalid = validated(options.row, records, numbers, locate, unread)
        faults += invalid
    if faults:
        raise TableError(faults)
    return Table(rows, numbers, keys, titles, left_out)


def _cell(value: Any) -> Cell:
    return "" if value is None else value


def _value(field: Field, value: Any, labels: Labels) -> Any:
    """A JSON value as its field gets it. An id such as 7 is text to a `str` field, as it would be in a CSV file."""
    if labels.exact and (text := as_text(_cell(value))) in labels:
        return labels[text]
    return str(value) if field.kind is str and type(value) in (int, float) else value


def _kept(numbers: list[int], reasons: list[str | None], left_out: dict[str, list[int]]) -> list[bool]:
    """Whether each row is kept. The others are added to `left_out`."""
    for number, reason in zip(numbers, reasons, strict=True):
        if reason:
            left_out.setdefault(reason, []).append(number)
    return [not reason for reason in reasons]


def _located(error: ColumnError, body: Body, column: list[Cell], name: str, title: str) -> Fault:
    bad = set(error.cells)
    found = [index for index, cell in enumerate(column) if cell in bad]
    first, reason = column[found[0]], error.fault.problem
    if error.other is not None:
        reason = reason.replace("row {}", f"row {body.numbers[column.index(error.other)]}")
    subject = shown(first) if as_text(first) else "the cell"
    problem = f"Row {body.numbers[found[0]]}, column {shown(title)}: {subject} {reason}"
    rows = [] if error.fault.kind in ("ambiguous", "mixed") else found[1:]
    numbers = [body.numbers[index] for index in (found[0], *rows)]
    return replace(error.fault, problem=problem, rows=numbers, field=name, cells=list(map(as_text, error.cells)))


def _records(read: Mapping[str, tuple[list[Cell], dict[Cell, Any]]]) -> Iterator[dict[str, Any]]:
    """Each row's values by field, from each field's cells and what they mean."""
    defaulted = [name for name, (_, meanings) in read.items() if any(map(is_, meanings.values(), repeat(DEFAULT)))]
    values = zip(*(map(meanings.__getitem__, cells) for cells, meanings in read.values()), strict=True)
    records: Iterator[dict[str, Any]] = map(dict, map(zip, repeat(list(read)), values))
    for record in records:
        for name in defaulted:
            if record[name] is DEFAULT:
                del record[name]
        yield record
