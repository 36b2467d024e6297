"""One run, from opening its records to handing in its result."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

import pytest

from ..calls.fakes import FakeSource
from ..calls.log import CallLog, Source, Stop, Unrecorded
from ..engine.run import Attempt, Result, fake_named, fake_source, own_arguments
from ..records.call import Json
from ..records.run import Run
from .collection import PART, slot_of
from .desk import Link
from .internals import arguments_of
from .options import Options

PATIENCE = 60.0
FAILURES = (AssertionError, pytest.fail.Exception)


class NotRun(Stop):
    """The whole invocation is blocked."""


class Bought:
    """A run's source when live."""

    def __init__(self, link: Link, experiment: str, begun: bool) -> None:
        self._link, self._experiment, self._begun = link, experiment, begun

    def answer(self, line: Json, request: Json, chain: str, stream: bool) -> Json:
        try:
            answer = self._link.buy(self._experiment, line, request, stream, self._begun).result()
        except (
            Exception,
            pytest.fail.Exception,
        ) as error:  # A timeout plugin's alarm is no result.
            raise Stop(f"The wait for a reply was cut short: {error}") from None
        if "refused" in answer:
            raise Stop(answer["refused"])
        if "queued" in answer:
            raise Unrecorded("It waits for a batch.")
        self._begun = True
        return answer

    def note(self, line: Json) -> None:
        self._link.note(self._experiment, [line])


class Job:
    """With `offline`, a live run is answered from its records alone, as a replayed one always is."""

    def __init__(self, item: pytest.Function, link: Link, options: Options, *, offline: bool = False) -> None:
        self.item, self.slot = item, slot_of(item)
        self.experiment = item.stash[PART].experiment
        self.recorded: Run | None = None
        self.result: Result | None = None
        self._link, self._options, self._offline = link, options, offline
        self._attempt: Attempt | None = None
        self._source: Source | None = None
        self._ended = False
        self._lock = threading.Lock()

    @property
    def is_open(self) -> bool:
        return self._attempt is not None and not self._ended

    @property
    def attempt(self) -> Attempt:
        with self._lock:
            self._attempt = self._attempt or self._open()
            return self._attempt

    def carry_out(self, fixtures: Mapping[str, Any]) -> Result:
        """Run the trial. `fixtures` may be another run's: this one's own arguments take their place."""
        attempt, names = self.attempt, arguments_of(self.item)
        arguments = {name: fixtures[name] for name in names} | own_arguments(names, self.experiment.design, attempt)
        try:
            self.result = attempt.carry_out(self.item.obj, arguments)
        finally:
            self.end()
        return self.result

    def fail(self, error: BaseException) -> None:
        """Conclude a run that a fixture began and that never reached its trial."""
        self.result = self.attempt.conclude(RuntimeError(error) if isinstance(error, FAILURES) else error)

    def end(self) -> None:
        if self.is_open:
            self._ended = True
            if isinstance(self._source, FakeSource):
                self._link.note(self.experiment.name, self._source.lines)
            run, texts = (self.result.run.to_json(), self.result.texts) if self.result else (None, {})
            self._link.finish(self.experiment.name, self.slot.id, run, texts)

    def _open(self) -> Attempt:
        experiment, options = self.experiment, self._options
        opened = self._link.open(experiment.name, self.slot.id)
        if "blocked" in opened:
            raise NotRun(opened["blocked"])
        self.recorded = Run(**opened["recorded"]) if opened["recorded"] else None
        if self.recorded and self.recorded.outcome == "not_needed" and not self._offline:
            pytest.skip("not needed: no outcome of this run could change a verdict")
        if options.mode == "fake":
            self._source = fake_source(experiment, fake_named(experiment, options.fake)[1], self.slot, options.seed)
        elif options.mode == "live" and not self._offline:
            self._source = Bought(self._link, experiment.name, begun=bool(opened["lines"]))
        # Only a run that was cut off can lack one call and hold a later one.
        whole = self.recorded and self.recorded.outcome != "error"
        patience = PATIENCE if self._offline and not whole else 0.0
        log = CallLog(self.slot, self._source, opened["lines"], opened["setups"], patience)
        log.overlaps = isinstance(self._source, Bought) and not options.batch
        return Attempt(experiment, self.slot, log, opened["model"], FAILURES)
