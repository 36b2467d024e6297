"""What can be wrong with a table, as values that a caller can count, sort or word in its own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...errors import ForklabError, printable

Kind = Literal[
    "file",  # It cannot be opened, decoded or split, or is past a limit.
    "no_column",
    "two_columns",
    "total",
    "footer",
    "stray",  # A note between the rows, or data above the header.
    "shape",  # Too many or too few cells, or a line that is no JSON object.
    "blank",
    "label",  # Not one of the field's choices.
    "unreadable",  # Not a number, or not a date.
    "ambiguous",
    "mixed",  # Two decimal marks, date orders or currencies.
    "damaged",  # By a spreadsheet.
    "invalid",  # Refused by the row model.
]
Spell = Callable[[str, Any], str | None]

MOST_SHOWN = 20


def _as_keyword(option: str, value: Any) -> str:
    return f"{option}={value!r}".replace(": Ellipsis", ": ...")


@dataclass(frozen=True, slots=True)
class Fault:
    """One thing that is wrong, with every row that it is wrong in."""

    kind: Kind
    problem: str
    """Whole sentences about the first of `rows`. They name no option."""
    rows: Sequence[int] = ()
    field: str | None = None
    cells: Sequence[str] = ()
    """The distinct cells at fault."""
    option: str | None = None
    """The keyword of `read_table` that can mend it."""
    choices: Sequence[Any] = ()
    """Values for `option`, of which the user is to pick one."""
    advice: str = "Give {}."

    def text(self, spell: Spell = _as_keyword) -> str:
        sentences = [self.problem]
        if others := self.rows[1:]:
            listed = ", ".join(map(str, others[:5])) + (", ..." if others[5:] else "")
            sentences.append(f"Likewise {len(others):,} more: {listed}" + ("" if others[5:] else "."))
        if self.option and (ways := [way for choice in self.choices if (way := spell(self.option, choice))]):
            sentences.append(self.advice.format(" or ".join(ways)))
        return " ".join(sentences)


class TableError(ForklabError):
    """A table that cannot be read.

    :param faults: All that was found wrong with it.
    :param path: The file.
    """

    def __init__(self, faults: Sequence[Fault], path: str = "") -> None:
        super().__init__(faults, path)
        self.faults = list(faults)
        self.path = path

    def __str__(self) -> str:
        return self.text()

    def text(self, spell: Spell = _as_keyword) -> str:
        """The message.

        :param spell: Turns a keyword of `read_table` and a value for it into what your user would type, such as a
            flag. None leaves that advice out.
        """
        lines = [fault.text(spell) for fault in self.faults[:MOST_SHOWN]]
        if len(self.faults) > MOST_SHOWN:
            lines.append(f"And {len(self.faults) - MOST_SHOWN} more.")
        if len(lines) > 1:
            lines.insert(0, f"{len(self.faults)} things are wrong.")
        return printable(f"{self.path}: " + "\n  ".join(lines))


def unusable(problem: str, option: str | None = None, *choices: Any, advice: str = "Give {}.") -> TableError:
    """The error for a file of which nothing can be read."""
    return TableError([Fault("file", problem, option=option, choices=choices, advice=advice)])
