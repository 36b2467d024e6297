"""A study's own verifier: the Python file that its plan names."""

from __future__ import annotations

import runpy
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .folder import Folder

Plant = Callable[[Path, dict[str, Path]], object]


class Unchecked(Exception):
    """Why the study's own verifier has nothing to say."""


class Broken(Exception):
    """The study's own verifier crashed, or is no verifier."""


class OwnVerifier:
    def __init__(self, study: Folder) -> None:
        self.name = study.plan["verifier"]
        if self.name is None:
            raise Unchecked("The study has no verifier of its own, so its measures and figures are taken as recorded.")
        path = study.from_root(self.name)
        if not path.is_file():
            raise Unchecked(f"The study's own verifier, {self.name}, is not here.")
        for name, sealed in study.sealed.items():
            if not sealed.is_file():
                raise Unchecked(f"The study's own verifier, {self.name}, needs the sealed file {name}.")
        try:
            space = _run(path)
            self._verify = space["verify"]
            self.plants: dict[str, Plant] = dict(space.get("PLANTS", {}))
        except (Exception, SystemExit) as error:
            raise Broken(f"{self.name} does not load as a file with verify(study, sealed): {error!r}.") from None

    def differences(self, study: Folder) -> list[str]:
        try:
            found = self._verify(study.path, sealed_by_name(study))
        except NotImplementedError as reason:
            raise Unchecked(f"{self.name} cannot check this study: {reason}") from None
        except (Exception, SystemExit) as error:
            raise Broken(f"{self.name} stopped at {error!r}.") from None
        if not isinstance(found, list):
            raise Broken(f"verify() in {self.name} must return a list of differences, not {found!r:.80}.")
        return [str(difference) for difference in found]


def _run(path: Path) -> dict[str, Any]:
    """As a module of an empty package, so that it can import the files beside it without the study's __init__.py."""
    package = ModuleType(f"forklab_verifier_{uuid.uuid4().hex}")
    package.__path__ = [str(path.parent)]
    sys.modules[package.__name__] = package
    return runpy.run_path(str(path), run_name=f"{package.__name__}.{path.stem}")


def sealed_by_name(study: Folder) -> dict[str, Path]:
    return {path.name: path for path in study.sealed.values()}
