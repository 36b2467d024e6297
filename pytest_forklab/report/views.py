"""A study's own view: its files, and the other studies that its page holds."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import ForklabError
from ..records.baseline import Baseline, baseline_changes
from ..records.study import Study
from ..toolkit.text import read_text

SIBLINGS = "// forklab: with siblings"


@dataclass(frozen=True, slots=True)
class View:
    script: str
    style: str


def view_of(study: Study) -> View | None:
    """None where the study declares no view, or its file is not there."""
    path = _path(study)
    if not (path and path.is_file()):
        return None
    if path.suffix != ".js":
        raise ForklabError(f"The view {path} of {study.folder} must be a .js file.")
    style = path.with_suffix(".css")
    return View(read_text(path), read_text(style) if style.is_file() else "")


def siblings(study: Study) -> list[Study]:
    """The studies of other experiments that have this one's name and view, if the view asks for them."""
    view = view_of(study)
    if not (view and SIBLINGS in view.script.splitlines()):
        return []
    folder = study.folder.resolve()
    others = (experiment / folder.name for experiment in sorted(folder.parent.parent.iterdir()))
    found = (Study(other) for other in others if other != folder and (other / "facts.json").is_file())
    return [other for other in found if _path(other) == _path(study)]


def baseline_of(study: Study) -> Study | None:
    """The study that this one's claims were compared with, if it has a baseline and that is still as it was."""
    baseline = study.facts.get("baseline")
    if not baseline or baseline["study"] == study.folder.resolve().name:
        return None
    folder = study.folder.resolve().parent / baseline["study"]
    if not all((folder / name).is_file() for name in ("plan.json", "facts.json", "runs.jsonl")):
        return None
    found = Study(folder)
    return None if baseline_changes(baseline, Baseline.as_pinned(found, baseline).pin, baseline["measures"]) else found


def _path(study: Study) -> Path | None:
    return study.path(study.plan["view"]) if study.plan["view"] else None
