"""The end of an invocation: the terminal summary and the exit code."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import pytest

from ..engine.settings import Mode
from ..errors import printable
from ..records.call import Json
from ..records.open_study import OpenStudy
from .hypotheses import Hypotheses
from .junit import add_properties
from .options import Options
from .studies import Studies

_COLOURS = {"supported": {"green": True}, "refuted": {"red": True}, "inconclusive": {"yellow": True}}
Line = tuple[str, dict[str, bool]]


class Summary:
    """A pytest plugin for the controlling process."""

    def __init__(self, config: pytest.Config, options: Options, studies: Studies, hypotheses: Hypotheses) -> None:
        self._config, self._options, self._studies, self._judging = config, options, studies, hypotheses

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        studies = self._studies
        studies.conclude(self._judging.judged, self._judging.figures, self._judging.original_verdict)
        for facts in studies.facts.values():
            add_properties(self._config, self._options.mode, facts, self._hypotheses(facts))
        yield
        short = self._judging.unsupported or studies.blocked or studies.stop_reasons or studies.problems
        if session.exitstatus == pytest.ExitCode.OK and short:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        """When one cause stops many runs, junit has an error for each, and the terminal says it once."""
        errors = terminalreporter.stats.get("error", [])
        causes = [cause for cause in (self._studies.blocked, *self._studies.stop_reasons) if cause]
        shown: dict[str, Any] = {}
        for report in errors:
            said = getattr(getattr(report.longrepr, "reprcrash", None), "message", str(report.longrepr))
            if not any(printable(cause)[:500] in said for cause in causes):
                shown.setdefault(said, report)
        if errors:
            terminalreporter.stats["error"] = list(shown.values())
        try:
            yield
        finally:
            if errors:
                terminalreporter.stats["error"] = errors
        lines = [line for name, facts in self._studies.facts.items() for line in self._study(name, facts)]
        lines += self._money() + [(text, {"red": True}) for text in [*causes, *self._studies.problems]]
        if hidden := len(errors) - len(shown):
            lines.append((f"Errors like {'those' if shown else 'that'}, not shown: {hidden}.", {}))
        if lines:
            terminalreporter.write_sep("=", "forklab")
        for text, markup in lines:
            terminalreporter.write_line(printable(text), **markup)

    def _hypotheses(self, facts: Json) -> list[tuple[str, Json]]:
        judged = self._judging.judged[facts["experiment"]]
        return [(name, entry) for name, entry in facts["hypotheses"].items() if name in judged or entry["deleted"]]

    def _study(self, name: str, facts: Json) -> Iterator[Line]:
        study = self._studies.opened[name]
        if not study.plan:
            studies = ", ".join(sorted(plan.parent.name for plan in study.folder.parent.glob("*/plan.json")))
            yield (
                f"{name}: there is no study at {self._near(study.folder)}. Recorded: {studies or 'none'}.",
                {"red": True},
            )
            return
        what = f"FAKE ({facts['fake']}), no finding about any model" if facts["fake"] else facts["model"]
        yield f"{name}: {what}{', pilot' if facts['mode'] == 'pilot' else ''}", {"bold": True}
        for test, entry in self._hypotheses(facts):
            verdict = entry["verdict"] or next(word for word in ("deleted", "error", "skipped") if entry.get(word))
            label = " (post-hoc)" if entry["registered"] == "post-hoc" else ""
            yield f"  {verdict:<13}{test}{label}", _COLOURS.get(verdict, {})
            own = [reason for reason in entry["reasons"] if reason not in facts["post_hoc"]]
            yield from ((f"{'':15}{text}", {}) for text in [entry.get("summary"), *own] if text)
        yield from ((f"  post-hoc: {reason}", {"yellow": True}) for reason in facts["post_hoc"])
        planned = min(self._options.pilot or facts["planned"], facts["planned"])
        others = ", ".join(f"{count} {outcome}" for outcome, count in facts["outcomes"].items() if outcome != "ok")
        scored = f"{facts['outcomes'].get('ok', 0)} of {planned} runs scored{f' ({others})' if others else ''}"
        yield f"  {scored}, {facts['calls']} calls, {_cost(facts, study)}; in {self._near(study.folder)}", {}
        for provider, address in facts["endpoints"].items():
            known = self._options.providers.get(provider)
            if not (known and replace(known, url=address).is_default):
                yield f"  {provider} answered from {address}", {"yellow": True}
        if failed := Counter[str](facts["tool_errors"]):
            listed = ", ".join(f"{name} {count} times" for name, count in failed.most_common(5))
            yield f"  tools answered with an error: {listed}", {"yellow": True}
        if waiting := self._waiting(study):
            yield f"  waiting for a person ({waiting}): forklab approve {self._near(study.folder)}", {}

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
            return [("Nothing needed buying.", {})]
        left = sum(
            facts["planned"] - facts["finished"] - facts["outcomes"].get("not_needed", 0)
            for facts in self._studies.facts.values()
        )
        texts = self._studies.gateway.summary(left)
        if any(study.journal.open_batches for study in self._studies.opened.values()):
            texts.append("A batch is still out. Run the same command to collect it.")
        return [(text, {}) for text in texts]

    def _near(self, path: os.PathLike[str]) -> str:
        near = os.path.relpath(path, self._config.invocation_params.dir)
        return os.fspath(path) if near.startswith(f"..{os.sep}..") else near


def _cost(facts: Json, study: OpenStudy) -> str:
    costs, earlier = facts["cost_usd"], study.earlier_cost
    parts = [f"{_usd(earlier)} earlier"] if 0 < earlier < costs["total"] - 1e-9 else []
    parts += [f"{_usd(costs[key])} {key}" for key in ("judges", "warming") if costs[key]]
    return _usd(costs["total"]) + (f" ({', '.join(parts)})" if parts else "")


def _usd(amount: float) -> str:
    return f"USD {amount:.4f}" if 0 < amount < 0.1 else f"USD {amount:.2f}"
