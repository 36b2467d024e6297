"""Carrying out runs in the controlling process, unreported: to check the records, or to buy in rounds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

import pytest

from ..agent.tape import Unrecorded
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

    def check(self, collected: Collected) -> None:
        """Run everything that has records against them, selected or not. Raises if the trial no longer fits them."""
        store = self._desk.stores[collected.experiment.name]

        def inspect(job: Job) -> None:
            result = job.result
            if result is None or result.run.outcome != "error":
                return
            was_whole = job.recorded is not None and job.recorded.outcome in FINISHED
            if not isinstance(result.error, Unrecorded):
                if was_whole or job.attempt.tape.unused():
                    raise ForklabError(
                        f"{job.item.nodeid} now fails on its recorded calls, so they cannot be checked. "
                        f"{result.run.detail} (-m replay shows where.)"
                    )
            elif job.attempt.tape.edit() or (was_whole and self._options.rescore):
                raise ForklabError(why_unrecorded(job))
            elif was_whole:
                store.withdraw(result.run)

        recorded = [item for item in collected.trials if store.journal.has_calls(slot_of(item).id)]
        self._each(collected, recorded, inspect, offline=True)

    def buy(self, wanted: dict[Collected, list[pytest.Function]]) -> None:
        """See these runs through. In a batch each is set aside at its first new call, and restarted when that is in."""
        gateway = self._desk.gateway
        waiting: dict[object, tuple[Collected, pytest.Function]] = {}

        def note(collected: Collected, job: Job) -> None:
            if job.result and isinstance(job.result.error, Unrecorded):
                waiting[collected.experiment.name, job.slot.id] = (collected, job.item)

        while gateway:
            for collected, items in wanted.items():
                self._each(collected, items, partial(note, collected), offline=False)
            if not waiting or gateway.ledger.halted:
                return
            wanted = {}
            for run in gateway.batch_turn():
                if run in waiting:
                    collected, item = waiting.pop(run)
                    wanted.setdefault(collected, []).append(item)

    def set_aside(self, collected: Collected, items: list[pytest.Function]) -> None:
        store = self._desk.stores[collected.experiment.name]
        for slot in map(slot_of, items):
            if not store.journal.has_calls(slot.id):
                store.withdraw(Run(slot.cell, slot.repeat, "not_needed"))

    def _each(
        self, collected: Collected, items: list[pytest.Function], then: Callable[[Job], None], *, offline: bool
    ) -> None:
        items = [item for item in items if not is_skipped(item)]
        groups = [[item] for item in items] if items and collected.narrow_fixtures() else [items] if items else []
        for group in groups:
            lead = self._trials.jobs[group[0]] = Job(group[0], self._desk, self._options, offline=offline)
            try:
                visit(lead.item, partial(self._carry_out, lead, group[1:], then, offline))
            except SetupFailed:
                if not (lead.result and lead.attempt.tape.stop):  # A fixture that calls the model can be set aside too.
                    raise
                then(lead)
            finally:
                lead.end()

    def _carry_out(
        self,
        lead: Job,
        others: list[pytest.Function],
        then: Callable[[Job], None],
        offline: bool,
        fixtures: dict[str, Any],
    ) -> None:
        def jobs() -> Iterator[Job]:
            yield lead
            yield from (Job(item, self._desk, self._options, offline=offline) for item in others)

        def carry_out(job: Job) -> None:
            try:
                job.carry_out(fixtures)
            except pytest.skip.Exception:
                return
            then(job)

        if offline:
            for job in jobs():
                carry_out(job)
        else:
            futures: list[Future[None]] = [self._trials.threads.submit(partial(carry_out, job)) for job in jobs()]
            for future in futures:
                future.result()
