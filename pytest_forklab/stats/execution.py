"""What a hypothesis does while it executes: the comparison that it makes and the runs that it reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from inspect import iscoroutine, isgenerator
from typing import TYPE_CHECKING, Any

from ..errors import ForklabError

if TYPE_CHECKING:
    from ..records.run import Run
    from .selection import Tally
    from .verdict import Verdict

DEFAULT_ALPHA = 0.05


@dataclass(slots=True)
class Execution:
    """One call of a hypothesis, in which `assert` takes its comparison to be `truth`."""

    alpha: float
    truth: bool
    failure: Exception | None = None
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
    measures: set[tuple[str, str]] = field(default_factory=set)
    """The experiment and name of each measure that was asked for."""
    lacking: dict[tuple[str, str], str] = field(default_factory=dict)
    """The outcome of each unanswered run that was asked for a measure that it lacks."""
    unseen: set[str] = field(default_factory=set)
    """The values of `having`, in the selections that were counted, that may be misspelt."""
    tests_cases: bool = False
    """Whether a figure came from a test of each case, as in `cases_below`."""


EXECUTION: ContextVar[Execution | None] = ContextVar("forklab_execution", default=None)


def execute(call: Callable[[], object], alpha: float, truth: bool = True) -> Execution:
    """Call a hypothesis. Misuse raises ForklabError; any other exception becomes the execution's `failure`."""
    __tracebackhide__ = True
    execution = Execution(alpha, truth)
    token = EXECUTION.set(execution)
    try:
        returned = call()
    except ForklabError:
        raise
    except Exception as failure:
        execution.failure = failure
        return execution
    except BaseException as stop:
        # pytest.fail and pytest.skip would report the truth that the comparison was given, whatever the runs show.
        if execution.verdict is None or not execution.asserted or isinstance(stop, KeyboardInterrupt | SystemExit):
            raise
        raise ForklabError(
            f"The hypothesis ends with {type(stop).__name__} after {execution.verdict.claim}. "
            "Use `assert` on the comparison: its verdict makes the test pass, fail or skip."
        ) from stop
    finally:
        EXECUTION.reset(token)
    if execution.verdict is not None and not execution.asserted:
        raise ForklabError(f"The comparison {execution.verdict.claim} is never asserted. Put `assert` before it.")
    if execution.verdict is None and execution.made and not execution.used:
        raise ForklabError(f"{execution.made} is never compared. Assert a comparison of it with a bar.")
    if iscoroutine(returned) or isgenerator(returned):
        returned.close()
        raise ForklabError("A hypothesis is a plain function. Remove `async` or `yield`.")
    if returned is not None:
        raise ForklabError(f"The hypothesis returns {returned!r:.80}. Use `assert` in place of `return`.")
    if execution.verdict is None and not execution.read:
        raise ForklabError("The hypothesis makes no comparison, and counts no runs. Assert something of `runs`.")
    return execution


class WatchedMeasures(dict[str, Any]):
    """A run's measures, which note the names that are read. An unanswered run that lacks one counts as missing."""

    def __init__(self, run: Run, experiment: str, execution: Execution) -> None:
        super().__init__(run.measures)
        self._run, self._experiment, self._execution = run, experiment, execution

    def __getitem__(self, name: str) -> Any:
        self.get(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.get(str(name))
        return super().__contains__(name)

    def __iter__(self) -> Iterator[str]:
        self._note_all()
        return super().__iter__()

    def items(self) -> Any:
        self._note_all()
        return super().items()

    def values(self) -> Any:
        self._note_all()
        return super().values()

    def get(self, name: str, default: Any = None) -> Any:
        self._execution.measures.add((self._experiment, name))
        if self._run.outcome != "ok" and super().get(name) is None:
            self._execution.lacking[self._experiment, self._run.id] = self._run.outcome
        return super().get(name, default)

    def _note_all(self) -> None:
        self._execution.measures.update((self._experiment, name) for name in self._run.measures)


def current_alpha() -> float:
    execution = EXECUTION.get()
    return execution.alpha if execution else DEFAULT_ALPHA


def is_executing() -> bool:
    """Inside a hypothesis, reprs show no figures: pytest would compute them to explain an assert that nobody sees."""
    return EXECUTION.get() is not None


def note_made(source: str) -> None:
    if execution := EXECUTION.get():
        execution.made = source


def note_measure(experiment: str, name: str) -> None:
    if execution := EXECUTION.get():
        execution.measures.add((experiment, name))


def note_read(figure: str, tally: Tally, *, of: str = "", tests_cases: bool = False) -> None:
    if execution := EXECUTION.get():
        execution.used |= bool(of)
        execution.tests_cases |= tests_cases
        execution.read[figure], execution.about[figure] = tally, of
