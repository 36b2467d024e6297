"""Passing a run's reports to pytest, and what an invocation says while it runs."""

from __future__ import annotations

import builtins
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, Literal

import pytest

from ..engine.jobs import Task
from ..engine.scheduler import Override
from ..errors import printable
from .internals import add_case_output, node_id
from .trials import Trials

# Make sure of a line below pytest's, save the cursor, write there without wrapping, and go back.
_STATUS = "\033D\033[A\0337\033[B\r\033[K\033[?7l{}\033[?7h\0338"
_FIELDS_OF_A_REPORT = len(vars(pytest.TestReport("", ("", 0, ""), {}, "passed", None, "call")))


class PytestReporter:
    """The engine's Reporter. `describe_run` gives the text for a run's test case in junit, if any."""

    def __init__(self, session: pytest.Session, trials: Trials, describe_run: Callable[[Task], str | None]) -> None:
        self._session, self._trials, self._describe_run = session, trials, describe_run
        self._terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        self._has_screen = bool(self._terminal) and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._status = ""

    @property
    def is_stopping(self) -> bool:
        return bool(self._session.shouldfail or self._session.shouldstop)

    def report(self, task: Task, reports: list[Any], override: Override | None) -> None:
        item = self._trials.item_of(*task.key)
        for warning in (each for each in reports if isinstance(each, list)):
            _warn(item, *warning)
        reports = [each for each in reports if not isinstance(each, list)]
        if reports and isinstance(reports[0], dict):
            keywords = dict.fromkeys(item.keywords, 1)
            reports = [_deserialize(item, report, keywords) for report in reports]
        self._log(item, _overridden(item, reports, override) if override else reports, self._describe_run(task))

    def report_not_run(self, item: pytest.Item, reason: str) -> None:
        self._log(item, _overridden(item, [], Override("error", f"Not run. {reason}")), None)

    def _log(self, item: pytest.Item, reports: list[pytest.TestReport], text: str | None) -> None:
        self.show_status("")
        hooks, config = item.ihook, item.config
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        for report in reports:
            if report.keywords == reports[0].keywords:  # pytest keeps every report until it ends.
                report.keywords = reports[0].keywords
            if report.when == "teardown" and text:
                add_case_output(config, report, printable(text))
            hooks.pytest_runtest_logreport(report=report)
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)

    def tell(self, text: str) -> None:
        if self._terminal:
            self.show_status("")
            self._terminal.write_line(f"forklab: {printable(text)}")
            self._terminal.flush()

    def show_status(self, text: str) -> None:
        if self._terminal and self._has_screen and (text or self._status):
            self._status = text
            self._terminal.flush()
            sys.stdout.write(_STATUS.format(text))
            sys.stdout.flush()


class LaneReports:
    """A pytest plugin for a lane. It gathers what a job tells pytest on the side: warnings, and subtests' reports."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._warnings: list[list[Any]] = []
        self._subtests: list[pytest.TestReport] = []

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":
            said = warning_message
            self._warnings.append([str(said.message), said.category.__name__, said.filename, said.lineno])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._subtests.append(report)

    def as_json(self, reports: list[pytest.TestReport]) -> list[Any]:
        """The reports of the job that has just ended, each a dict, and its warnings, each a list."""
        in_order = [*reports[:1], *self._subtests, *reports[1:]]
        values = [*self._warnings, *(_serialize(self._config, report) for report in in_order)]
        self._warnings, self._subtests = [], []
        return values


def _warn(item: pytest.Item, text: str, category: str, filename: str, line: int) -> None:
    kind = getattr(builtins, category, None) or type(category, (Warning,), {})
    warning = warnings.WarningMessage(kind(text), kind, filename, line)
    details = {"warning_message": warning, "when": "runtest", "nodeid": item.nodeid, "location": None}
    item.ihook.pytest_warning_recorded.call_historic(kwargs=details)


def _serialize(config: pytest.Config, report: pytest.TestReport) -> dict[str, Any]:
    """Most reports only say that a phase passed, and those need only their times."""
    has_more = report.sections or report.user_properties or len(vars(report)) > _FIELDS_OF_A_REPORT
    if type(report) is pytest.TestReport and report.passed and not has_more:
        return {"when": report.when, "duration": report.duration, "start": report.start, "stop": report.stop}
    properties = report.user_properties
    report.user_properties = [(name, v if isinstance(v, int | float | None) else str(v)) for name, v in properties]
    value = config.hook.pytest_report_to_serializable(config=config, report=report)
    plain = (str, int, float, list, tuple, dict, type(None))
    return {key: item for key, item in value.items() if isinstance(item, plain)}


def _deserialize(item: pytest.Item, value: dict[str, Any], keywords: Any) -> Any:
    if "outcome" not in value:
        return pytest.TestReport(node_id(item), item.location, keywords, "passed", None, **value)
    # JSON has no tuples, and pytest insists on them.
    value |= {key: tuple(value[key]) for key in ("location", "longrepr") if isinstance(value[key], list)}
    value |= {key: list(map(tuple, value[key])) for key in ("sections", "user_properties")}
    return item.config.hook.pytest_report_from_serializable(config=item.config, data=value)


def _overridden(item: pytest.Item, reports: list[pytest.TestReport], override: Override) -> list[pytest.TestReport]:
    """The reports of an item that ended as `override` says, with the output and time of its real execution."""
    sections, message = reports[-1].sections if reports else [], printable(override.message)

    def report(
        when: Literal["setup", "call", "teardown"], outcome: Any = "passed", said: Any = None, **more: Any
    ) -> pytest.TestReport:
        keywords: Any = dict.fromkeys(item.keywords, 1)
        return pytest.TestReport(item.nodeid, item.location, keywords, outcome, said, when, sections, **more)

    duration = sum(each.duration for each in reports[:-1])
    ending = reports[-1] if reports else report("teardown")
    if override.outcome == "error":
        return [report("setup", "failed", message, duration=duration), ending]
    if override.outcome == "skipped":
        return [report("setup", "skipped", (str(item.path), (item.location[1] or 0) + 1, message)), ending]
    if override.outcome == "failed":
        return [report("setup"), report("call", "failed", message, duration=duration), ending]
    return [report("setup"), report("call", "skipped", message, duration=duration, wasxfail=message), ending]
