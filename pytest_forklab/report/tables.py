"""Tables among a study's figures."""

from dataclasses import dataclass

from ..records.call import Json
from .estimates import capital, words
from .numbers import as_text


@dataclass(frozen=True, slots=True)
class Table:
    """A table as text. `key` is its name among the figures, or None if it is not one of them."""

    key: str | None
    name: str
    headings: list[str]
    rows: list[list[str]]
    note: str


def figure_tables(facts: Json) -> list[Table]:
    """Each figure of the form `{"table": [row, ...], "note": text}`, where a row maps headings to values."""
    found = []
    for key, figure in facts["figures"].items():
        rows = figure.get("table") if isinstance(figure, dict) and figure.keys() <= {"table", "note"} else None
        if isinstance(rows, list) and rows and all(isinstance(row, dict) and row for row in rows):
            headings = list(dict.fromkeys(heading for row in rows for heading in row))
            cells = [[as_text(row.get(heading)) for heading in headings] for row in rows]
            found.append(Table(key, capital(words(key)), headings, cells, str(figure.get("note") or "")))
    return found
