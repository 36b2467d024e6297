"""Going live: all that stands between a selection of runs and the first paid call, and buying in rounds."""

from __future__ import annotations

import math
import os
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import pytest

from ..gateway.prices import Prices
from ..records.run import FINISHED
from ..stats.judge import judge
from .collection import PART, Collected, slot_of
from .desk import Desk
from .finals import Finals
from .internals import is_skipped
from .options import Options
from .progress import Progress
from .rehearsal import Rehearsal
from .studies import Studies
from .visits import call_of, visit

if TYPE_CHECKING:
    from ..gateway.gateway import Gateway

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
        self._studies, self._rehearsal, self._finals = studies, rehearsal, finals

    def begin(self) -> None:
        """When this returns, trials may buy. With batches or early stopping, the buying is done here."""
        studies, stores = self._studies, self._desk.stores.values()
        for store in stores:
            store.runs = {key: run for key, run in store.runs.items() if run.outcome != "not_needed"}
        if journals := [store.journal for store in stores if store.journal.open_batches]:
            self._connect([]).collect_earlier_batches(journals)
        for collected in () if self._options.pilot else studies.selected:
            self._rehearsal.check(collected)
        wanted = {collected: self._unfinished(collected, items) for collected, items in studies.selected.items()}
        notes = [note for collected in wanted for note in studies.hear_claims(collected)]
        if not any(wanted.values()):
            studies.register()
            return
        for line in [*self._announcement(wanted), *notes]:
            self.progress.tell(line)
        self._connect([collected for collected, items in wanted.items() if items])
        studies.register()
        self.progress.start(sum(map(len, studies.selected.values())))
        if self._options.stop_early:
            self._buy_until_settled(wanted)
        elif self._options.batch:
            self._rehearsal.buy(wanted)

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

    def _connect(self, buying: list[Collected]) -> Gateway:
        from ..gateway.gateway import Gateway
        from ..gateway.ledger import Ledger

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

    def _buy_until_settled(self, wanted: Wanted) -> None:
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
        needed = set()
        for collected in self._studies.selected:
            hypotheses = self._studies.hypotheses(collected)
            needed |= set() if hypotheses else {collected.experiment.name}
            for item in hypotheses:
                self._finals.consulted.clear()
                if visit(item, partial(_is_settled, item)) is False:
                    needed |= self._finals.consulted
        return needed


def _is_settled(item: pytest.Function, fixtures: dict[str, Any]) -> bool:
    try:
        return judge(call_of(item, fixtures), fixtures["runs"], item.stash[PART].alpha).settled
    except Exception:  # It may need data that is not in yet. If it is broken, its own test will say so.
        return False
