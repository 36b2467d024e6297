"""A pytest plugin that works out each collected experiment's plan in place of running its tests."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from concurrent.futures import Future
from copy import copy
from functools import partial
from typing import Any

import pytest

from ..engine.run import fake_named
from ..errors import ForklabError
from ..gateway.prices import Prices
from ..plugin import LAB
from ..plugin.collection import PART, Collected
from ..plugin.jobs import Job
from ..plugin.rehearsal import rehearse
from ..plugin.visits import claim_of, visit
from ..providers import known_providers
from ..records.call import Json
from ..records.run import FINISHED, Run
from ..records.study import Study
from ..stats.evaluate import verdict_of
from ..stats.runs import Runs
from .cost import estimate_cost
from .power import POWER, Judge, Pools, repeats_for_power, verdicts

NO_EFFECT = ("indifferent", "noisy", "default")
POOL_SECONDS, SMALLEST_POOL, LARGEST_POOL = 3.0, 4, 200


class _Nowhere:
    """A link for simulated runs, which have no records and leave none."""

    def __init__(self, model: str) -> None:
        self._model = model

    def open(self, experiment: str, run: str) -> Json:
        return {"model": self._model, "lines": [], "setups": {}, "recorded": None}

    def buy(self, experiment: str, line: Json, request: Json, stream: bool, begun: bool) -> Future[Json]:
        raise ForklabError("A plan buys nothing.")

    def note(self, experiment: str, lines: list[Json]) -> None:
        pass

    def finish(self, experiment: str, run: str, result: Json | None, texts: dict[str, str]) -> None:
        pass


class Planner:
    """pytest runs with --collect-only, so nothing can reach the gateway. `plans` or `error` is the result."""

    def __init__(self, *, register: bool, studies: int, pool: int | None, tell: Callable[[str], None]) -> None:
        self.plans: list[Json] = []
        self.error: Exception | None = None
        self._register, self._studies, self._pool, self._tell = register, studies, pool, tell
        self._pools = Pools()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed or LAB not in session.config.stash:
            return None
        self._lab = session.config.stash[LAB]
        assert self._lab.director
        self._opened = self._lab.director.studies
        try:
            self._plan(session)
        except (ForklabError, OSError) as error:
            self.error = error
        finally:
            self._opened.close()
            self._lab.desk.stores.clear()
        return True

    def _plan(self, session: pytest.Session) -> None:
        self._opened.select(session)
        selected = self._opened.selected
        if broken := self._opened.broken_invariant(besides=[]):
            raise ForklabError(f"The invariant {broken} fails. Run it with pytest -m fake to see why.")
        self._opened.open(writes=self._register)
        unreachable = {collected: self._opened.hear_claims(collected) for collected in selected}
        # A hypothesis may read the runs of another experiment of its module.
        modules = {collected.module for collected in selected}
        simulated = [known for known in self._lab.collection.experiments.values() if known.module in modules]
        self._fill_pools(simulated)
        powers = {
            collected: [
                visit(item, partial(self._power, collected, item)) for item in self._opened.hypotheses(collected)
            ]
            for collected in selected
        }
        if self._register:  # Only now that every hypothesis has been seen to work.
            self._opened.register()
        for collected in selected:
            plan = self._state(collected) | {"unreachable": unreachable[collected], "pool": self._pools.depth}
            self.plans.append(plan | {"studies": self._studies, "hypotheses": list(filter(None, powers[collected]))})

    def _fakes(self, collected: Collected) -> list[str]:
        fakes = list(collected.experiment.fakes)
        return fakes if set(fakes) & set(NO_EFFECT) else [*fakes, "default"]

    def _fill_pools(self, simulated: list[Collected]) -> None:
        """Carry out whole fake studies, as many as were asked for or as there is time for."""
        until = time.monotonic() + POOL_SECONDS
        for depth in range(1, (self._pool or LARGEST_POOL) + 1):
            self._tell(f"Simulating: fake study {depth}")
            for collected in simulated:
                for fake in self._fakes(collected):
                    self._carry_out(collected, fake, depth)
            self._pools.depth = depth
            if not self._pool and depth >= SMALLEST_POOL and time.monotonic() > until:
                return

    def _carry_out(self, collected: Collected, fake: str, number: int) -> None:
        experiment, options = collected.experiment, copy(self._lab.options)
        options.mode, options.fake, options.seed = "fake", fake, options.seed + number

        def keep(job: Job) -> None:
            if job.result and job.result.run.outcome != "error":
                self._pools.add(experiment, fake, job.result.run)
            elif job.result and fake in (*experiment.fakes, fake_named(experiment, None)[0]):
                raise ForklabError(f"{job.item.nodeid} crashes on the fake {fake!r}: {job.result.run.detail}")

        make = partial(Job, link=_Nowhere(options.model_of(experiment)), options=options)
        rehearse(self._lab.trials, collected, collected.trials, make, keep)

    def _state(self, collected: Collected) -> Json:
        experiment = collected.experiment
        store = self._opened.store(collected)
        recorded = [run for run in store.counted() if run.outcome in FINISHED]
        done = {run.id for run in recorded}
        missing = [slot for slot in experiment.design if slot.id not in done]
        basis, sample = self._sample(collected, recorded)
        return {
            "experiment": experiment.name,
            "folder": str(store.folder),
            "model": store.now["model"],
            "runs": len(experiment.design),
            "repeats": min(repeats for _, repeats in experiment.design.cells),
            "recorded": {"runs": len(recorded), "calls": store.journal.kinds["call"], "usd": store.earlier_cost},
            "registered": store.plan and {key: store.plan[key] for key in ("registered_at", "git")},
            "sealed": store.is_sealed,
            "post_hoc": store.post_hoc() if store.is_sealed else list(filter(None, [store.now["post_hoc"]])),
            "to_buy": {"runs": len(missing), "basis": basis}
            | estimate_cost(missing, sample, Prices(self._lab.options.prices), known_providers(os.environ)),
            "budget": self._lab.options.budget,
        }

    def _sample(self, collected: Collected, recorded: list[Run]) -> tuple[str, list[Run]]:
        store = self._opened.store(collected)
        if recorded:
            return "records", recorded
        if (store.folder.parent / "pilot" / "plan.json").exists():
            pilot = Study(store.folder.parent / "pilot")
            runs = [run for run in pilot.runs if run.outcome in FINISHED]
            if runs and pilot.plan["model"] == store.now["model"]:
                return "pilot", runs
        return "fake", self._pools.runs(collected.experiment, self._fakes(collected)[0])

    def _power(self, collected: Collected, item: pytest.Function, fixtures: dict[str, Any]) -> Json:
        experiment, part = collected.experiment, item.stash[PART]

        captured = claim_of(
            item, fixtures, self._pools.study(experiment, self._fakes(collected)[0], 1.0, 0), part.alpha
        )

        def verdict(runs: Runs) -> str:
            try:
                return verdict_of(captured, runs)[0]
            except Exception as error:
                raise ForklabError(f"{item.nodeid} fails on a simulated study: {error}") from None

        claim, fakes = self._opened.store(collected).now["hypotheses"][part.name]["claim"], {}
        for fake in self._fakes(collected):
            self._tell(f"Judging {experiment.name}: {part.name}, {fake}")
            fakes[fake] = self._under(verdict, collected, fake, has_power=claim is not None)
        return {"name": part.name, "claim": claim, "alpha": part.alpha, "fakes": fakes}

    def _under(self, verdict: Judge, collected: Collected, fake: str, *, has_power: bool) -> Json:
        experiment = collected.experiment
        counts = verdicts(verdict, self._pools, experiment, fake, self._studies)
        shares = {name: counts[name] / self._studies for name in ("supported", "refuted", "inconclusive")}
        found: Json = {**shares, "no_effect": fake in NO_EFFECT, "power": None}
        if has_power and fake not in NO_EFFECT and shares["refuted"] < 0.5:
            enough = shares["supported"] >= POWER
            repeats, runs = repeats_for_power(verdict, self._pools, experiment, fake, self._studies, enough_now=enough)
            found["power"] = {"repeats": repeats, "runs": runs}
        return found
