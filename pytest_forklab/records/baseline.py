"""The earlier study that `runs.baseline` reads. Nothing here writes to it."""

from dataclasses import dataclass, field
from functools import cached_property

from ..design import Design
from .call import Json
from .files import file_digest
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
        """What a plan registers of it."""
        return {"study": self.study.folder.name, "digest": file_digest(self.study.folder / "runs.jsonl")}

    def note(self, changes: list[Json]) -> list[Json]:
        self.changes += [change for change in changes if change not in self.changes]
        return changes

    def facts(self, earlier: Json | None) -> Json:
        """`earlier` is what facts.json had, which stands if no hypothesis was judged this time."""
        return self.pin | {"changes": self.changes or (earlier or {}).get("changes", [])}


def baseline_changes(registered: Json | None, now: Json | None) -> list[str]:
    """The reasons that make a verdict against the baseline post-hoc."""
    if now is None or registered == now:
        return []
    if registered is None:
        return [f"the baseline {now['study']} was chosen after the data came in"]
    if registered["digest"] == now["digest"]:
        return []
    if registered["study"] != now["study"]:
        return [f"the baseline changed from {registered['study']} to {now['study']}"]
    return [f"the runs of the baseline {now['study']} have changed since this study was registered"]
