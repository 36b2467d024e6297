"""The options of `read_table`, checked, and the choice of rows that they make."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from ...errors import ForklabError, unknown
from .cells import Cell, as_text
from .dates import ORDERS
from .faults import Fault
from .fields import Field, Labels
from .header import places_of

LeaveOut = Callable[[dict[str, str]], str | None]


@dataclass(frozen=True, slots=True)
class Options:
    row: type[BaseModel] | None
    columns: Mapping[str, str]
    values: Mapping[str, Mapping[Any, Any]]
    currencies: Mapping[str, str]
    decimal: str | None
    date_order: str | None
    skip_rows: frozenset[int]
    skip_totals: bool
    where: Mapping[str, Iterable[object] | str]
    leave_out: LeaveOut | None

    def __post_init__(self) -> None:
        row = self.row
        if self.decimal not in (None, ".", ","):
            raise unknown("decimal mark", self.decimal, ".,")
        if self.date_order not in (None, *ORDERS):
            raise unknown("date order", self.date_order, ORDERS)
        if row is None:
            for name in ("columns", "values", "currencies", "decimal", "date_order"):
                if getattr(self, name):
                    raise ForklabError(f"read_table takes {name} only with a row model. Without one, cells stay text.")
            return
        if not (isinstance(row, type) and issubclass(row, BaseModel) and row.model_fields):
            raise ForklabError(f"read_table needs a pydantic model with a field for each column, not {row!r}.")
        for name in (*self.columns, *self.values, *self.currencies, *self.currencies.values()):
            if name not in row.model_fields:
                raise unknown(f"{row.__name__} field", name, row.model_fields)

    def fields(self) -> list[Field]:
        """The row model's fields that are read from a column of their own."""
        if self.row is None:
            return []
        derived = self.currencies.values()
        return [Field.of(self.row, name, info) for name, info in self.row.model_fields.items() if name not in derived]

    def where_places(self, header: list[Cell], fields: Mapping[str, int], faults: list[Fault]) -> dict[str, int]:
        """The column of each name in `where`, which is a field or a header."""
        found = places_of(header, {name: [name] for name in self.where}, self.where)
        places = {name: fields[name] if name in fields else found.get(name, [-1])[0] for name in self.where}
        for name in (name for name, place in places.items() if place < 0):
            problem = f"The rows cannot be filtered. {unknown('column', name, filter(None, map(as_text, header)))}"
            faults.append(Fault("no_column", problem, cells=[name]))
        return {name: place for name, place in places.items() if place >= 0}

    def reasons(
        self, count: int, fields: Mapping[str, list[Cell]], where: Mapping[str, list[Cell]], faults: list[Fault]
    ) -> list[str | None]:
        """Why each row is left out, or None. `fields` and `where` are the cells that `leave_out` and `where` read."""
        reasons: list[str | None] = [None] * count
        for name, cells in where.items():
            given = self.where[name]
            wanted = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
            labels, texts = Labels(dict.fromkeys(wanted, True)), list(map(as_text, cells))
            present = Labels(dict.fromkeys(texts, True))
            for label in (label for label in map(as_text, wanted) if label not in present):
                problem = f"No row has that {name!r}. {unknown('label', label, present.exact)}"
                faults.append(Fault("label", problem, field=name, cells=[label]))
            kept = {text for text in present.exact if text in labels}
            reasons = [reason if text in kept else "where" for reason, text in zip(reasons, texts, strict=True)]
        if self.leave_out:
            for index, reason in enumerate(reasons):
                reasons[index] = reason or self.leave_out({name: as_text(fields[name][index]) for name in fields})
        return reasons


def mapped(columns: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    """Each field's header, from a mapping or from "field=header" strings."""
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
