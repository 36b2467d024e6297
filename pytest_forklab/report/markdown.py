"""The verdicts as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterator, Sequence

from ..errors import printable
from ..records.study import Study
from .outline import Outline, outline_of
from .tables import Table

MAX_ROWS = 50
# GitHub makes a link or a mention of these even where they are escaped, but not in a code span.
LINKED = re.compile(r"@\w|://|www\.|#\d", re.IGNORECASE)


def as_markdown(studies: Sequence[Study]) -> str:
    return "\n".join(line for study in studies for line in _study(outline_of(study)))


def _study(study: Outline) -> Iterator[str]:
    yield f"## {_text(study.name)}{' (FAKE)' if study.fake_warning else ''}\n"
    if study.fake_warning:
        yield f"> **{study.fake_warning}**\n"
    yield f"**{study.headline}** {_text('; '.join(study.overview))}.\n"
    for note in study.notes:
        yield f"> {_text(note)}\n"
    for verdict in study.verdicts:
        yield f"- **{verdict.word.capitalize()}** ({_text(', '.join(verdict.labels))}): {_text(verdict.title)}"
        yield from (f"  - {_text(' '.join(part))}" for part in (verdict.result, verdict.scope, verdict.history) if part)
        if claim := study.facts["hypotheses"][verdict.name].get("claim"):
            yield f"  - As code: {_code(claim)}"
    yield ""
    for table in (*study.changes, *study.tables):
        yield from _table(table)


def _table(table: Table) -> Iterator[str]:
    yield f"### {_text(table.name)}\n"
    if table.rows:
        lines = [
            " | ".join(_text(cell, in_table=True) for cell in row) for row in (table.headings, *table.rows[:MAX_ROWS])
        ]
        yield from (f"| {line} |" for line in (lines[0], " | ".join(["---"] * len(table.headings)), *lines[1:]))
        yield ""
    if len(table.rows) > MAX_ROWS:
        yield f"The page has {len(table.rows) - MAX_ROWS:,} more rows.\n"
    if table.note:
        yield f"{_text(table.note)}\n"


def _text(text: str, *, in_table: bool = False) -> str:
    """`text` as one line in which nothing is markup."""
    parts = [_word(word, in_table) for word in printable(text).split()]
    # At the start of a line these would begin a list or a rule.
    return re.sub(r"^(\d*)([-+.)])(?=[- ]|$)", r"\1\\\2", " ".join(parts))


def _word(word: str, in_table: bool) -> str:
    if not LINKED.search(word):
        return re.sub(r"[\\`*_\[\]<>&|~#!$]", r"\\\g<0>", word)
    bare = word.rstrip(".,;")
    return _code(bare).replace("|", "\\|" if in_table else "|") + word[len(bare) :]


def _code(text: str) -> str:
    line = " ".join(printable(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
