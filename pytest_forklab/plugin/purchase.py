"""Going live: all that stands between a selection of runs and the first paid call, and buying in rounds."""

from __future__ import annotations

import itertools
import math
import os
import threading
from collections.abc import Iterable
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import pytest

from ..errors import ForklabError
from ..experiment import Experiment
from ..gateway import Gateway, Prices
from ..records.run import FINISHED
from ..stats.evaluate import evaluate
from .collection import PART, Collected, slot_of
from .desk import Desk
from .finals import Finals
from .gateway_thread import GatewayThread
from .internals import is_skipped
from .options import Options
from .progress import Progress
from .rehearsal import Rehearsal
from .studies import Studies
from .visits import claim_of, visit

WAVES = 10
Wanted = dict[Collected, list[pytest.Function]]


class Purchase:
    def __init__(
        self,
        config: pytest.Config,
        options: Options,
        desk: Desk,
        studies: Studies,
        rehearsal: Rehearsal,
        finals: Finals,
    ) -> None:
        self.progress = Progress(config, desk)
        self._config, self._options, self._desk = config, options, desk
        # The verdicts will need scipy, and while the first replies are awaited its import is free.
        self._preload = threading.Timer(0.5, import_module, ["scipy.special"])
        self._studies, self._rehearsal, self._finals = studies, rehearsal, finals

    def begin(self) -> None:
        """When this returns, trials may buy. With batches or early stopping, the buying is done here."""
        studies, stores = self._studies, self._desk.stores.values()
        for store in stores:
            store.runs = {key: run for key, run in store.runs.items() if run.outcome != "not_needed"}
        if journals := [store.journal for store in stores if store.journal.open_batches]:
            thread = self._connect([])
            thread.soon(thread.inner.collect_earlier_batches(journals)).result()
        drifted = {
            collected: self._rehearsal.check(collected) for collected in studies.selected if not self._options.pilot
        }
        wanted = {collected: self._unfinished(collected, items) for collected, items in studies.selected.items()}
        for run in (run for collected, run in drifted.items() if run and wanted[collected]):
            raise ForklabError(
                f"A recorded run now scores otherwise, with the same code: {run}. New runs would not be comparable. "
                "Undo the change to your data, or accept it with -m replay --forklab-rescore. A measure must follow "
                "from the calls, not from a clock or from a tool's side effects."
            )
        notes = [note for collected in wanted for note in studies.hear_claims(collected)]
        if not any(wanted.values()):
            studies.register()
            return
        for line in [*self._announcement(wanted), *notes]:
            self.progress.tell(line)
        self._connect([collected for collected, items in wanted.items() if items])
        studies.register()
        self.progress.start(sum(map(len, studies.selected.values())))
        self._preload.start()
        if self._options.stop_early:
            self._buy_until_settled(wanted)
        elif self._options.batch:
            self._rehearsal.buy(wanted)

    def end(self) -> None:
        self.progress.stop()
        self._preload.cancel()
        if self._preload.is_alive():
            self._preload.join()

    def _unfinished(self, collected: Collected, items: list[pytest.Function]) -> list[pytest.Function]:
        finished = {key for key, run in self._studies.store(collected).runs.items() if run.outcome in FINISHED}
        return [item for item in items if slot_of(item).id not in finished and not is_skipped(item)]

    def _announcement(self, wanted: Wanted) -> list[str]:
        options = self._options
        host = urlsplit(os.environ.get("ANTHROPIC_BASE_URL", "")).hostname
        how = "in batches" if options.batch else f"up to {options.concurrency} calls at once"
        lines = [f"Live{f' at {host}' if host else ''}, {how}. The cap is USD {options.budget:g}."]
        for collected, items in wanted.items():
            name, store = collected.experiment.name, self._studies.store(collected)
            what = "to buy where their requests are new" if options.pilot else "to buy"
            lines.append(
                f"{name}: {len(items)} runs {what}, of {len(store.design)} planned, for the study {store.folder.name}."
            )
            if items and not options.batch and (narrow := collected.narrow_fixtures()):
                lines.append(
                    f"{name} goes one run at a time in each process, because its trial uses the function-scoped "
                    f"fixture {', '.join(narrow)}. Give it scope='module', or do its work in the trial."
                )
        return lines

    def _connect(self, buying: list[Collected]) -> GatewayThread:
        options = self._options
        client = partial(self._config.hook.pytest_forklab_client, config=self._config)
        gateway = (
            self._desk.gateway.inner
            if self._desk.gateway
            else Gateway(
                cap=options.budget,
                concurrency=options.concurrency,
                prices=Prices(options.prices),
                client=client,
                cache=options.cache,
                tell=self.progress.tell,
            )
        )
        for collected in buying:
            for model in collected.experiment.design.levels.get("model_id", [None]):
                gateway.prepare(
                    self._desk.provider, str(model or options.model_of(collected.experiment)), batch=options.batch
                )
        for store in self._desk.stores.values():
            store.journal.keep_spare_room()
        self._desk.gateway = self._desk.gateway or GatewayThread(gateway)
        return self._desk.gateway

    def _buy_until_settled(self, wanted: Wanted) -> None:
        """A wave is the next runs, in the design's balanced order, of those that could still change a verdict."""
        while True:
            needed, wave = self._needed(), {}
            for collected, items in wanted.items():
                due = (item for item in items if (collected.experiment.name, slot_of(item).id) in needed)
                wave[collected] = list(itertools.islice(due, math.ceil(len(collected.trials) / WAVES)))
            if not any(wave.values()):
                break
            self._rehearsal.buy(wave)
            bought = {item for items in wave.values() for item in items}
            wanted = {collected: [item for item in items if item not in bought] for collected, items in wanted.items()}
        for collected, items in wanted.items():
            self._rehearsal.set_aside(collected, items)

    def _needed(self) -> set[tuple[str, str]]:
        """The runs that an unsettled verdict rests on. An experiment with no hypothesis needs all of its own."""
        needed: set[tuple[str, str]] = set()
        for collected in self._studies.selected:
            hypotheses = self._studies.hypotheses(collected)
            needed |= set() if hypotheses else _all_runs([collected.experiment])
            for item in hypotheses:
                self._finals.consulted.clear()
                needed |= visit(item, partial(self._awaited, item)) or set()
        return needed

    def _awaited(self, item: pytest.Function, fixtures: dict[str, Any]) -> set[tuple[str, str]]:
        try:
            judgement = evaluate(claim_of(item, fixtures, fixtures["runs"], item.stash[PART].alpha), fixtures["runs"])
        except Exception:  # It may need data that is not in yet. If it is broken, its own test will say so.
            return _all_runs(self._finals.consulted)
        if judgement.settled:
            return set()
        # A descriptive hypothesis is any code at all, and may go on to read runs that it has not reached yet.
        return set(judgement.rests_on) if judgement.claim else _all_runs(self._finals.consulted)


def _all_runs(experiments: Iterable[Experiment]) -> set[tuple[str, str]]:
    return {(experiment.name, slot.id) for experiment in experiments for slot in experiment.design}
