"""The controlling process's part: all that comes before the first run, and all that is written after the last."""

from __future__ import annotations

import math
import os
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

import pytest

from ..errors import ForklabError
from ..experiment import Experiment
from ..records.call import Json
from ..records.facts import facts_of, write_study
from ..records.registration import git_state
from ..records.run import FINISHED
from ..records.store import Store
from ..stats.judge import judge, register
from ..stats.runs import Runs
from .collection import FIRST, PART, Collected, Collection, phase_of, slot_of
from .desk import STOPPED, Desk
from .finals import Finals
from .internals import is_skipped, run_unreported
from .options import Options
from .plans import plan_of
from .progress import Progress
from .rehearsal import Rehearsal
from .trials import Trials
from .visits import call_of, visit

WAVES = 10


class Director:
    def __init__(self, config: pytest.Config, options: Options, collection: Collection, desk: Desk, trials: Trials):
        self.finals = Finals(config, options, desk)
        self.progress = Progress(config, desk)
        self.facts: dict[str, Json] = {}
        self.problems: list[str] = []
        self._config, self._options, self._collection, self._desk = config, options, collection, desk
        self._rehearsal = Rehearsal(options, desk, trials)
        self._selected: dict[Collected, list[pytest.Function]] = {}
        self._written: set[str] = set()
        self._failed = 0
        self._begun = False

    def begin(self, session: pytest.Session) -> None:
        """Run the first invariants, open the studies, and get as far as the first paid call."""
        self.select(session)
        broken = self._run_first_invariants(session)
        try:
            if broken and self._options.mode == "live":
                raise ForklabError(f"The invariant {broken} failed, so nothing is spent.")
            if session.shouldfail or session.shouldstop:
                raise ForklabError(STOPPED)
            self.open_studies(writes=self._options.mode != "replay" or self._options.rescore)
            if self._options.mode == "live":
                self._go_live()
            elif self._options.rescore:
                for collected in self._selected:
                    self._rehearsal.check(collected)
            self._begun = True
        except (ForklabError, OSError) as error:
            self._desk.blocked = str(error)

    def select(self, session: pytest.Session) -> list[Collected]:
        """The experiments that have a selected test."""
        chosen = set(session.items)
        for collected in self._collection.experiments.values():
            if any(item in chosen for items in collected.items.values() for item in items):
                self._selected[collected] = [item for item in collected.trials if item in chosen]
        return list(self._selected)

    def open_studies(self, *, writes: bool) -> None:
        options = self._options
        for collected in self._selected:
            experiment, folder = collected.experiment, options.folder_of(collected.experiment)
            absent = options.mode == "replay" and not (folder / "plan.json").exists()
            store = Store(folder, experiment.design, plan_of(collected, options), writes=writes and not absent)
            self._desk.stores[experiment.name] = store
            if options.mode == "fake":
                store.register()

    def register(self, collected: Collected) -> list[str]:
        """Try each hypothesis on no data, to register its comparison. Gives the ones that can never be decided."""

        def no_runs(experiment: Experiment) -> Runs:
            return Runs(experiment.design, [], others=no_runs, name=experiment.name)

        def probe(item: pytest.Function, fixtures: dict[str, Any]) -> Any:
            runs = no_runs(collected.experiment)
            return register(call_of(item, fixtures | {"runs": runs}), runs, item.stash[PART].alpha)

        store = self._desk.stores[collected.experiment.name]
        warnings = []
        for item in self.hypotheses(collected):
            try:
                registration = visit(item, partial(probe, item))
            except ForklabError as error:
                raise ForklabError(f"{item.nodeid}: {error}") from None
            if registration:
                store.now["hypotheses"][item.stash[PART].name]["claim"] = registration.claim
                warnings += [f"{item.name}: {registration.unreachable}"] if registration.unreachable else []
        if store.now["mode"] == "live" and not store.is_sealed:
            store.now["git"] = git_state(self._config.rootpath, self._options.records)
        if store.writes:
            store.register()
        return warnings

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed += report.failed
        if self._failed >= (self._config.getoption("maxfail") or math.inf):
            self._desk.halt(STOPPED)

    def end(self) -> None:
        """Wait for the replies in flight, then write what follows from the records."""
        try:
            if self._desk.gateway and (flying := self._desk.gateway.ledger.in_flight):
                self.progress.tell(f"Waiting for {flying} replies that are paid for. Press Ctrl-C to give them up.")
            self._desk.close()
        except KeyboardInterrupt:
            self.problems.append("The replies in flight were given up.")
        self.progress.stop()
        try:
            for step in (self._conclude, self._report):  # A page may show another study's facts.
                for name, store in self._desk.stores.items():
                    try:
                        step(name, store)
                    except (ForklabError, OSError) as error:
                        self.problems.append(f"{store.folder} could not be written: {error}")
        finally:
            for store in self._desk.stores.values():
                store.close()

    def _conclude(self, name: str, store: Store) -> None:
        store.journal.close()
        if store.journal.lost_lines:
            raise ForklabError(f"{store.journal.lost_lines} lines of calls.jsonl are lost ({store.journal.failure}).")
        if self._desk.blocked:
            return
        self.facts[name] = facts_of(store, self.finals.judged[name], self.finals.figures[name])
        if store.writes and store.plan and (self._begun or self._desk.gateway):
            write_study(store, self.facts[name])
            self._written.add(name)

    def _report(self, name: str, store: Store) -> None:
        if name in self._written and self._options.mode != "fake":
            from ..records.study import Study
            from ..report import write_page

            write_page(Study(store.folder))

    def _run_first_invariants(self, session: pytest.Session) -> str | None:
        """The first that fails. When money is at stake, deselected ones count too."""
        selected = [item for item in session.items if phase_of(item) == FIRST]
        broken = None
        for item in selected:
            if not (session.shouldfail or session.shouldstop):
                failures = self._failed
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=cast(pytest.Item, session))
                broken = broken or (item.nodeid if self._failed > failures else None)
        return broken or (self.broken_invariant(besides=selected) if self._options.mode == "live" else None)

    def broken_invariant(self, *, besides: list[pytest.Item]) -> str | None:
        """Run the selected experiments' first invariants unreported, and name the first that fails."""
        for item in (item for collected in self._selected for items in collected.items.values() for item in items):
            due = phase_of(item) == FIRST and item not in besides and self._collection.wanted(item)
            if due and any(report.failed for report in run_unreported(item)):
                return item.nodeid
        return None

    def _go_live(self) -> None:
        for store in self._desk.stores.values():
            store.runs = {key: run for key, run in store.runs.items() if run.outcome != "not_needed"}
        self._collect_earlier_batches()
        if not self._options.pilot:
            for collected in self._selected:
                self._rehearsal.check(collected)
        wanted = {collected: self._unfinished(collected, items) for collected, items in self._selected.items()}
        notes = [note for collected in wanted for note in self.register(collected)]
        if not any(wanted.values()):
            return
        self._announce(wanted, notes)
        self._connect([collected for collected, items in wanted.items() if items])
        self.progress.start(sum(map(len, self._selected.values())))
        if self._options.stop_early:
            self._buy_until_settled(wanted)
        elif self._options.batch:
            self._rehearsal.buy(wanted)

    def _collect_earlier_batches(self) -> None:
        if journals := [store.journal for store in self._desk.stores.values() if store.journal.open_batches]:
            self._connect([]).collect_earlier_batches(journals)

    def _unfinished(self, collected: Collected, items: list[pytest.Function]) -> list[pytest.Function]:
        runs = self._desk.stores[collected.experiment.name].runs
        finished = {key for key, run in runs.items() if run.outcome in FINISHED}
        return [item for item in items if slot_of(item).id not in finished and not is_skipped(item)]

    def _announce(self, wanted: dict[Collected, list[pytest.Function]], notes: list[str]) -> None:
        options = self._options
        host = urlsplit(os.environ.get("ANTHROPIC_BASE_URL", "")).hostname
        how = "in batches" if options.batch else f"up to {options.concurrency} calls at once"
        self.progress.tell(f"Live{f' at {host}' if host else ''}, {how}. The cap is USD {options.budget:g}.")
        for collected, items in wanted.items():
            store = self._desk.stores[collected.experiment.name]
            self.progress.tell(
                f"{collected.experiment.name}: {len(items)} runs to buy, of {len(store.design)} planned, "
                f"for the study {store.folder.name}."
            )
            if items and not options.batch and (narrow := collected.narrow_fixtures()):
                self.progress.tell(
                    f"{collected.experiment.name} goes one run at a time in each process, because its trial uses the "
                    f"function-scoped fixture {', '.join(narrow)}. Give it scope='module', or do its work in the trial."
                )
        for note in notes:
            self.progress.tell(note)

    def _connect(self, buying: list[Collected]) -> Any:
        from ..gateway.gateway import Gateway
        from ..gateway.ledger import Ledger
        from ..gateway.prices import Prices

        options, prices = self._options, Prices(self._options.prices)
        for collected in buying:
            for model in collected.experiment.design.levels.get("model_id", [None]):
                prices.require(str(model or options.model_of(collected.experiment)))
        for store in self._desk.stores.values():
            store.journal.keep_spare_room()
        if self._desk.gateway is None:
            client = partial(self._config.hook.pytest_forklab_client, config=self._config)
            ledger = Ledger(options.budget, options.concurrency)
            self._desk.gateway = Gateway(ledger, prices, client, cache=options.cache, tell=self.progress.tell)
        return self._desk.gateway

    def _buy_until_settled(self, wanted: dict[Collected, list[pytest.Function]]) -> None:
        while any(wanted.values()):
            needed = self._unsettled()
            wave = {}
            for collected, items in wanted.items():
                size = math.ceil(len(collected.trials) / WAVES)
                if collected.experiment.name in needed:
                    wave[collected], wanted[collected] = items[:size], items[size:]
            if not any(wave.values()):
                break
            self._rehearsal.buy(wave)
        for collected, items in wanted.items():
            self._rehearsal.set_aside(collected, items)

    def _unsettled(self) -> set[str]:
        """The experiments whose remaining runs could still change a verdict, or that have no verdict to stop at."""

        def is_settled(item: pytest.Function, fixtures: dict[str, Any]) -> bool:
            try:
                return judge(call_of(item, fixtures), fixtures["runs"], item.stash[PART].alpha).settled
            except Exception:  # It may need data that is not in yet. If it is broken, its own test will say so.
                return False

        needed = set()
        for collected in self._selected:
            hypotheses = self.hypotheses(collected)
            needed |= set() if hypotheses else {collected.experiment.name}
            for item in hypotheses:
                self.finals.consulted.clear()
                if visit(item, partial(is_settled, item)) is False:
                    needed |= self.finals.consulted
        return needed

    def hypotheses(self, collected: Collected) -> list[pytest.Function]:
        planned = self._desk.stores[collected.experiment.name].now["hypotheses"]
        return [items[0] for part, items in collected.items.items() if part.name in planned]
