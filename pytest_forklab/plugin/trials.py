"""Executing a trial's item for a job, in whichever process has it, and what its outcome means to pytest."""

from __future__ import annotations

import asyncio
import inspect
import os
import re
import shlex
import tempfile
import traceback
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any, cast

import pytest

from ..calls.masks import Masks, secrets_in_environment
from ..calls.stop import Stop
from ..calls.workspace import FIXED_PATH
from ..engine.jobs import Job, Result
from ..engine.run import Ask, RunContext
from ..engine.settings import Mode
from ..errors import ForklabError, printable
from ..records.packing import map_texts
from ..records.run import UNANSWERED
from .collection import PART, Collection, Phase, phase_of, slot_of
from .internals import (
    arguments_of,
    base_temp,
    finish_teardown,
    forget_unfinished_fixtures,
    pass_arguments,
    run_item,
    tear_down,
)
from .options import Options

IS_ERROR = pytest.StashKey[bool]()
"""Set on an item whose failure, if it has one, is no result of the model's."""


class Trials:
    """A pytest plugin. `problems` has what went wrong in tearing down wide fixtures between two jobs."""

    def __init__(self, config: pytest.Config, options: Options, collection: Collection) -> None:
        self.problems: list[str] = []
        self._config, self._options, self._collection = config, options, collection
        self._running: tuple[pytest.Function, RunContext] | None = None

    def item_of(self, experiment: str, run: str) -> pytest.Function:
        return self._collection.experiments[experiment].trials[run]

    def execute(self, job: Job, ask: Ask | None = None) -> Result:
        """Run the job's item as pytest runs any test. Its reports go into the result, and nowhere else."""
        item = self.item_of(job.experiment, job.run)
        if problem := tear_down(item.session, item):
            self.problems.append(problem)
        context = self._context(item, job, ask)
        self._running = item, context
        try:
            with context.active():
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=item.parent)
        finally:
            self._running = None
        if context.result.run:
            context.result.run.load_calls = None
        return context.result

    def context_of(self, request: pytest.FixtureRequest) -> RunContext:
        if self._running and self._running[0] is request.node:
            return self._running[1]
        if phase_of(request.node) != Phase.TRIAL:
            pytest.fail(f"The fixture {request.fixturename!r} is for a test marked @experiment.trial.", pytrace=False)
        return self._context(request.node, Job("", "", Mode.REPLAY, "none"), None)  # As under --setup-only.

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if not (context := self._context_if_running(item)):
            return None
        context.result.reports += run_item(item)
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if context := self._context_if_running(item):
            pass_arguments(cast(pytest.Function, item), context.arguments | {"forklab_slot": context.slot})

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest) -> Path | None:
        """A trial's `tmp_path` is the run's workspace. pytest's own would be named after the cell."""
        is_pytests = fixturedef.argname == "tmp_path" and fixturedef.func.__module__.startswith("_pytest.")
        if not (is_pytests and (context := self._context_if_running(request.node))):
            return None
        path = Path(tempfile.mkdtemp(prefix="run-", dir=base_temp(self._config)), Path(FIXED_PATH).name)
        path.mkdir()
        context.use_workspace(path)
        fixturedef.cached_result = (path, None, None)
        return path

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """An async trial that no other plugin runs."""
        if not (self._context_if_running(pyfuncitem) and inspect.iscoroutinefunction(inspect.unwrap(pyfuncitem.obj))):
            return None
        returned = pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in arguments_of(pyfuncitem)})
        if inspect.iscoroutine(returned):
            asyncio.run(returned)
        return True

    @pytest.hookimpl(wrapper=True, specname="pytest_pyfunc_call")
    def pytest_conclude_trial(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if not (context := self._context_if_running(pyfuncitem)):
            return (yield)
        pyfuncitem.stash[IS_ERROR] = True
        context.hide_new_secrets()
        try:
            with warnings.catch_warnings(action="ignore", category=pytest.PytestReturnNotNoneWarning):
                yield
        except (KeyboardInterrupt, pytest.exit.Exception):
            raise
        except BaseException as raised:
            if isinstance(raised, pytest.skip.Exception) and not context.log.stop:
                raise
            error = context.conclude(raised)
        else:
            error = context.conclude(None)
        if isinstance(error, pytest.skip.Exception):
            context.result.run = None
        elif run := context.result.run:
            pyfuncitem.stash[IS_ERROR] = not run.is_finished
            if run.outcome in UNANSWERED:
                pytest.fail(f"{run.outcome}: {run.detail}", pytrace=False)
            if isinstance(error, Stop):
                pytest.fail(run.detail, pytrace=False)
        if error:
            raise error
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if PART not in item.stash:
            return report
        context, error = self._context_if_running(item), call.excinfo.value if call.excinfo else None
        if report.failed and isinstance(error, ForklabError | Stop):  # It says all: no traceback is needed.
            report.longrepr = str(error)
        if context and error and report.failed and context.result.run is None and call.when != "teardown":
            context.fail_in_setup(error)
            forget_unfinished_fixtures(cast(pytest.Function, item))
        if context and call.when == "teardown" and isinstance(error, Stop | BaseExceptionGroup):
            finish_teardown(cast(pytest.Function, item))
        if call.when == "call" and report.failed and item.stash.get(IS_ERROR, False):
            report.when = "setup"  # junit and the terminal call it an error only outside the call phase.
        if context and report.failed and call.when == "call" and not isinstance(error, Stop) and context.log.calls:
            report.sections.append(("the end of the transcript", self._transcript(context)))
        if report.longrepr or report.sections or report.user_properties:
            _make_safe(self._config, report, Masks(context.log.masks.secrets if context else secrets_in_environment()))
        return report

    def _transcript(self, context: RunContext) -> str:
        from ..report.transcript import transcript_end

        own = [call for call in context.log.calls if call.scorer is None]
        folder = os.path.relpath(self._options.folder_of(context.experiment), self._config.invocation_params.dir)
        command = shlex.join(["forklab", "show", folder, repr(context.slot)])
        return f"{transcript_end(own)}\nAll of it: {printable(command)}"

    def _context(self, item: pytest.Function, job: Job, ask: Ask | None) -> RunContext:
        experiment = item.stash[PART].experiment
        return RunContext(experiment, slot_of(item), job, self._options.providers, ask=ask, cause_of=_cause_of)

    def _context_if_running(self, item: object) -> RunContext | None:
        return self._running[1] if self._running and self._running[0] is item else None


def _cause_of(error: BaseException) -> str | None:
    if not isinstance(error, AssertionError | pytest.fail.Exception):
        return "trial"
    # pytest-timeout's alarm calls pytest.fail wherever the trial happens to be.
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__))
    return "timeout" if "pytest_timeout" in modules else None


def _make_safe(config: pytest.Config, report: pytest.TestReport, secrets: Masks) -> None:
    """Take credentials out of a report, and spell out what could steer a terminal or break XML."""
    if report.failed:
        text = re.sub(r"\x1b\[[\d;]*m", "", report.longreprtext)
        if printable(secrets.hide(text)) != text:
            value = config.hook.pytest_report_to_serializable(config=config, report=report)
            value["longrepr"] = map_texts(secrets.hide(value["longrepr"]), printable)
            report.longrepr = config.hook.pytest_report_from_serializable(config=config, data=value).longrepr
    elif isinstance(report.longrepr, tuple):
        report.longrepr = (*report.longrepr[:2], secrets.hide(report.longrepr[2]))
    report.sections = [(title, secrets.hide(text)) for title, text in report.sections]
    shown = ((name, value, secrets.hide(str(value))) for name, value in report.user_properties)
    report.user_properties = [(name, value if text == str(value) else text) for name, value, text in shown]
