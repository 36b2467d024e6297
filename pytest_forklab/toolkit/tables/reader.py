"""`read_table`: find the header, read each column as a whole, then validate the rows."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice, product, repeat
from operator import is_
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...errors import ForklabError, printable, unknown
from .body import CHUNK, Body, read_body
from .cells import Cell, ColumnError, as_text, shown
from .dates import ORDERS
from .fields import DEFAULT, Field
from .files import grids
from .header import find_header

Row = TypeVar("Row", bound=BaseModel)


def read_table(
    path: str | os.PathLike[str],
    row: type[Row],
    *,
    columns: Mapping[str, str] | Iterable[str] | None = None,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    sheet: str | None = None,
    skip_rows: Iterable[int] = (),
) -> list[Row]:
    """A CSV, TSV or xlsx file as a list of the pydantic model `row`.

    `columns` maps a field to its header, also as "field=header" strings. `values` maps a field's labels to values, as
    in `{"won": {"Closed Won": True, "Closed Lost": False}}`. `decimal` and `date_order` settle a column that can be
    read in two ways. `skip_rows` are numbers of rows to leave out, such as a total's.
    """
    if not (isinstance(row, type) and issubclass(row, BaseModel) and row.model_fields):
        raise ForklabError(f"read_table needs a pydantic model with a field for each column, not {row!r}.")
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    if date_order not in (None, *ORDERS):
        raise unknown("date order", date_order, ORDERS)
    headers, labels = _mapped(columns or {}), values or {}
    for name in (*headers, *labels):
        if name not in row.model_fields:
            raise unknown(f"{row.__name__} field", name, row.model_fields)
    fields = [Field.of(row, name, info) for name, info in row.model_fields.items()]
    try:
        with _collector_paused():
            header = find_header(grids(Path(path).expanduser(), encoding, sheet), fields, headers)
            body = read_body(header, fields, frozenset(skip_rows))
            titles = {name: shown(header.cells[place]) for name, (place,) in header.places.items()}
            read = {}
            for field in (field for field in fields if field.name in titles):
                cells = body.distinct.pop(field.name)
                try:
                    read[field.name] = field.read(cells, labels.get(field.name, {}), decimal, date_order)
                except ColumnError as error:
                    raise _located(error, body, field.name, titles[field.name]) from None
            return _validated(row, body, read, titles)
    except ForklabError as error:
        raise ForklabError(printable(f"{os.fspath(path)}: {error}")) from None


def _mapped(columns: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    if isinstance(columns, Mapping):
        return dict(columns)
    headers: dict[str, str] = {}
    for pair in [columns] if isinstance(columns, str) else columns:
        field, _, header = (part.strip() for part in pair.partition("="))
        if not header:
            raise ForklabError(f"A column is mapped as field=header, such as 'amount=Deal value', not as {pair!r}.")
        if headers.setdefault(field, header) != header:
            raise ForklabError(f"The field {field!r} is mapped to both {headers[field]!r} and {header!r}.")
    return headers


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The rows hold no cycles, and the garbage collector would walk all of them again and again as they pile up."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def _located(error: ColumnError, body: Body, name: str, title: str) -> ForklabError:
    def number(cell: object) -> int:
        return body.numbers[body.columns[name].index(cell)]

    reason = error.reason if error.other is None else error.reason.replace("row {}", f"row {number(error.other)}")
    subject = shown(error.cell) if as_text(error.cell) else "the cell"
    return ForklabError(f"Row {number(error.cell)}, column {title}: {subject} {reason}")


def _validated(row: type[Row], body: Body, read: Mapping[str, dict[Cell, Any]], titles: Mapping[str, str]) -> list[Row]:
    names = list(read)
    defaulted = [name for name in names if any(map(is_, read[name].values(), repeat(DEFAULT)))]
    values = zip(*(map(read[name].__getitem__, body.columns[name]) for name in names), strict=True)
    records: Iterator[dict[str, Any]] = map(dict, map(zip, repeat(names), values))
    adapter = TypeAdapter(list[row])  # type: ignore[valid-type]
    # Half of a row's memory is its set of the fields that were given. Rows that have them all can share one.
    every = set(row.model_fields) if row.model_config.get("extra") != "allow" else None
    share = vars(BaseModel)["__pydantic_fields_set__"].__set__
    rows: list[Row] = []
    while chunk := list(islice(records, CHUNK)):
        for name, record in product(defaulted, chunk):
            if record[name] is DEFAULT:
                del record[name]
        try:
            made = adapter.validate_python(chunk, by_alias=False, by_name=True)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            index, name = len(rows) + int(error["loc"][0]), str(error["loc"][1]) if error["loc"][1:] else ""
            column = f", column {titles[name]} ({shown(body.columns[name][index])})" if name in titles else ""
            reason = error["msg"].removeprefix("Value error, ").rstrip(".")
            raise ForklabError(f"Row {body.numbers[index]}{column}: {reason}.") from None
        for one, record in zip(made, chunk, strict=True):
            if every and len(record) == len(every):
                share(one, every)
        rows += made
    return rows
