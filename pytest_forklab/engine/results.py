"""What becomes of a result that was just bought: its place in the study, and its report."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..records.open_study import OpenStudy
from ..records.run import Run
from .jobs import Result, Task
from .preflight import cannot_be_replayed, check_replay
from .scheduler import Override, Scheduler
from .settings import Mode

FEWEST_RUNS_FOR_BROKEN = 3


class LiveResults:
    """Takes each result, with two checks.

    An experiment's first finished run is replayed, and if it comes out otherwise no more is bought. A run in which a
    tool raised is an error for as long as that tool has never worked: a broken tool is not the model's answer.
    Each of `observers` is called with every finished run, and may stop its experiment.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.observers: list[Callable[[Task, Run], None]] = []
        self._scheduler = scheduler
        self._replayed: set[str] = set()
        self._working_tools: defaultdict[str, set[str]] = defaultdict(set)
        self._calls_reached: dict[Task, int] = {}
        self._held: list[tuple[Task, Result]] = []

    def take(self, task: Task, result: Result) -> None:
        study, run = task.study, result.run
        if run is None:
            self._scheduler.report(task, result)
        elif not run.is_finished:
            study.set_run(run)
            if not (self._scheduler.is_stopping and run.cause in ("stopped", "crash")):
                self._scheduler.report(task, result)
        else:
            self._note_tools(study, run)
            suspect = next(iter(self._suspects(study, run)), None)
            study.set_run(_as_tool_error(run, suspect) if suspect else run, result.texts)
            study.save_runs()
            for observe in self.observers:
                observe(task, run)
            if suspect:
                self._held.append((task, result))
            elif study.name in self._replayed or self._scheduler.is_stopping:
                self._scheduler.report(task, result)
            else:
                self._replayed.add(study.name)
                check_replay(self._scheduler, task, result, partial(self._after_replay, task, result))

    def check_progress(self, task: Task, run: Run) -> None:
        """Replay a run that waits for a batch and has come no further than last time.

        A trial whose requests vary would never use a batch's reply, and would buy a new one each turn.
        """

        def then(task: Task, again: Result) -> None:
            if again.run and again.run.cause == "edit":
                self._after_replay(task, again, cannot_be_replayed(task, again.run.detail))

        if len(run.call_ids) <= self._calls_reached.get(task, -1):
            self._scheduler.add([task], Mode.REPLAY, then)
        self._calls_reached[task] = len(run.call_ids)

    def settle_tools(self) -> None:
        """Once a round of runs has ended, decide which of the tools that have never worked are broken."""
        held, self._held = self._held, []
        broken = {study: self._broken(study) for study in {task.study for task, _ in held}}
        for study, tools in broken.items():
            for run in [run for run in study.runs.values() if run.is_finished]:
                if tool := next((name for name in self._suspects(study, run) if name in tools), None):
                    study.set_run(_as_tool_error(run, tool))
        for task, result in held:
            assert result.run
            tool = next((name for name in self._suspects(task.study, result.run) if name in broken[task.study]), None)
            run = _as_tool_error(result.run, tool) if tool else result.run
            task.study.set_run(run, result.texts)
            self._scheduler.report(task, result, Override("error", run.detail) if tool else None)
        for study in broken:
            study.save_runs()

    def _after_replay(self, task: Task, result: Result, varied: str | None) -> None:
        if varied:
            task.study.set_run(task.failed("varies", varied))
            self._scheduler.stop(task.study.name, varied, "varies")
        self._scheduler.report(task, result, Override("error", varied) if varied else None)

    def _note_tools(self, study: OpenStudy, run: Run) -> None:
        self._working_tools[study.name].update(
            name for name, uses in run.tools.items() if uses["uses"] > uses["errors"]
        )

    def _suspects(self, study: OpenStudy, run: Run) -> list[str]:
        """The tools that raised in this run, and have not worked in any."""
        return [
            name for name, uses in run.tools.items() if uses["raised"] and name not in self._working_tools[study.name]
        ]

    def _broken(self, study: OpenStudy) -> set[str]:
        for run in study.runs.values():
            self._note_tools(study, run)
        tried = Counter(name for run in study.runs.values() for name in self._suspects(study, run))
        return {name for name, runs in tried.items() if runs >= min(FEWEST_RUNS_FOR_BROKEN, len(study.design))}


def _as_tool_error(run: Run, tool: str) -> Run:
    detail = (
        f"The tool {tool} has never worked in this study: {run.tools[tool]['first_error']}\n"
        "Mend it and run the same command again. If it is meant to fail, have it raise ToolError."
    )
    return replace(run, outcome="error", cause="tool", detail=detail, measures={}, files={})
