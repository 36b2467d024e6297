"""What a hypothesis does while it is being judged: the comparison that it makes and the runs that it reads."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..records.run import Run
    from .selection import Tally
    from .verdict import Verdict

DEFAULT_ALPHA = 0.05


@dataclass(slots=True)
class Hearing:
    """One execution of a hypothesis, in which its comparison is taken to be `truth`."""

    alpha: float
    truth: bool
    verdict: Verdict | None = None
    asserted: bool = False
    made: str = ""
    """The last estimate or movement that was made."""
    used: bool = False
    """Whether a plain figure was read from one."""
    read: dict[str, Tally] = field(default_factory=dict)
    """Each plain figure that was read, in words, with the runs behind it."""
    about: dict[str, str] = field(default_factory=dict)
    """The estimate or movement that each of those came from, if any."""
    lacking: dict[tuple[str, str], str] = field(default_factory=dict)
    """The outcome of each unanswered run that was asked for a measure that it lacks."""
    unseen: set[str] = field(default_factory=set)
    """The values of `having`, in the selections that were counted, that may be misspelt."""


class WatchedMeasures(dict[str, Any]):
    """An unanswered run's measures. A count that asks for one that it lacks has a missing run, however it goes on."""

    def __init__(self, run: Run, experiment: str, hearing: Hearing) -> None:
        super().__init__(run.measures)
        self._hearing, self._lack = hearing, {(experiment, run.id): run.outcome}

    def __getitem__(self, name: str) -> Any:
        self.get(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.get(str(name))
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        if super().get(name) is None:
            self._hearing.lacking |= self._lack
        return super().get(name, default)


HEARING: ContextVar[Hearing | None] = ContextVar("forklab_hearing", default=None)


def current_alpha() -> float:
    hearing = HEARING.get()
    return hearing.alpha if hearing else DEFAULT_ALPHA


def is_unread() -> bool:
    """Whether this is the second execution, whose failure pytest would otherwise explain at length for nobody."""
    hearing = HEARING.get()
    return hearing is not None and not hearing.truth


def note_made(source: str) -> None:
    if hearing := HEARING.get():
        hearing.made = source


def note_read(figure: str, tally: Tally, *, of: str = "") -> None:
    if hearing := HEARING.get():
        hearing.used |= bool(of)
        hearing.read[figure], hearing.about[figure] = tally, of
