"""From the cells of one column to the values of one field."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin
from unicodedata import normalize

import pydantic
from pydantic.fields import FieldInfo

from .cells import Cell, ColumnError, as_text
from .dates import read_dates
from .faults import Fault
from .numbers import read_numbers

DEFAULT = object()
"""Stands for a blank cell whose field has a default."""

_YES_NO = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0", "x", "ja", "j", "sand", "sandt", "wahr", "✓"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0", "nej", "nein", "falsk", "falsch"], False),
}
_NOTHING = {"-", "–", "—", "n/a", "#n/a", "#i/t", "na", "nan", "nat", "none", "null", "\\n"}
_LOST_DIGITS = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_ID = re.compile(r"(?i:(?:^|[_ ])(?:id|key|no|nr|sku|ean|isbn|iban|phone)|[_ ]number)$|[a-z]I[dD]$")
_INDENTED = re.compile(r"\s*?^(?=(?:  |\t)\s*+\S)", re.MULTILINE)
_PYDANTIC_KINDS: dict[Any, type] = {
    **dict.fromkeys([pydantic.PastDate, pydantic.FutureDate], date),
    **dict.fromkeys(
        [pydantic.AwareDatetime, pydantic.NaiveDatetime, pydantic.PastDatetime, pydantic.FutureDatetime], datetime
    ),
}
_OWN_READERS = (pydantic.BeforeValidator, pydantic.PlainValidator, pydantic.WrapValidator)


@dataclass(frozen=True, slots=True)
class Reading:
    """What the caller and the file say about how to read a column."""

    labels: Mapping[Any, Any]
    """The user's own, which go first."""
    decimal: str | None
    date_order: str | None
    any_currency: bool
    padded: bool
    """Whether the file has spaces around its separators, which are then no part of any cell."""


@dataclass(frozen=True, slots=True)
class Field:
    """What a row model says about one of its fields."""

    name: str
    kind: Any
    nullable: bool
    required: bool
    aliases: list[str]
    reads_text: bool
    """Whether the model has a validator of its own for the raw value, which then gets what we cannot read."""
    verbatim: bool = False
    """Whether it is a column of a table without a row model, whose text stays as typed."""

    @classmethod
    def of(cls, model: type[pydantic.BaseModel], name: str, info: FieldInfo) -> "Field":
        members = _members(info.annotation)
        kinds = [_PYDANTIC_KINDS.get(kind, kind) for kind in members if kind is not NoneType]
        kind = kinds[0] if len(kinds) == 1 else float if kinds in ([int, float], [float, int]) else object
        alias = info.validation_alias
        aliases = alias.choices if isinstance(alias, pydantic.AliasChoices) else [alias]
        reads_text = any(isinstance(extra, _OWN_READERS) for extra in info.metadata) or any(
            validator.info.mode != "after" and {name, "*"} & set(validator.info.fields)
            for validator in model.__pydantic_decorators__.field_validators.values()
        )
        named = [alias for alias in aliases if isinstance(alias, str)]
        return cls(name, kind, NoneType in members, info.is_required(), named, reads_text)

    @property
    def optional(self) -> bool:
        return self.nullable or not self.required

    def read(self, cells: dict[Cell, Cell], how: Reading) -> tuple[dict[Cell, Any], list[ColumnError]]:
        """The value of each distinct cell, and what is wrong with the column. `cells` maps each to itself."""
        if self.kind is str and not how.labels and _is_plain_text(cells):
            return cells, []
        values: dict[Cell, Any] = {}
        own, choices = Labels(how.labels), Labels(self._choices())
        nothing = _NOTHING if self.optional and self.kind is not str else set()
        left, blank, errors = [], [], []
        for cell in cells:
            text = as_text(cell)
            if how.labels and text in own:
                values[cell] = own[text]
            elif self.verbatim or (text and not (nothing and text.lower() in nothing and text not in choices)):
                left.append(cell)
            elif self.optional:
                values[cell] = None if self.required else DEFAULT
            elif self.kind is str or self.reads_text or "" in choices:
                values[cell] = ""
            else:
                blank.append(cell)
        if blank:
            errors.append(ColumnError(blank, Fault("blank", f"is blank, and {self.name} needs a value. Fill it in.")))
        try:
            converted = self._convert(left, choices, how)
        except ColumnError as error:
            if not self.reads_text:
                return {}, [*errors, error]
            converted = {cell: as_text(cell) for cell in left}
        converted.update(values)
        return converted, errors

    def _convert(self, cells: list[Cell], choices: "Labels", how: Reading) -> dict[Cell, Any]:
        if self.kind in (int, float, Decimal):
            return read_numbers(cells, self.kind, how.decimal, how.any_currency)
        if self.kind in (date, datetime):
            return read_dates(cells, self.kind, how.date_order)
        if choices.exact:
            self._check_labels(cells, choices)
            return {cell: choices[as_text(cell)] for cell in cells}
        if self.kind is not str:
            return {cell: cell.strip() if isinstance(cell, str) else cell for cell in cells}
        is_id = bool(_ID.search(self.name))
        if is_id and (lost := [cell for cell in cells if _LOST_DIGITS.fullmatch(as_text(cell))]):
            reason = "has lost digits, as a spreadsheet took it for a number. Export the column as text."
            raise ColumnError(lost, Fault("damaged", reason))
        text = _stripped if is_id or how.padded else _as_typed if self.verbatim else _indented
        return {cell: text(cell).replace("\r\n", "\n") for cell in cells}

    def _choices(self) -> Mapping[Any, Any]:
        if self.kind is bool:
            return _YES_NO
        if get_origin(self.kind) is Literal:
            return {getattr(choice, "value", choice): choice for choice in get_args(self.kind)}
        if isinstance(self.kind, type) and issubclass(self.kind, Enum):
            return {member.value: member for member in self.kind}
        return {}

    def _check_labels(self, cells: list[Cell], choices: "Labels") -> None:
        if unknown := [cell for cell in cells if as_text(cell) not in choices]:
            wanted = "yes or no" if self.kind is bool else f"one of {', '.join(map(repr, choices.exact))}"
            example = {self.name: {as_text(cell)[:60]: ... for cell in unknown[:8]}}
            advice = "Correct it, or say what it means with {}."
            fault = Fault("label", f"is not {wanted}.", option="values", choices=[example], advice=advice)
            raise ColumnError(unknown, fault)


class Labels:
    """Values by label. A label in another case or spacing counts too, unless it then fits two values."""

    def __init__(self, labels: Mapping[Any, Any]) -> None:
        self.exact = {as_text(label): value for label, value in labels.items()}
        self._loose: dict[str, list[Any]] = {}
        for label, value in self.exact.items():
            if value not in (alike := self._loose.setdefault(self._fold(label), [])):
                alike.append(value)

    @staticmethod
    def _fold(text: str) -> str:
        # Other punctuation carries meaning here: A+ is not A, and -1 is not 1.
        return re.sub(r"(?<=[^\W\d])(?:[\s_-]++(?=\w)|\.$)", "", normalize("NFKC", text).casefold())

    def __contains__(self, text: str) -> bool:
        return text in self.exact or len(self._loose.get(self._fold(text), ())) == 1

    def __getitem__(self, text: str) -> Any:
        return self.exact[text] if text in self.exact else self._loose[self._fold(text)][0]


def _members(annotation: Any) -> list[Any]:
    """The plain types in an annotation, with unions, aliases and Annotated taken apart."""
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [member for part in get_args(annotation) for member in _members(part)]
    inner = getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None)
    return _members(inner) if inner else [annotation]


def _is_plain_text(cells: dict[Cell, Cell]) -> bool:
    """Whether every cell is to stay as it is. For a million ids, this is much the quicker way to know."""
    if "" in cells or set(map(type, cells)) != {str} or list(map(str.strip, cells)) != list(cells):
        return False
    joined = "\n".join(cells)
    return not any(mark in joined for mark in ("E+", '="', "\r"))


def _stripped(cell: Cell) -> str:
    text = as_text(cell)
    # ="007" is how exports keep Excel from dropping an id's zeros.
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _as_typed(cell: Cell) -> str:
    return cell if isinstance(cell, str) else as_text(cell)


def _indented(cell: Cell) -> str:
    """Without the spaces around it, but for indentation: a tab or two spaces before a text that ends in none."""
    indent = _INDENTED.match(cell) if isinstance(cell, str) and ("\n" in cell or cell == cell.rstrip()) else None
    return cell[indent.end() :].rstrip() if indent else _stripped(cell)
