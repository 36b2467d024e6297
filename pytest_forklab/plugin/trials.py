"""Running a trial's items, in whichever process has them, and saying what each outcome means to pytest."""

from __future__ import annotations

import math
import re
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any, cast

import pytest

from ..calls.log import CallLog, Stop, Unrecorded
from ..engine.run import Attempt, Result
from ..errors import ForklabError, printable
from ..records.run import UNANSWERED
from .collection import PART, TRIAL, Collection, phase_of, slot_of
from .desk import Link
from .internals import forget_unfinished_fixtures, is_skipped
from .jobs import Job
from .options import Options
from .threads import Threads
from .visits import VISITOR

IS_ERROR = pytest.StashKey[bool]()
NOT_RECORDED = "A call is not in the records. Buy it with -m live, or name another study with --forklab-study."


class Trials:
    """Live trials run ahead in threads, and each item waits for its own. The others run the plain pytest way."""

    def __init__(self, config: pytest.Config, options: Options, collection: Collection, link: Link) -> None:
        self.jobs: dict[pytest.Item, Job] = {}
        self.threads = Threads(
            math.ceil(options.concurrency / getattr(config, "workerinput", {}).get("workercount", 1))
        )
        self._config, self._options, self._collection, self._link = config, options, collection, link
        self._coming: list[pytest.Item | None] = []
        self._place: dict[pytest.Item, int] = {}
        self._launched = 0
        self._ahead: dict[pytest.Item, Future[Result]] = {}

    def expect(self, items: Iterable[pytest.Item | None]) -> None:
        """Learn which items this process will run next, in order. None stands for one that must wait for its turn."""
        for item in items:
            if item:
                self._place[item] = len(self._coming)
            self._coming.append(item)

    def job_of(self, item: pytest.Item) -> Job:
        if item not in self.jobs:
            self.jobs[item] = Job(cast(pytest.Function, item), self._link, self._options)
        return self.jobs[item]

    def attempt_of(self, request: pytest.FixtureRequest) -> Attempt:
        if phase_of(request.node) != TRIAL:
            pytest.fail(f"The fixture {request.fixturename!r} is for a test marked @experiment.trial.", pytrace=False)
        if self._config.getoption("setuponly"):
            slot = slot_of(request.node)
            return Attempt(request.node.stash[PART].experiment, slot, CallLog(slot, None), "none")
        try:
            return self.job_of(request.node).attempt
        except Stop as stop:
            raise pytest.fail.Exception(f"Not run. {stop}", pytrace=False) from None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """A job supplies the run's own arguments. Setting them up as fixtures too is a third of an item's cost."""
        if isinstance(item, pytest.Function) and phase_of(item) == TRIAL:
            factors = item.stash[PART].experiment.design.levels
            item.funcargs.update(dict.fromkeys([*factors, "cell", "repeat", "model", "recorder"]))

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        if phase_of(pyfuncitem) != TRIAL or VISITOR in pyfuncitem.stash:
            return None
        job = self.job_of(pyfuncitem)
        if self._options.mode == "live" and pyfuncitem in self._place:
            self._run_ahead(pyfuncitem)
        pyfuncitem.stash[IS_ERROR] = True  # Until the run has an outcome.
        try:
            ahead = self._ahead.pop(pyfuncitem, None)
            result = ahead.result() if ahead else job.carry_out(pyfuncitem.funcargs)
        except Stop as stop:
            raise pytest.fail.Exception(f"Not run. {stop}", pytrace=False) from None
        pyfuncitem.stash[IS_ERROR] = result.run.outcome == "error"
        if self._options.mode == "replay":
            self._compare(job, result)
        if result.run.outcome in UNANSWERED:
            pytest.fail(f"{result.run.outcome}: {result.run.detail}", pytrace=False)
        if isinstance(result.error, Stop):
            pytest.fail(result.run.detail, pytrace=False)
        if result.error:
            raise result.error
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and PART in item.stash:
            if call.excinfo and isinstance(call.excinfo.value, ForklabError):  # It says all: no traceback is needed.
                report.longrepr = str(call.excinfo.value)
            # A model's text in a message could steer a terminal, and a lone surrogate would crash an xdist worker.
            text = re.sub(r"\x1b\[[\d;]*m", "", report.longreprtext)
            report.longrepr = report.longrepr if printable(text) == text else printable(text)
        job = self.jobs.get(item)
        if call.when == "setup" and call.excinfo and job and job.is_open and item not in self._ahead:
            if report.failed:
                job.fail(call.excinfo.value)
            if isinstance(stop := call.excinfo.value, Stop):
                forget_unfinished_fixtures(job.item)
                report.longrepr = printable(why_unrecorded(job) if isinstance(stop, Unrecorded) else str(stop))
            job.end()
        elif call.when == "call" and report.failed and item.stash.get(IS_ERROR, False):
            report.when = "setup"  # junit and the terminal call it an error only outside the call phase.
        elif call.when == "teardown":
            self.jobs.pop(item, None)
        return report

    def pytest_sessionfinish(self) -> None:
        self.threads.close()

    def _run_ahead(self, item: pytest.Function) -> None:
        """Start the runs that follow this one. Its fixtures are theirs too, and stay up until the last has reported."""
        part, place = item.stash[PART], self._place[item]
        if self._collection.experiments[part.experiment.name].narrow_fixtures():
            return
        # With -x, a failure is seen when its item's turn comes, so little more than one round may be under way.
        reach = place + self.threads.size if self._config.getoption("maxfail") else math.inf
        fixtures: dict[str, Any] = dict(item.funcargs)
        self._launched = max(self._launched, place)
        while self._launched < min(reach, len(self._coming)):
            following = self._coming[self._launched]
            if following is None or following.stash.get(PART, None) is not part:
                break
            self._launched += 1
            if following is item or not is_skipped(following):
                self._ahead[following] = self.threads.submit(partial(self.job_of(following).carry_out, fixtures))

    def _compare(self, job: Job, result: Result) -> None:
        """A replayed run passes when it comes out as recorded."""
        run = result.run
        if isinstance(result.error, Unrecorded):
            pytest.fail(why_unrecorded(job), pytrace=False)
        if run.outcome == "error":
            return
        if not self._options.rescore:
            changes = run.differences(job.recorded) if job.recorded else ["it has calls, but no line in runs.jsonl"]
            if changes:
                listed = "\n".join(f"  {printable(change)}" for change in changes)
                pytest.fail(f"The run's result changed:\n{listed}\nAccept that with --forklab-rescore.", pytrace=False)
        if run.detail:
            pytest.xfail(f"as recorded: {run.outcome if run.outcome != 'ok' else 'failed'}: {run.detail}")


def why_unrecorded(job: Job) -> str:
    if edit := job.attempt.log.edit():
        return (
            f"A request of {job.experiment.name}[{job.slot}] differs from the recorded one:\n{printable(edit)}\n"
            "A study never mixes two versions of a prompt. Undo the edit, or start a new study with "
            "--forklab-study NAME."
        )
    return NOT_RECORDED
