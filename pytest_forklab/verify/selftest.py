"""Shows that the checks can fail: each error is planted in a scratch copy of the study, and must be caught."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .checks import check
from .folder import Folder
from .own import Broken, OwnVerifier, Unchecked, sealed_by_name
from .plants import PLANTS, Inapplicable


class Result(NamedTuple):
    """`detail` is the first difference that the plant caused, or why it does not count as caught."""

    plant: str
    caught: bool
    detail: str


def generic_plants(study: Folder) -> Iterator[Result]:
    with _copy(study) as copy:
        if found := check(copy).differences:
            yield Result("an untouched copy must pass", False, found[0])
            return
    for description, plant in PLANTS.items():
        with _copy(study) as copy:
            try:
                plant(copy)
            except Inapplicable:
                continue
            yield _result(description, check(Folder(copy.path, study, copy.sealed), first_only=True).differences)


def own_plants(study: Folder, verifier: OwnVerifier) -> Iterator[Result]:
    with _copy(study) as copy:
        try:
            found = verifier.differences(copy)
        except (Broken, Unchecked) as error:
            found = [str(error)]
    if found or not verifier.plants:
        yield Result(f"{verifier.name} must pass an untouched copy and have PLANTS", False, next(iter(found), ""))
        return
    for description, plant in verifier.plants.items():
        with _copy(study) as copy:
            try:
                plant(copy.path, sealed_by_name(copy))
                result = _result(description, verifier.differences(copy))
            except Exception as error:  # A crash is no catch: it would also happen to a study without errors.
                result = Result(description, False, repr(error))
        yield result


def _result(description: str, differences: list[str]) -> Result:
    return Result(description, bool(differences), next(iter(differences), "No difference was found."))


@contextmanager
def _copy(study: Folder) -> Iterator[Folder]:
    """Writable copies of the study and its sealed files. Links are followed, so that no plant can reach an original."""
    with tempfile.TemporaryDirectory(prefix="forklab-selftest-") as scratch:
        folder = Path(scratch, "records", study.home.parent.name, study.home.name)
        copies = {folder / path.relative_to(study.path): path for path in study.path.rglob("*")}
        sealed = {name: Path(scratch, str(n), path.name) for n, (name, path) in enumerate(study.sealed.items())}
        for target, source in (copies | {sealed[name]: path for name, path in study.sealed.items()}).items():
            if source.is_file() and target != folder / "report.html":
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
        yield Folder(folder, study, sealed)
