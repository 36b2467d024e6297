"""A study's folder, read back."""

from contextlib import closing
from functools import cached_property
from os import PathLike
from pathlib import Path

from ..errors import ForklabError
from .blobs import read_blob
from .call import Call, Json
from .files import read_json, read_lines
from .journal import Journal
from .run import Run


class Study:
    """The records of one study. Each file is read when it is first needed."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        self.plan = read_json(self.folder / "plan.json")
        if not self.plan:
            below = [str(study.folder) for study in find_studies(self.folder)]
            hint = f"Name one of: {', '.join(below)}" if below else "A study is a folder records/<experiment>/<study>."
            raise ForklabError(f"{self.folder} is not a study: it has no plan.json. {hint}")

    @cached_property
    def facts(self) -> Json:
        facts = read_json(self.folder / "facts.json")
        if not facts:
            raise ForklabError(
                f"{self.folder} has no facts.json: it is only registered, or pytest was killed. Run its experiment."
            )
        return facts

    @cached_property
    def runs(self) -> list[Run]:
        runs = list(read_runs(self.folder).values())
        for run in runs:
            run.load_calls = self._calls_of
        return runs

    def path(self, relative: str) -> Path:
        """Where a path in the plan points."""
        return (self.folder.resolve() / str(self.plan["root"]) / relative).resolve()

    def lines_of(self, run: Run) -> list[Json]:
        """A run's `call` and `step` lines."""
        with closing(self.journal):
            return self.journal.lines_of(run.id)

    def blob(self, digest: str) -> bytes:
        """An attachment, or a file that a recorded step wrote."""
        return read_blob(self.folder, digest)

    @cached_property
    def journal(self) -> Journal:
        """`calls.jsonl`. Close it after reading from it."""
        return Journal(self.folder / "calls.jsonl")

    def _calls_of(self, run: Run) -> list[Call]:
        with closing(self.journal):
            return self.journal.calls_of(run)


def read_runs(folder: Path) -> dict[str, Run]:
    """`runs.jsonl` by run id."""
    path = folder / "runs.jsonl"
    try:
        return {run.id: run for run in (Run.from_json(line) for line in read_lines(path))}
    except (TypeError, AttributeError) as error:
        raise ForklabError(f"{path} is damaged ({error}). Restore it from git.") from None


def find_studies(folder: str | PathLike[str]) -> list[Study]:
    """The studies at a folder, or below it as `records/` or `records/<experiment>/` holds them."""
    plans = (plan for depth in range(3) for plan in sorted(Path(folder).glob("*/" * depth + "plan.json")))
    return [Study(plan.parent) for plan in plans]
