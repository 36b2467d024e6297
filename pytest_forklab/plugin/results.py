"""The result of an invocation: junit's suite properties, the terminal summary and the exit code."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ..errors import printable
from ..records.call import Json
from ..records.store import Store
from .desk import Desk
from .director import Director
from .internals import add_suite_property
from .options import Options

_COLOURS = {"supported": {"green": True}, "refuted": {"red": True}, "inconclusive": {"yellow": True}}
Line = tuple[str, dict[str, bool]]


class Results:
    def __init__(self, config: pytest.Config, options: Options, desk: Desk, director: Director) -> None:
        self._config, self._options, self._desk, self._director = config, options, desk, director
        self._studies = director.studies
        self._halted: str | None = None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        gateway = self._desk.gateway
        self._halted = gateway.inner.halted if gateway else None
        self._director.end()
        for name, facts in self._studies.facts.items():
            for key, value in self._properties(facts):
                add_suite_property(self._config, f"forklab.{name}.{key}", value)
        yield
        short = self._options.mode == "live" and (self._director.finals.unsupported or self._halted)
        if session.exitstatus == pytest.ExitCode.OK and (short or self._desk.blocked or self._studies.problems):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        """When one cause stops many runs, junit has an error for each, and the terminal says it once."""
        errors = terminalreporter.stats.get("error", [])
        causes = [cause for cause in (self._desk.blocked, self._halted) if cause]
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

    def _properties(self, facts: Json) -> Iterator[tuple[str, object]]:
        yield from {"mode": self._options.mode, "model": facts["model"], "study": facts["study"]}.items()
        yield from {"runs": facts["finished"], "planned": facts["planned"]}.items()
        yield "cost_usd", f"{facts['cost_usd']['total']:.6f}"
        if facts["fake"]:
            yield "fake", facts["fake"]
        for name, entry in self._hypotheses(facts):
            value = (entry.get("estimate") or {}).get("value", (entry.get("movement") or {}).get("p"))
            yield f"{name}.verdict", "deleted" if entry["deleted"] else entry["verdict"]
            yield f"{name}.estimate", "" if value is None else f"{value:.6g}"
            yield f"{name}.registered", entry["registered"]

    def _hypotheses(self, facts: Json) -> list[tuple[str, Json]]:
        judged = self._director.finals.judged[facts["experiment"]]
        return [(name, entry) for name, entry in facts["hypotheses"].items() if name in judged or entry["deleted"]]

    def _study(self, name: str, facts: Json) -> Iterator[Line]:
        store = self._desk.stores[name]
        if not store.plan:
            studies = ", ".join(sorted(plan.parent.name for plan in store.folder.parent.glob("*/plan.json")))
            yield (
                f"{name}: there is no study at {self._near(store.folder)}. Recorded: {studies or 'none'}.",
                {"red": True},
            )
            return
        what = f"FAKE ({facts['fake']}), no finding about any model" if facts["fake"] else facts["model"]
        yield f"{name}: {what}{', pilot' if facts['mode'] == 'pilot' else ''}", {"bold": True}
        for test, entry in self._hypotheses(facts):
            verdict = "deleted" if entry["deleted"] else entry["verdict"]
            label = " (post-hoc)" if entry["registered"] == "post-hoc" else ""
            yield f"  {verdict:<13}{test}{label}", _COLOURS.get(verdict, {})
            own = [reason for reason in entry["reasons"] if reason not in facts["post_hoc"]]
            yield from ((f"{'':15}{text}", {}) for text in [entry.get("summary"), *own] if text)
        yield from ((f"  post-hoc: {reason}", {"yellow": True}) for reason in facts["post_hoc"])
        planned = min(self._options.pilot or facts["planned"], facts["planned"])
        others = ", ".join(f"{count} {outcome}" for outcome, count in facts["outcomes"].items() if outcome != "ok")
        scored = f"{facts['outcomes'].get('ok', 0)} of {planned} runs scored{f' ({others})' if others else ''}"
        yield f"  {scored}, {facts['calls']} calls, {_cost(facts, store)}; in {self._near(store.folder)}", {}
        if failed := store.journal.tool_errors:
            listed = ", ".join(f"{name} {count} times" for name, count in failed.most_common(5))
            yield f"  tools answered with an error: {listed}", {"yellow": True}
        if waiting := self._waiting(store):
            yield f"  waiting for a person ({waiting}): forklab approve {self._near(store.folder)}", {}

    def _waiting(self, store: Store) -> int:
        asks = any(file["approval"] for run in store.runs.values() for file in run.files.values())
        if not (asks and store.writes) or self._studies.problems:
            return 0
        from ..records.approvals import approvals
        from ..records.study import Study

        return sum(entry["state"] == "pending" for entry in approvals(Study(store.folder)))

    def _money(self) -> list[Line]:
        if self._options.mode != "live" or not self._studies.facts:
            return []
        if not self._desk.gateway:
            return [("Nothing needed buying.", {})]
        left = sum(
            facts["planned"] - facts["finished"] - facts["outcomes"].get("not_needed", 0)
            for facts in self._studies.facts.values()
        )
        texts = self._desk.gateway.inner.summary(left)
        if any(store.journal.open_batches for store in self._desk.stores.values()):
            texts.append("A batch is still out. Run the same command to collect it.")
        return [(text, {}) for text in texts]

    def _near(self, path: os.PathLike[str]) -> str:
        near = os.path.relpath(path, self._config.invocation_params.dir)
        return os.fspath(path) if near.startswith(f"..{os.sep}..") else near


def _cost(facts: Json, store: Store) -> str:
    costs, earlier = facts["cost_usd"], store.earlier_cost
    parts = [f"{_usd(earlier)} earlier"] if 0 < earlier < costs["total"] - 1e-9 else []
    parts += [f"{_usd(costs[key])} {key}" for key in ("judges", "warming") if costs[key]]
    return _usd(costs["total"]) + (f" ({', '.join(parts)})" if parts else "")


def _usd(amount: float) -> str:
    return f"USD {amount:.4f}" if 0 < amount < 0.1 else f"USD {amount:.2f}"
