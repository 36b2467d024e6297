"""A study's result as lines of plain text, for the terminal."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from ..errors import printable
from ..records.call import Json
from .changes import change_lines
from .tables import Table, figure_tables
from .verdicts import worded

MAX_ROWS = 30
NARROWEST_COLUMN = 12

Line = tuple[str, str | None]
"""A line, and what it says where that deserves a colour: a verdict, or "warning"."""


def verdict_lines(facts: Json, names: Iterable[str]) -> Iterator[Line]:
    """The hypotheses with these names. A reason that makes all of them post-hoc is given once, at the end."""
    for name in names:
        entry = facts["hypotheses"][name]
        own = [reason for reason in entry["reasons"] if reason not in facts["post_hoc"]]
        verdict = worded(name, entry | {"reasons": own}, facts)
        yield f"  {verdict.word:<13}{name}{' (post-hoc)' * ('post-hoc' in verdict.labels)}", verdict.word
        claim = [f"Claim: {verdict.title}"] if entry["description"] else []
        yield from ((f"    {text}", None) for text in [*claim, *verdict.result, *verdict.scope, *verdict.history])
    yield from ((f"  post-hoc: {reason}", "warning") for reason in facts["post_hoc"])


def changed_case_lines(facts: Json) -> list[str]:
    baseline = facts.get("baseline") or {}
    lines = [f"  {line}" for change in baseline.get("changes", []) for line in change_lines(change)]
    return [f"Against the baseline {baseline['study']}:", *lines] if lines else []


def figure_table_lines(facts: Json, width: int) -> list[str]:
    """The tables among the figures. Where one is wider than `width`, its longest columns are wrapped."""
    return [line for table in figure_tables(facts) for line in _table_lines(table, width)]


def _table_lines(table: Table, width: int) -> Iterator[str]:
    rows = [[" ".join(printable(cell).split()) for cell in row] for row in (table.headings, *table.rows[:MAX_ROWS])]
    widths = [max(1, min(width, max(map(len, column)))) for column in zip(*rows, strict=True)]
    while sum(widths) + 2 * len(widths) > width and max(widths) > NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    yield f"{table.name}:"
    for row in rows:
        cells = [textwrap.wrap(cell, room, subsequent_indent=" ") for cell, room in zip(row, widths, strict=True)]
        yield from (
            "  " + "  ".join(map(str.ljust, parts, widths)).rstrip() for parts in zip_longest(*cells, fillvalue="")
        )
    if len(table.rows) > MAX_ROWS:
        yield f"  and {len(table.rows) - MAX_ROWS:,} more rows, which the page has"
    if table.note:
        yield f"  {table.note}"
