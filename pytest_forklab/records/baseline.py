"""The earlier study that `runs.baseline` reads. Nothing here writes to it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ..design import Design
from .call import Json
from .run import BUILT_IN, Run
from .study import Study


@dataclass(eq=False)
class Baseline:
    """`changes` gets the changed cases of each measure, as the hypotheses are judged."""

    study: Study
    changes: list[Json] = field(default_factory=list)

    @cached_property
    def design(self) -> Design:
        return Design.from_record(self.study.facts["design"])

    @cached_property
    def pin(self) -> Json:
        """What a plan registers of it. Each measure has its own digest, so that a new one changes no verdict."""
        keyed = {_key(run): run for run in self.study.runs}
        keys = sorted(keyed)
        runs = [keyed[key] for key in keys]
        values = {name: [getattr(run, name) for run in runs] for name in BUILT_IN}
        values |= {name: [run.measures.get(name) for run in runs] for name in {n for run in runs for n in run.measures}}
        return {
            "study": self.study.folder.name,
            "digest": _digest([[key, run.outcome, run.cost_usd] for key, run in zip(keys, runs, strict=True)]),
            "measures": {name: _digest(values[name]) for name in sorted(values)},
        }

    def note(self, changes: list[Json]) -> list[Json]:
        self.changes += [change for change in changes if change not in self.changes]
        return changes

    def facts(self, earlier: Json | None) -> Json:
        """`earlier` is what facts.json had, which stands if no hypothesis was judged this time."""
        return self.pin | {"changes": self.changes or (earlier or {}).get("changes", [])}


def baseline_changes(registered: Json | None, now: Json | None, read: Iterable[str]) -> list[str]:
    """The reasons that make a verdict post-hoc which has `read` these measures of the baseline."""
    if now is None:
        return []
    if registered is None:
        return [f"the baseline {now['study']} was chosen after the data came in"]
    changed = [name for name in read if registered["measures"].get(name) != now["measures"].get(name)]
    if registered["digest"] == now["digest"] and not changed:
        return []
    if registered["study"] != now["study"]:
        return [f"the baseline changed from {registered['study']} to {now['study']}"]
    since = "since this study was registered"
    if registered["digest"] != now["digest"]:
        return [f"the runs of the baseline {now['study']} have changed {since}"]
    return [f"the measure {name!r} has changed in the baseline {now['study']} {since}" for name in changed]


def _key(run: Run) -> str:
    cell = {name: label for name, label in run.cell.items() if label is not None}
    return json.dumps([cell, run.repeat], sort_keys=True)


def _digest(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
