"""Carrying out runs in the controlling process, unreported: to check the records, or to buy in rounds."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pytest

from ..calls.log import Unrecorded
from ..errors import ForklabError
from ..records.run import FINISHED, Run
from .collection import Collected, slot_of
from .desk import Desk
from .internals import is_skipped
from .jobs import Job
from .options import Options
from .trials import Trials, why_unrecorded
from .visits import SetupFailed, visit


class Rehearsal:
    def __init__(self, options: Options, desk: Desk, trials: Trials) -> None:
        self._options, self._desk, self._trials = options, desk, trials

    def check(self, collected: Collected) -> str | None:
        """Run everything that has records against them, selected or not. Raises if the trial no longer fits them.

        Gives a run that now scores otherwise although its recorded result stands, beside which nothing may be bought.
        """
        store = self._desk.stores[collected.experiment.name]
        drifted: list[str] = []

        def inspect(job: Job) -> None:
            result = job.result
            if result is None:
                return
            if result.run.outcome != "error":
                if changes := result.run.differences(store.runs[job.slot.id]):
                    drifted.append(f"{job.item.nodeid} ({changes[0]})")
                return
            was_whole = job.recorded is not None and job.recorded.outcome in FINISHED
            if not isinstance(result.error, Unrecorded):
                if was_whole or job.attempt.log.unused():
                    raise ForklabError(
                        f"{job.item.nodeid} now fails on its recorded calls, so they cannot be checked. "
                        f"{result.run.detail} (-m replay shows where.)"
                    )
            elif job.attempt.log.edit() or (was_whole and self._options.rescore):
                raise ForklabError(why_unrecorded(job))
            elif was_whole:
                store.replace(result.run)

        finished = {run.id for run in store.recorded_results}
        ids = ((item, slot_of(item).id) for item in collected.trials)
        recorded = [item for item, run in ids if run in finished or store.journal.has_calls(run)]
        recorded.sort(key=lambda item: slot_of(item).id not in finished)  # A whole run shows an edit soonest.
        rehearse(self._trials, collected, recorded, partial(self._job, offline=True), inspect, skipped_too=True)
        return next(iter(drifted), None)

    def buy(self, wanted: dict[Collected, list[pytest.Function]]) -> None:
        """See these runs through. In a batch each is set aside at its first new call, and restarted when that is in."""
        gateway = self._desk.gateway
        waiting: dict[object, tuple[Collected, pytest.Function]] = {}

        def note(collected: Collected, job: Job) -> None:
            if job.result and isinstance(job.result.error, Unrecorded):
                waiting[collected.experiment.name, job.slot.id] = (collected, job.item)

        while gateway:
            for collected, items in wanted.items():
                make = partial(self._job, offline=False)
                rehearse(self._trials, collected, items, make, partial(note, collected), overlap=True)
            if not waiting or gateway.inner.halted:
                return
            wanted = {}
            for run in gateway.soon(gateway.inner.batch_turn()).result():
                if run in waiting:
                    collected, item = waiting.pop(run)
                    wanted.setdefault(collected, []).append(item)

    def set_aside(self, collected: Collected, items: list[pytest.Function]) -> None:
        store = self._desk.stores[collected.experiment.name]
        for slot in map(slot_of, items):
            if not store.journal.has_calls(slot.id):
                store.replace(Run(slot.cell, slot.repeat, "not_needed"))

    def _job(self, item: pytest.Function, *, offline: bool) -> Job:
        return Job(item, self._desk, self._options, offline=offline)


def rehearse(
    trials: Trials,
    collected: Collected,
    items: list[pytest.Function],
    make: Callable[[pytest.Function], Job],
    then: Callable[[Job], None],
    *,
    overlap: bool = False,
    skipped_too: bool = False,
) -> None:
    """Carry out a job for each item. They share one item's fixtures where they can.

    With `skipped_too`, a skipped item is carried out as well, unless the whole trial is skipped.
    """

    def one(job: Job, fixtures: dict[str, Any]) -> None:
        try:
            job.carry_out(fixtures)
        except pytest.skip.Exception:
            return
        then(job)

    def all_of(host: Job, group: list[pytest.Function], fixtures: dict[str, Any]) -> None:
        jobs = (host if item is host.item else make(item) for item in group)
        if overlap:
            for future in [trials.threads.submit(partial(one, job, fixtures)) for job in jobs]:
                future.result()
        else:
            for job in jobs:
                one(job, fixtures)

    if not skipped_too:
        items = [item for item in items if not is_skipped(item)]
    any_host = next((item for item in [*items, *collected.trials] if not is_skipped(item)), None)
    if not (items and any_host):
        return
    narrow = collected.narrow_fixtures()
    for item, group in [(item, [item]) for item in items] if narrow else [(any_host, items)]:
        if narrow and is_skipped(item):
            raise ForklabError(f"{item.nodeid} is skipped, so its records cannot be checked. Lift the skip.")
        host = trials.jobs[item] = make(item)
        try:
            visit(item, partial(all_of, host, group))
        except SetupFailed:
            if not (host.result and host.attempt.log.stop):  # A fixture that calls the model can be set aside too.
                raise
            then(host)
        finally:
            host.end()
