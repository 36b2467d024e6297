"""Checking that a run which has just finished comes out the same when it is replayed."""

import random
import time
from collections.abc import Callable, Iterable

from ..records.run import Run
from .jobs import Result, Task
from .scheduler import Scheduler

FEWEST_ALONE = 8
LONGEST_FOR_FEWEST = 10.0
SHARE_OF_TIME, SHARE_WITH_WIDE_FIXTURES = 0.01, 0.05


def check_replay(scheduler: Scheduler, task: Task, run: Run, then: Callable[[str | None], None]) -> None:
    """Replay `run` next. `then` gets what varied between the two executions, or None."""

    def compare(task: Task, second: Result) -> None:
        again = second.run
        if again is None:
            what = "It was skipped the second time."
        elif again.cause == "edit":
            what = again.detail
        elif again.cause == "unrecorded":
            what = "The second time it made a call or a recorded step that it had not made the first time."
        else:
            what = "\n".join(again.differences(run)) if again.is_finished else f"The second time: {again.detail}"
        then(cannot_be_replayed(task, what) if what else None)

    scheduler.add_replay(task, run, compare)


def check_alone(
    scheduler: Scheduler, tasks: Iterable[Task], sharing: set[Task], took: float, varied: Callable[[Task, str], None]
) -> None:
    """Replay runs that overlapped, one at a time. The scheduler must have nothing else to do.

    Lanes keep runs apart in memory, but not in a file or a database that they all use, and only a run that is alone
    shows that. All that are known to be `sharing` are replayed, and a sample of the others, for a small share of the
    seconds that the runs `took`. `varied` gets each finding.
    """
    waiting, began, done = list(tasks), time.monotonic(), 0
    random.Random(0).shuffle(waiting)
    waiting.sort(key=lambda task: (task in sharing, bool(task.group)))  # The likeliest to differ go first.
    share = SHARE_WITH_WIDE_FIXTURES if any(task.group for task in waiting) else SHARE_OF_TIME

    def check_next(last: Task | None, difference: str | None) -> None:
        nonlocal done
        if last and difference:
            varied(last, difference)
            waiting[:] = [task for task in waiting if task.study is not last.study]
        allowed = max(share * took, LONGEST_FOR_FEWEST * (done < FEWEST_ALONE))
        if waiting and (waiting[-1] in sharing or time.monotonic() - began < allowed):
            task, done = waiting.pop(), done + 1
            check_replay(scheduler, task, task.study.runs[task.slot.id], lambda found: check_next(task, found))

    check_next(None, None)


def cannot_be_replayed(task: Task, difference: str) -> str:
    return (
        f"{task} cannot be replayed, since two executions of it differ:\n{difference}\n"
        "Wrap a clock, a random id or an outside service with recorded(), or leave varying text in a prompt out of the "
        "comparison with Experiment(ignore=[...]). Reset in each run what an earlier one may leave behind, such as a "
        "list or a cache. If runs share a file or a database, give each its own, or pass --forklab-concurrency=1."
    )
