"""A factor's levels, each under a label: from a list, a mapping or the rows of a table."""

from __future__ import annotations

import hashlib
import itertools
import json
import keyword
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ..errors import ForklabError

__tracebackhide__ = True

Level = str | int | float | bool | None

MAX_RUNS = 1_000_000
_ID_ENDINGS = ("id", "no", "nr", "num", "number", "key", "ref", "uuid")
RESERVED = ("cell", "model", "recorder", "repeat", "request", "runs")


@dataclass(frozen=True, slots=True)
class Row:
    """A level that was given as a row."""

    row: Any


def levels_of(name: str, given: Iterable[Any]) -> dict[Level, Any]:
    if name in RESERVED:
        hint = {"model": " To compare models, use model_id.", "repeat": " For several repeats, use repeats=."}
        raise ForklabError(f"The factor {name!r} is named like a fixture. Rename it.{hint.get(name, '')}")
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ForklabError(f"The factor {name!r} cannot be a trial's argument. Give it a Python name.")
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | set | frozenset | Mapping):
        source, given = given, list(itertools.islice(given, MAX_RUNS + 1))
        if given and all(isinstance(row, Mapping) or hasattr(type(row), "model_fields") for row in given):
            return _by_label(name, given, getattr(source, "number_of", lambda row: None))
    levels = labelled("factor", "level", name, given, MAX_RUNS, if_twice=" Use repeats= for more runs.")
    if not levels:
        raise ForklabError(f"The design is empty: the factor {name!r} has no levels.")
    return levels


def _by_label(name: str, rows: list[Any], number_of: Callable[[Any], int | None]) -> dict[Level, Any]:
    """Rows by a label that does not depend on their order. `number_of` gives a row's number in its file, if known."""

    def place(index: int) -> str:
        number = number_of(rows[index])
        return f"row {number} of the file" if number else f"item {index + 1} of the list"

    indices: dict[str, int] = {}
    levels: dict[Level, Any] = {}
    table = [row if isinstance(row, Mapping) else dict(row) for row in rows]
    likely_id = _likely_id_field(name, table)
    for index, (row, fields) in enumerate(zip(rows, table, strict=True)):
        key = _id_field(name, tuple(fields)) or likely_id
        try:
            label = fields[key] if key else _first_words(fields) + row_digest(row)
        except (TypeError, ValueError, RecursionError) as error:
            raise ForklabError(f"In {name!r}, {place(index)} is not JSON ({error}). Give each row an id.") from None
        if label is None or not str(label).strip():
            raise ForklabError(f"In {name!r}, the id of {place(index)} is blank. Give every row one.")
        label = label if type(label) is int else str(label)
        if (first := indices.setdefault(str(label), index)) != index:
            alike = f"have the same id, {label!r}. Change one" if key else "are the same. Delete one"
            raise ForklabError(f"In {name!r}, {place(first)} and {place(index)} {alike}.")
        levels[label] = Row(row)
    return levels


@lru_cache(maxsize=64)
def _id_field(factor: str, fields: tuple[Any, ...]) -> str | None:
    """`id`, or else the factor's name and `id`, in any case and spacing."""
    plain = {_plain(field): field for field in fields if isinstance(field, str)}
    return "id" if "id" in fields else plain.get("id") or plain.get(f"{_plain(factor)}id")


def _likely_id_field(factor: str, table: list[Mapping[Any, Any]]) -> str | None:
    """A field such as `case_no`. It may be something else, so it counts only if every row has a value of its own."""
    plain = {_plain(field): field for fields in table[:1] for field in fields if isinstance(field, str)}
    starts = (_plain(factor), _plain(factor).removesuffix("s"), "case")
    for name in [*(start + ending for start in starts for ending in _ID_ENDINGS), "uuid"]:
        if field := plain.get(name):
            values = (fields.get(field) for fields in table)
            ids = {str(value) for value in values if isinstance(value, str | int | UUID) and str(value).strip()}
            if len(ids) == len(table):
                return field
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _first_words(fields: Mapping[Any, Any]) -> str:
    """The start of the longest text, so that a person can tell which row a label stands for."""
    texts = (value for value in fields.values() if isinstance(value, str))
    longest = max(texts, key=lambda text: (len(text), text), default="")
    words = "_".join(re.findall(r"[^\W_]+", longest[:200]))[:26].rstrip("_")
    return words and f"{words}_"


def row_digest(row: Any) -> str:
    def spelt(value: object) -> str:
        if isinstance(value, date | time | Decimal | PurePath | Enum | UUID):
            return str(value)
        if isinstance(value, set | frozenset):
            return str(sorted(map(repr, value)))
        raise TypeError(f"it holds a {type(value).__name__}")

    fields = dict(row) if isinstance(row, Mapping) else row.model_dump()
    return hashlib.sha256(json.dumps(fields, sort_keys=True, default=spelt).encode()).hexdigest()[:12]


def labelled(
    kind: str, member: str, name: str, given: Iterable[Level] | Mapping[Any, Any], most: int, *, if_twice: str = ""
) -> dict[Any, Any]:
    """A factor's levels or a fork's options, by label. Of a list, no more is read than shows that it is past `most`."""
    if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
        raise ForklabError(f"The {kind} {name!r} needs a list of {member}s or a mapping of labels, not {given!r}.")
    labels = list(itertools.islice(given, most + 1))
    for label in labels:
        if not isinstance(label, Level) or (isinstance(label, float) and not math.isfinite(label)):
            raise ForklabError(
                f"The {member} {label!r} of {name!r} is not a JSON scalar. Label it: {name}={{'a label': the_object}}."
            )
    repeated = [label for label, count in Counter(labels).items() if count > 1]
    if repeated:
        raise ForklabError(f"The {kind} {name!r} has the {member} {repeated[0]!r} twice.{if_twice}")
    return dict(given) if isinstance(given, Mapping) else {label: label for label in labels}
