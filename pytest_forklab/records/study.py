"""A study's folder, read back."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from traceback import format_exception

from ..errors import ForklabError
from .blobs import read_blob
from .call import Call, Json
from .files import WRONG_SHAPE, file_digest, read_json, read_lines
from .journal import Journal
from .run import Run
from .shapes import check_shape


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
    return {run.id: run for run in runs_in(folder / "runs.jsonl")}


def runs_in(path: Path) -> Iterator[Run]:
    """The lines of `runs.jsonl` or `superseded.jsonl`."""
    for number, line in enumerate(read_lines(path), 1):
        try:
            check_shape("run", line)
        except ValueError as error:
            raise ForklabError(f"{path} is damaged (run {number}: {error}). Restore it from git.") from None
        yield Run.from_json(line)


@contextmanager
def reading(*studies: Study) -> Iterator[None]:
    """Explain a wrong shape that `check_shape` does not look for, as in a reply or an estimate.

    Only a file that differs from its digest is called damaged. Otherwise the fault may be ours, so the traceback shows.
    """
    try:
        yield
    except WRONG_SHAPE as error:
        if edited := [str(path) for study in studies for path in _edited_files(study)]:
            raise ForklabError(f"{' or '.join(edited)} is damaged ({error!r:.200}). Restore it from git.") from error
        facts = " or ".join(str(study.folder / "facts.json") for study in studies)
        raise ForklabError(
            f"This is a fault in forklab, unless {facts} was edited by hand. The other records match their digests."
            f" Please report it with this traceback.\n{''.join(format_exception(error)).rstrip()}"
        ) from error


def _edited_files(study: Study) -> Iterator[Path]:
    """The files that are not as facts.json last saw them. Lines may have been added to `calls.jsonl` since."""
    stated = study.facts["records"]
    for name, lines in (("plan.json", None), ("runs.jsonl", None), ("calls.jsonl", stated["lines"])):
        path = study.folder / name
        was_edited_earlier = stated["edited"] and name != "runs.jsonl"
        if was_edited_earlier or (path.exists() and file_digest(path, lines) != stated[path.stem]):
            yield path


def find_studies(folder: str | PathLike[str]) -> list[Study]:
    """The studies at a folder, or below it as `records/` or `records/<experiment>/` holds them."""
    plans = (plan for depth in range(3) for plan in sorted(Path(folder).glob("*/" * depth + "plan.json")))
    return [Study(plan.parent) for plan in plans]
