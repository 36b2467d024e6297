"""The studies of one invocation: choosing, opening, registering and writing them."""

from __future__ import annotations

from functools import partial
from typing import Any

import pytest

from ..errors import ForklabError
from ..experiment import Experiment
from ..records.call import Json
from ..records.facts import facts_of, write_study
from ..records.registration import git_state
from ..records.store import Store
from ..records.study import Study
from ..stats.claim import Claim
from ..stats.runs import Runs
from .collection import FIRST, PART, Collected, Collection, phase_of
from .desk import Desk
from .finals import DESIGN_CHANGED, Finals
from .internals import run_unreported
from .options import Options
from .plans import plan_of
from .visits import claim_of, visit


class Studies:
    """`selected` has each experiment with a selected test, and its selected trials."""

    def __init__(self, config: pytest.Config, options: Options, collection: Collection, desk: Desk) -> None:
        self.selected: dict[Collected, list[pytest.Function]] = {}
        self.facts: dict[str, Json] = {}
        self.problems: list[str] = []
        self._config, self._options, self._collection, self._desk = config, options, collection, desk

    def select(self, session: pytest.Session) -> None:
        chosen = set(session.items)
        for collected in self._collection.experiments.values():
            if any(item in chosen for items in collected.items.values() for item in items):
                self.selected[collected] = [item for item in collected.trials if item in chosen]

    def broken_invariant(self, *, besides: list[pytest.Item]) -> str | None:
        """Run the first invariants unreported, selected or not, and name the first that fails."""
        for item in (item for collected in self.selected for items in collected.items.values() for item in items):
            due = phase_of(item) == FIRST and item not in besides and self._collection.wanted(item)
            if due and any(report.failed for report in run_unreported(item)):
                return item.nodeid
        return None

    def open(self, *, writes: bool) -> None:
        options = self._options
        for collected in self.selected:
            experiment, folder = collected.experiment, options.folder_of(collected.experiment)
            unseen = [part.name for part in experiment.parts if part not in collected.items]
            if unseen and options.mode != "fake":
                raise ForklabError(f"pytest did not collect {unseen[0]}, which is part of the plan. Select with -k.")
            if stray := options.stray_folder(experiment, collected.module.path):
                raise ForklabError(
                    f"This study is in {stray}, but pytest's rootdir is {self._config.rootpath}. Put a pytest.ini in "
                    f"{stray.parents[2]}, or name the records to use with --forklab-records."
                )
            absent = options.mode == "replay" and not (folder / "plan.json").exists()
            store = Store(folder, experiment.design, plan_of(collected, options), writes=writes and not absent)
            self._desk.stores[experiment.name] = store
            if options.mode == "fake":
                store.register()
            elif options.rescore and store.design_changed:
                raise ForklabError(DESIGN_CHANGED)

    def store(self, collected: Collected) -> Store:
        return self._desk.stores[collected.experiment.name]

    def hypotheses(self, collected: Collected) -> list[pytest.Function]:
        planned = self.store(collected).now["hypotheses"]
        return [items[0] for part, items in collected.items.items() if part.name in planned]

    def hear_claims(self, collected: Collected) -> list[str]:
        """Try each hypothesis on no data, to learn its comparison. Gives the ones that can never be supported."""
        store, warnings = self.store(collected), []
        for item in self.hypotheses(collected):
            try:
                registration = visit(item, partial(_probe, item))
            except ForklabError as error:
                raise ForklabError(f"{item.nodeid}: {error}") from None
            if registration:
                store.now["hypotheses"][item.stash[PART].name]["claim"] = registration.text
                warnings += [f"{item.name}: {registration.unreachable}"] if registration.unreachable else []
        return warnings

    def register(self) -> None:
        for store in self._desk.stores.values():
            if store.now["mode"] == "live" and not store.is_sealed:
                store.now["git"] = git_state(self._config.rootpath, self._options.records)
            store.register()

    def conclude(self, finals: Finals, *, begun: bool) -> None:
        """Work out the facts. Unless the invocation never got under way, write them and what they rest on."""
        written = []
        for name, store in self._desk.stores.items():
            store.journal.close()
            if lost := store.journal.lost_lines:
                self.problems.append(f"{lost} lines of calls.jsonl are lost in {store.folder}: {store.journal.failure}")
            elif not self._desk.blocked:
                self.facts[name] = facts_of(store, finals.judged[name], finals.figures[name])
                if begun and store.writes and store.plan and self._try(store, write_study, store, self.facts[name]):
                    written.append(store)
        # Pages come last, since one may show another study's facts.
        for store in written if self._options.mode != "fake" else ():
            from ..report import write_page

            self._try(store, write_page, Study(store.folder))

    def close(self) -> None:
        for store in self._desk.stores.values():
            store.close()

    def _try(self, store: Store, write: Any, *arguments: object) -> bool:
        try:
            write(*arguments)
        except (ForklabError, OSError) as error:
            self.problems.append(f"{store.folder} could not be written: {error}")
            return False
        return True


def _probe(item: pytest.Function, fixtures: dict[str, Any]) -> Claim:
    def no_runs(experiment: Experiment) -> Runs:
        return Runs(experiment.design, [], others=no_runs, name=experiment.name)

    runs = no_runs(item.stash[PART].experiment)
    return claim_of(item, fixtures, runs, item.stash[PART].alpha)
