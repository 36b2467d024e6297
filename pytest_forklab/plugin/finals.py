"""The tests that go last, once, over all the runs: hypotheses, invariants and figures."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pytest

from ..engine.run import as_json
from ..errors import ForklabError, printable
from ..experiment import Experiment, Part
from ..records.call import Json
from ..records.facts import standing
from ..records.files import read_json
from ..records.labels import read_labels
from ..records.run import FINISHED
from ..records.store import Store
from ..records.study import Study
from ..stats.evaluate import Judgement, evaluate
from ..stats.runs import Runs
from .collection import LAST, PART, phase_of
from .desk import Desk
from .internals import add_case_output
from .options import Options
from .trials import IS_ERROR, NOT_RECORDED
from .visits import VISITOR, call_of, claim_of

DESIGN_CHANGED = "The design differs from the recorded one. Undo the edit, or bring the study up to it with -m live."


class Finals:
    """`consulted` collects the experiments whose runs were asked for."""

    def __init__(self, config: pytest.Config, options: Options, desk: Desk) -> None:
        self.judged: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        self.figures: defaultdict[str, Json] = defaultdict(dict)
        self.consulted: dict[Experiment, None] = {}
        self.unsupported = False
        self._config, self._options, self._desk = config, options, desk
        self._said: dict[str, str] = {}

    def store_for(self, item: pytest.Item) -> Store:
        return self._desk.stores[item.stash[PART].experiment.name]

    def runs_for(self, item: pytest.Item) -> Runs:
        experiment = item.stash[PART].experiment
        if self._config.getoption("setuponly"):
            return Runs(experiment.design, [])
        if self._desk.blocked:
            pytest.skip("nothing was run")
        if self._options.mode == "replay":
            store = self.store_for(item)
            if not store.plan or store.design_changed:
                pytest.fail(DESIGN_CHANGED if store.plan else NOT_RECORDED, pytrace=False)
            if broken := sum(store.runs[run.id].outcome == "error" for run in store.recorded_results):
                pytest.skip(f"{broken} recorded runs did not replay")
        return self.runs_of(experiment)

    def runs_of(self, experiment: Experiment) -> Runs:
        self.consulted[experiment] = None
        if experiment.name in self._desk.stores:
            runs = self._desk.stores[experiment.name].counted()
        else:
            folder = self._options.folder_of(experiment)
            runs = Study(folder).runs if self._options.mode != "fake" and (folder / "plan.json").exists() else []
        labels = read_labels(self._options.folder_of(experiment))
        return Runs(experiment.design, runs, others=self.runs_of, name=experiment.name, labels=labels)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        if phase_of(pyfuncitem) != LAST or VISITOR in pyfuncitem.stash:
            return None
        part = pyfuncitem.stash[PART]
        (self._hypothesis if part.kind == "hypothesis" else self._invariant)(pyfuncitem, part)
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.passed and report.when == "call" and report.nodeid in self._said:
            add_case_output(self._config, report, self._said[report.nodeid])

    def _invariant(self, item: pytest.Function, part: Part) -> None:
        runs: Any = item.funcargs["runs"]
        snapshot: Any = item.funcargs.get("snapshot")
        if snapshot is not None and self._options.mode == "fake" and not part.experiment.check_on_fake:
            pytest.skip("these options change the fake study, so it is not compared with its snapshot")
        if not len(runs):
            pytest.skip("there are no runs to look at")
        if snapshot is not None and len(runs) < runs.planned and not self._stopped_early(item):
            pytest.skip(
                f"only {len(runs)} of {runs.planned} runs are in, so the study is not compared with its snapshot"
            )
        try:
            returned = call_of(item, item.funcargs)()
        except AssertionError:
            if snapshot is not None and self._may_lack_snapshot(part) and _found_none(snapshot):
                snapshot.executions.clear()
                mode = "fake" if self._options.mode == "fake" else "replay"
                pytest.skip(f"this study has no snapshot yet: pin it with -m {mode} --snapshot-update")
            raise
        if part.kind == "figures":
            if not isinstance(returned, dict):
                raise ForklabError(f"{part.name} must return a dict of figures, not {returned!r}.")
            self.figures[part.experiment.name] |= as_json(f"What {part.name} returned", returned)

    def _may_lack_snapshot(self, part: Part) -> bool:
        """Only the plain fake study can be pinned before anyone has run it."""
        options = self._options
        return bool(options.mode != "fake" or options.fake or options.seed or part.experiment.study_suffix)

    def _stopped_early(self, item: pytest.Item) -> bool:
        store = self.store_for(item)
        return sum(run.outcome in (*FINISHED, "not_needed") for run in store.counted()) == len(store.design)

    def _hypothesis(self, item: pytest.Function, part: Part) -> None:
        item.stash[IS_ERROR] = True  # Until it has a verdict, a failure is no refutation.
        runs: Any = item.funcargs["runs"]
        self.consulted = {part.experiment: None}
        judgement = evaluate(claim_of(item, item.funcargs, runs, part.alpha), runs)
        item.stash[IS_ERROR] = False
        store = self.store_for(item)
        read = {other.name: self._about(other) for other in self.consulted if other is not part.experiment}
        entry = self.judged[part.experiment.name][part.name] = judgement.to_json() | {"read": read}
        label = standing(store, part.name, entry, store.post_hoc())
        fake = store.now["fake"] and f"FAKE study ({store.now['fake']}), no finding about any model"
        notes = "; ".join(filter(None, [fake, label["registered"], *label["reasons"]]))
        said = self._said[item.nodeid] = printable(f"{judgement.verdict}: {judgement.summary} [{notes}]")
        more = [line for line in judgement.explanation.splitlines() if line != judgement.summary]
        told = printable("\n".join([said, *(line.removeprefix(f"{judgement.verdict}: ") for line in more)]))
        if self._options.mode == "live":
            self.unsupported |= judgement.verdict != "supported"
            if judgement.verdict == "inconclusive":
                pytest.skip(said)
            if judgement.verdict == "refuted":
                pytest.fail(told, pytrace=False)
        elif self._options.mode == "replay":
            recorded = store.facts.get("hypotheses", {}).get(part.name, {}).get("verdict")
            if judgement.verdict != recorded and not self._options.rescore:
                was = f"The recorded verdict is {recorded}." if recorded else "No verdict is recorded."
                pytest.fail(f"{told}\n{was} Accept this one with --forklab-rescore.", pytrace=False)
        else:
            self._expect_of_fake(part, store, judgement, told)

    def _about(self, other: Experiment) -> Json:
        """Another experiment's study, as a hypothesis has read it. What makes that post-hoc makes the verdict so."""
        folder, store = self._options.folder_of(other), self._desk.stores.get(other.name)
        post_hoc = store.post_hoc() if store else read_json(folder / "facts.json").get("post_hoc", [])
        return {"study": folder.name, "post_hoc": post_hoc}

    def _expect_of_fake(self, part: Part, store: Store, judgement: Judgement, told: str) -> None:
        expected = part.on_fake if isinstance(part.on_fake, str | None) else part.on_fake.get(store.now["fake"])
        if expected in (None, judgement.verdict) or not part.experiment.check_on_fake:
            return
        stores = [self._desk.stores.get(other.name) for other in self.consulted]
        if not all(other and len(other.runs) == len(other.design) for other in stores):
            pytest.skip(f"{told.splitlines()[0]}; some runs were deselected")
        pytest.fail(f"{told}\non_fake expects {expected}.", pytrace=False)


def _found_none(snapshot: Any) -> bool:
    return any(tried.recalled_data is None and not tried.success for tried in snapshot.executions.values())
