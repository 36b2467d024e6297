"""The end of an invocation: the terminal summary and the exit code."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ..engine.settings import Mode
from ..errors import printable, usd
from ..records.call import Json
from ..records.open_study import OpenStudy
from ..report import wording
from ..report.numbers import counted
from ..report.pilot import pilot_lines
from ..report.terminal import Line, changed_case_lines, figure_table_lines, verdict_lines
from .hypotheses import Hypotheses
from .internals import add_error_case
from .junit import add_properties
from .options import Options
from .studies import Studies

_MARKUP: dict[str | None, dict[str, bool]] = {
    "heading": {"bold": True},
    "supported": {"green": True},
    "refuted": {"red": True},
    "error": {"red": True},
    "inconclusive": {"yellow": True},
    "warning": {"yellow": True},
}


class Summary:
    """A pytest plugin for the controlling process."""

    def __init__(self, config: pytest.Config, options: Options, studies: Studies, hypotheses: Hypotheses) -> None:
        self._config, self._options, self._studies, self._judging = config, options, studies, hypotheses

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        studies = self._studies
        studies.conclude(self._judging.judged, self._judging.figures, self._judging.original_verdict)
        for name, facts in studies.facts.items():
            add_properties(self._config, self._options.mode, facts, self._hypotheses(facts), self._page(name))
        faults = list(filter(None, dict.fromkeys([studies.blocked, *studies.stop_reasons, *studies.problems])))
        if faults and not session.testsfailed:  # Or a reader of junit alone would see nothing wrong.
            add_error_case(self._config, printable("\n".join(faults)))
        yield
        if session.exitstatus == pytest.ExitCode.OK and (self._judging.unsupported or faults):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        """When one cause stops many runs, junit has an error for each, and the terminal says it once."""
        errors = terminalreporter.stats.get("error", [])
        causes = list(filter(None, dict.fromkeys([self._studies.blocked, *self._studies.stop_reasons])))
        shown: dict[str, Any] = {}
        for report in errors:
            said = getattr(getattr(report.longrepr, "reprcrash", None), "message", str(report.longrepr))
            if not any(printable(cause)[:500] in said for cause in causes):
                shown.setdefault(wording.without_numbers(said), report)
        if errors:
            terminalreporter.stats["error"] = list(shown.values())
        try:
            yield
        finally:
            if errors:
                terminalreporter.stats["error"] = errors
        width = self._config.get_terminal_writer().fullwidth
        lines = [line for name, facts in self._studies.facts.items() for line in self._study(name, facts, width)]
        lines += self._money() + [(text, "error") for text in [*causes, *self._studies.problems]]
        if hidden := len(errors) - len(shown):
            lines.append((f"Errors like {'those' if shown else 'that'}, not shown: {hidden}.", None))
        if lines:
            terminalreporter.write_sep("=", "forklab")
        for text, kind in lines:
            # In a log a line stays whole, so that it can be searched for.
            fitted = _fitted(printable(text), width) if terminalreporter.isatty() else printable(text)
            terminalreporter.write_line(fitted, **_MARKUP.get(kind, {}))

    def _hypotheses(self, facts: Json) -> list[str]:
        judged = self._judging.judged[facts["experiment"]]
        entries = facts["hypotheses"].items()
        return [name for name, entry in entries if name in judged or entry["deleted"]]

    def _page(self, name: str) -> str | None:
        path = self._studies.opened[name].folder / "report.html"
        return self._near(path) if self._options.mode != Mode.FAKE and path.exists() else None

    def _study(self, name: str, facts: Json, width: int) -> Iterator[Line]:
        study = self._studies.opened[name]
        if not study.plan:
            studies = ", ".join(sorted(plan.parent.name for plan in study.folder.parent.glob("*/plan.json")))
            yield f"{name}: there is no study at {self._near(study.folder)}. Recorded: {studies or 'none'}.", "error"
            return
        fake = facts["fake"] and f"FAKE ({facts['fake']}), no finding about any model"
        what = fake or wording.answered_by(facts) or "no model has answered"
        yield f"{name}: {what}{', pilot' if facts['mode'] == 'pilot' else ''}", "heading"
        yield from verdict_lines(facts, self._hypotheses(facts))
        tables = figure_table_lines(facts, width - 2) if self._judging.figures[name] else []
        yield from ((f"  {text}", None) for text in [*changed_case_lines(facts), *tables])
        if facts["mode"] == "pilot":
            yield from ((f"  {text}", None) for text in pilot_lines(study.design, study.counted(), study.last_pilot))
        totals = f"{wording.progress(facts)}, {counted(facts['calls'], 'call')}, {_cost(facts, study)}"
        yield f"  {totals}; in {self._near(study.folder)}", None
        warnings = [*wording.other_endpoints(facts), *wording.origins(facts), wording.tool_errors(facts)]
        yield from ((f"  {text}", "warning") for text in warnings if text)
        if waiting := self._waiting(study):
            yield f"  waiting for a person ({waiting}): forklab approve {self._near(study.folder)}", None
        if page := self._page(name):
            yield f"  page: {page}", None

    def _waiting(self, study: OpenStudy) -> int:
        asks = any(file["approval"] for run in study.runs.values() for file in run.files.values())
        if not (asks and study.writes) or self._studies.problems:
            return 0
        from ..records.approvals import approvals
        from ..records.study import Study

        return sum(entry["state"] == "pending" for entry in approvals(Study(study.folder)))

    def _money(self) -> list[Line]:
        if self._options.mode != Mode.LIVE or not self._studies.facts:
            return []
        if not self._studies.gateway:
            return [("Nothing needed buying.", None)]
        left = sum(
            facts["planned"] - facts["finished"] - facts["outcomes"].get("not_needed", 0)
            for facts in self._studies.facts.values()
        )
        texts = self._studies.gateway.summary(left)
        batches = (lines for study in self._studies.opened.values() for lines in study.journal.open_batches.values())
        if out := [line.get("reserved_usd", 0.0) for lines in batches for line in lines if line["kind"] == "queued"]:
            texts.append(
                f"A batch is still out with {counted(len(out), 'call')}, for which up to {usd(sum(out))} is owed. "
                "Run the same command to collect it."
            )
        return [(text, None) for text in texts]

    def _near(self, path: os.PathLike[str]) -> str:
        near = os.path.relpath(path, self._config.invocation_params.dir)
        return os.fspath(path) if near.startswith(f"..{os.sep}..") else near


def _cost(facts: Json, study: OpenStudy) -> str:
    costs, earlier = facts["cost_usd"], study.earlier_cost
    parts = [f"{usd(earlier)} earlier"] if 0 < earlier < costs["total"] - 1e-9 else []
    parts += [f"{usd(costs[key])} {key}" for key in ("judges", "warming") if costs[key]]
    return usd(costs["total"]) + (f" ({', '.join(parts)})" if parts else "")


def _fitted(text: str, width: int) -> str:
    """A line broken between words, with its indentation kept. Paths stay whole."""
    if len(text) <= width or "\n" in text:
        return text
    indent = " " * (len(text) - len(text.lstrip()))
    return textwrap.fill(text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
