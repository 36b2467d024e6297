"""What becomes of a result that was just bought: its place in the study, and its report."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from ..records.run import Run
from .broken_tools import as_tool_error, broken_tools, failing_tools, working_tools
from .jobs import Result, Task
from .replay_checks import cannot_be_replayed, check_alone, check_replay
from .scheduler import Override, Scheduler
from .settings import Mode


class LiveResults:
    """Takes each result, with two checks.

    An experiment's first finished run is replayed at once, and others at the end. If one comes out
    otherwise, no more is bought. A run in which a tool raised is an error for as long as that tool has never worked.
    Each of `observers` is called with every finished run, and may stop its experiment.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.observers: list[Callable[[Task, Run], None]] = []
        self._scheduler = scheduler
        self._replayed: set[str] = set()
        self._working_tools: defaultdict[str, set[str]] = defaultdict(set)
        self._calls_reached: dict[Task, int] = {}
        self._finished: list[Task] = []
        self._users: defaultdict[str, set[Task]] = defaultdict(set)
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
            self._finished.append(task)
            for name in result.used_outside:
                self._users[name].add(task)
            self._working_tools[study.name] |= working_tools([run])
            suspect = failing_tools(run, self._working_tools[study.name])
            study.set_run(as_tool_error(run, suspect), result.texts)
            study.save_runs()
            for observe in self.observers:
                observe(task, run)
            if suspect:
                self._held.append((task, result))
            elif study.name in self._replayed or self._scheduler.is_stopping:
                self._scheduler.report(task, result)
            else:
                self._replayed.add(study.name)
                check_replay(self._scheduler, task, run, partial(self._after_replay, task, result))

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
        broken = {study: broken_tools(study) for study in {task.study for task, _ in held}}
        for study, tools in broken.items():
            for run in [run for run in study.runs.values() if run.is_finished]:
                study.set_run(as_tool_error(run, tools))
        for task, result in held:
            assert result.run
            run = as_tool_error(result.run, broken[task.study])
            task.study.set_run(run, result.texts)
            self._scheduler.report(task, result, None if run.is_finished else Override("error", run.detail))
        for study in broken:
            study.save_runs()

    def check_alone(self, took: float) -> None:
        """Once all runs have ended, after `took` seconds: if one comes out otherwise alone, none of them counts."""

        def varied(found: Task, difference: str) -> None:
            self._scheduler.stopped[found.study.name] = difference, "varies"
            self._drop_results(found)

        finished = [task for task in self._finished if task.study.is_finished(task.slot.id)]
        for task in {task.study: task for task in finished if self._has_varied(task)}.values():
            self._drop_results(task)
        if len(finished) > 1 and self._scheduler.settings.concurrency > 1:
            shared = {name: tasks for name, tasks in self._users.items() if len(tasks) > 1}
            if shared:
                self._scheduler.reporter.tell(f"Runs share {min(shared)}, so each of them is replayed alone.")
            unchecked = (task for task in finished if not self._has_varied(task))
            check_alone(self._scheduler, unchecked, set[Task]().union(*shared.values()), took, varied)

    def _has_varied(self, task: Task) -> bool:
        return self._scheduler.stopped.get(task.study.name, ("", ""))[1] == "varies"

    def _drop_results(self, found: Task) -> None:
        """Their calls stay, so a mended trial gets its results for free."""
        for task in (task for task in self._finished if task.study is found.study):
            was_counted = task.study.is_finished(task.slot.id)
            task.study.set_run(task.failed("varies", "Another run of this trial could not be replayed."))
            if was_counted:
                self._scheduler.report_as_error(task, self._scheduler.stopped[found.study.name][0])
        found.study.save_runs()

    def _after_replay(self, task: Task, result: Result, varied: str | None) -> None:
        if varied:
            task.study.set_run(task.failed("varies", varied))
            self._scheduler.stop(task.study.name, varied, "varies")
        self._scheduler.report(task, result, Override("error", varied) if varied else None)
