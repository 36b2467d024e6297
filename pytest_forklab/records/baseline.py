"""The earlier study that `runs.baseline` reads. Nothing here writes to it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ..design import Design, Slot
from .call import Json
from .run import BUILT_IN, Run
from .study import Study, runs_in


@dataclass(eq=False)
class Baseline:
    """`pinned` is an earlier `pin` of it. `changes` gets the changed cases of each measure, as they are judged."""

    study: Study
    pinned: Json | None = None
    changes: list[Json] = field(default_factory=list)

    @classmethod
    def as_pinned(cls, study: Study, pinned: Json | None) -> "Baseline":
        """The study without the cells and repeats that it has gained since. If pinned runs changed, all of it."""
        if pinned and "design" in pinned and (earlier := cls(study, pinned)).pin["digest"] == pinned["digest"]:
            return earlier
        return cls(study)

    @cached_property
    def design(self) -> Design:
        return Design.from_record((self.pinned or self.study.facts)["design"])

    @cached_property
    def runs(self) -> list[Run]:
        planned = {slot.id for slot in self.design}
        return [run for run in self.study.runs if run.id in planned]

    @cached_property
    def pin(self) -> Json:
        """What a plan registers of it. Each measure has its own digest, so that a new one changes no verdict.

        The digests leave out the runs that were `unfinished`, since finishing them decides nothing.
        """
        finished = {_key(run): run for run in self.runs if run.is_finished}
        unfinished = self.pinned["unfinished"] if self.pinned else sorted({*map(_key, self.design)} - finished.keys())
        late = {run.id: run for key in unfinished if (run := finished.pop(key, None))}
        keys = sorted(finished)
        runs = [finished[key] for key in keys]
        values = {name: [getattr(run, name) for run in runs] for name in BUILT_IN}
        values |= {name: [run.measures.get(name) for run in runs] for name in {n for run in runs for n in run.measures}}
        replaced = [run for run in runs_in(self.study.folder / "superseded.jsonl") if run.id in late] if late else []
        return {
            "study": self.study.folder.name,
            "design": (self.pinned or self.study.facts)["design"],
            "digest": _digest([[key, run.outcome, run.cost_usd] for key, run in zip(keys, runs, strict=True)]),
            "measures": {name: _digest(values[name]) for name in sorted(values)},
            "unfinished": unfinished,
            "finished_since": len(late),
            "rescored_since": sorted({name for run in replaced for name in late[run.id].changed_measures(run)}),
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
    changed += sorted({*now["rescored_since"]}.intersection(read).difference(changed))
    if registered["digest"] == now["digest"] and not changed:
        return []
    if registered["study"] != now["study"]:
        return [f"the baseline changed from {registered['study']} to {now['study']}"]
    since = "since this study was registered"
    if registered["digest"] != now["digest"]:
        return [f"the runs of the baseline {now['study']} have changed {since}"]
    return [f"the measure {name!r} has changed in the baseline {now['study']} {since}" for name in changed]


def _key(run: Run | Slot) -> str:
    cell = {name: label for name, label in run.cell.items() if label is not None}
    return json.dumps([cell, run.repeat], sort_keys=True)


def _digest(values: list[object]) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
