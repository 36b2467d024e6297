"""Turning experiments into pytest items: parameters, markers, order, and every check that can be made this early."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

import pytest

from ..design import Slot, run_label
from ..engine.run import fake_named
from ..engine.settings import Mode
from ..errors import ForklabError, unknown
from ..experiment import Experiment, Part
from .internals import fixture_named, fixtures_of, keep_other_snapshots, wide_fixtures
from .options import Options

PART = pytest.StashKey[Part]()
OWN_FIXTURES = ("model", "recorder", "runs")


class Phase(IntEnum):
    """When an item runs."""

    FIRST = 0
    """An invariant that does not ask for `runs`."""
    ORDINARY = 1
    """A test that is no part of an experiment."""
    TRIAL = 2
    LAST = 3
    """A hypothesis, or another test that asks for `runs`."""


@dataclass(eq=False)
class Collected:
    """An experiment's items, whether or not they are selected. `trials` is by run id, in the order of running."""

    experiment: Experiment
    module: pytest.Collector
    items: dict[Part, list[pytest.Function]] = field(default_factory=dict)
    trials: dict[str, pytest.Function] = field(default_factory=dict)

    def path(self, path: Any) -> Path:
        return (self.module.path.parent / path).resolve()  # type: ignore[no-any-return]

    def fixture_group(self) -> str:
        """The same for experiments whose trials can share their wide fixtures, and empty where there are none."""
        item = next(iter(self.trials.values()))
        parent = item.parent.nodeid if item.parent else ""
        fixtures = wide_fixtures(item).items()
        return " ".join(f"{name}@{f.baseid if f.scope == 'session' else parent}" for name, f in fixtures)


def slot_of(item: pytest.Function) -> Slot:
    return item.callspec.params["forklab_slot"]  # type: ignore[return-value]


def name_of(item: pytest.Function) -> str:
    """A hypothesis's name in the records, which has its parameters if it has any."""
    parameters = item.callspec.params.keys() - {"forklab_study"} if hasattr(item, "callspec") else ()
    return item.name if parameters else item.stash[PART].name


def phase_of(item: pytest.Item) -> Phase:
    part = item.stash.get(PART, None)
    if part is None:
        return Phase.ORDINARY
    if part.kind == "trial":
        return Phase.TRIAL
    return Phase.FIRST if part.kind == "invariant" and "runs" not in getattr(item, "fixturenames", ()) else Phase.LAST


class Collection:
    """A pytest plugin. `experiments` has each collected experiment by name."""

    def __init__(self, config: pytest.Config, options: Options) -> None:
        self.experiments: dict[str, Collected] = {}
        self._config, self._options = config, options
        self._unwanted: set[pytest.Item] = set()
        self._rank: dict[pytest.Item, int] = {}

    def admit(self, part: Part, collector: pytest.Collector, name: str) -> None:
        """Check a test before pytest makes its items."""
        experiment = part.experiment
        module = collector.getparent(pytest.Module) or collector
        with _collection_errors():
            if not (isinstance(collector, pytest.Module | pytest.Class) and collector.funcnamefilter(name)):
                raise ForklabError(f"pytest would not run {name}. Name it test_{name}.")
            known = self.experiments.get(experiment.name)
            if known is None:
                known = Collected(experiment, module)
                self._configure(known)  # First, since a module that fails here may be collected a second time.
                self.experiments[experiment.name] = known
            if known.experiment is not experiment:
                places = " and ".join(dict.fromkeys([known.module.nodeid, module.nodeid]))
                raise ForklabError(f"Two experiments are named {experiment.name!r}, in {places}. Rename one.")
            if known.module.nodeid != module.nodeid:
                raise ForklabError(f"The tests of {experiment.name!r} must be in one module, {known.module.nodeid}.")

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        part: Part | None = getattr(metafunc.function, "forklab_part", None)
        if part and part.kind == "trial":
            _parametrize(metafunc, part.experiment)
        elif part and {"runs", "snapshot"} <= set(metafunc.fixturenames):
            metafunc.fixturenames.append("forklab_study")  # So that each study has a snapshot of its own.
            metafunc.parametrize("forklab_study", [self._pinned_name(part.experiment)], ids=str)

    def enrol(self, part: Part, collector: pytest.Collector, made: Any) -> Any:
        """Mark the items that pytest made of a test."""
        items: list[pytest.Function] = made if isinstance(made, list) else [made]
        collected = self.experiments[part.experiment.name]
        with _collection_errors():
            _check(part, items, collector)
        mode = getattr(pytest.mark, self._options.mode.value)
        wanted = self._wants(part, items[0])
        for item in items:
            item.stash[PART] = part
            item.add_marker(mode)
            item.extra_keyword_matches.add(part.experiment.name)
            if not wanted:
                self._unwanted.add(item)
        collected.items[part] = items
        if part.kind == "trial":
            _share_location(items)
            self._order(collected, items)
        return made

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        self._check_names()
        for item in items:
            if PART not in item.stash and isinstance(item, pytest.Function):
                _check_undecorated(item)
        yield
        if self._options.pilot:
            self._choose_pilots(set(items))
        if dropped := [item for item in items if item in self._unwanted]:
            self._config.hook.pytest_deselected(items=dropped)
        kept = (item for item in items if item not in self._unwanted)
        items[:] = sorted(kept, key=lambda item: (phase_of(item), self._rank.get(item, 0)))
        if hasattr(self._config, "workerinput"):  # Experiments are run from the controlling process.
            items[:] = [item for item in items if phase_of(item) == Phase.ORDINARY]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        tests = (items[0] for known in self.experiments.values() for items in known.items.values())
        pinned = [item for item in tests if "snapshot" in item.fixturenames]
        for known in self.experiments.values() if self._options.mode == Mode.LIVE else ():  # Lanes checked theirs.
            pinned += [item for item in known.trials.values() if "snapshot" in item.fixturenames]
        keep_other_snapshots(self._config, pinned)
        yield

    def wanted(self, item: pytest.Item) -> bool:
        return item not in self._unwanted

    def _configure(self, collected: Collected) -> None:
        experiment = collected.experiment
        for configure in experiment.configurers:
            configure(self._config)
        if not any(part.kind == "trial" for part in experiment.parts):
            raise ForklabError(f"The experiment {experiment.name!r} has no trial. Mark one with @experiment.trial.")
        for name in experiment.design.levels:
            if fixture_named(name, collected.module):
                raise ForklabError(f"The factor {name!r} of {experiment.name!r} is named like a fixture. Rename one.")
        for path in map(collected.path, experiment.seal):
            if not path.is_file():
                raise ForklabError(f"{experiment.name!r} seals {path}, which is not a file.")
        self._options.study_of(experiment)

    def _order(self, collected: Collected, items: list[pytest.Function]) -> None:
        design = collected.experiment.design
        by_slot = {slot_of(item): item for item in items}
        collected.trials = {slot.id: by_slot[slot] for slot in design.interleaved()}
        self._rank |= {item: rank for rank, item in enumerate(collected.trials.values(), len(self._rank))}

    def _choose_pilots(self, selected: set[pytest.Item]) -> None:
        """A pilot is a balanced few of the runs that are left after `-k` and the like."""
        for collected in self.experiments.values():
            among = {run for run, item in collected.trials.items() if item in selected}
            chosen = {slot.id for slot in collected.experiment.design.balanced(self._options.pilot, among)}
            self._unwanted.update(item for run, item in collected.trials.items() if run not in chosen)
        trials = (item for collected in self.experiments.values() for item in collected.trials.values())
        if self.experiments and all(item not in selected or item in self._unwanted for item in trials):
            raise pytest.UsageError("A pilot buys runs of a trial, and none is selected. With -k, name a level.")

    def _wants(self, part: Part, item: pytest.Function) -> bool:
        experiment, options = part.experiment, self._options
        modes = {mark.name for mark in item.iter_markers()} & set(Mode)
        return (
            options.experiment in (None, experiment.name)
            and (options.mode != Mode.FAKE or options.fake in (None, "default", *experiment.fakes))
            and (part.kind != "hypothesis" or experiment.judged)
            and (not modes or options.mode in modes)
            and not (options.pilot and "runs" in item.fixturenames)
        )

    def _check_names(self) -> None:
        fakes = {name for known in self.experiments.values() for name in (*known.experiment.fakes, "default")}
        for kind, name, known in (
            ("fake", self._options.fake, sorted(fakes)),
            ("experiment", self._options.experiment, list(self.experiments)),
        ):
            if name and known and name not in known:
                raise pytest.UsageError(str(unknown(kind, name, known)))

    def _pinned_name(self, experiment: Experiment) -> str:
        if self._options.mode != Mode.FAKE:
            return self._options.study_of(experiment)
        fake = self._options.fake if self._options.fake in (*experiment.fakes, "default") else None
        seed = f"seed{self._options.seed}" if self._options.seed else ""
        return "-".join(filter(None, ["fake", fake_named(experiment, fake)[0], experiment.study_suffix, seed]))


@contextmanager
def _collection_errors() -> Iterator[None]:
    try:
        yield
    except ForklabError as error:
        raise pytest.Collector.CollectError(str(error)) from None


def _parametrize(metafunc: pytest.Metafunc, experiment: Experiment) -> None:
    design = experiment.design
    names = [name for name in (*design.levels, "cell", "repeat") if name in metafunc.fixturenames]
    rows, ids = [], []
    for slot in design:
        cell = design.objects(slot.cell) if names else {}
        own = {**cell, "cell": cell, "repeat": slot.repeat}
        rows.append((slot, *(own[name] for name in names)))
        ids.append(run_label(slot.cell, slot.repeat, width=40))
    metafunc.fixturenames.append("forklab_slot")
    metafunc.parametrize(["forklab_slot", *names], rows, ids=ids)


def _share_location(items: list[pytest.Function]) -> None:
    """pytest would look up the function's file and line anew for each item."""
    path, line, name = items[0].location
    for item in items:
        item.location = path, line, name.removesuffix(items[0].name) + item.name


def _check(part: Part, items: list[pytest.Function], collector: pytest.Collector) -> None:
    design, asked = part.experiment.design, items[0].fixturenames
    for name in asked:
        fixture = fixture_named(name, collector)
        if name in OWN_FIXTURES and fixture and fixture.func.__module__ != __package__:
            raise ForklabError(f"{part.name} would get the fixture {name!r} of {fixture.func.__module__}. Rename that.")
        if part.kind == "trial" and not (fixture or name == "request" or name in items[0].callspec.params):
            raise unknown(f"factor or fixture, for {part.name}, named", name, design.levels)
    if part.kind == "trial":
        if "runs" in asked:
            raise ForklabError(f"{part.name} is one run, so it cannot ask for `runs`. Use an invariant.")
        if len(items) != len(design):
            raise ForklabError(f"{part.name} is parametrized beyond its design. Make that parameter a factor.")
    elif {"model", "recorder"} & set(asked):
        raise ForklabError(f"Only a trial can ask for `model` or `recorder`, and {part.name} is not one.")
    elif part.kind != "invariant" and "runs" not in asked:
        raise ForklabError(f"{part.name} must ask for `runs`.")
    elif part.kind == "figures" and len(items) > 1:
        raise ForklabError(f"{part.name} cannot be parametrized: it gives its figures once.")


def _check_undecorated(item: pytest.Function) -> None:
    """Left alone, a hypothesis without its decorator would be deselected in silence, and miss its registration."""
    for name, fixture in fixtures_of(item).items():
        if name in OWN_FIXTURES and fixture.func.__module__ == __package__:
            marks = "@experiment.hypothesis or .invariant" if name == "runs" else "@experiment.trial"
            raise pytest.UsageError(f"{item.nodeid} asks for `{name}`, so it needs {marks}.")
