"""Whether xdist's workers would have nothing to do. They run only ordinary tests, and each costs a start of pytest."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import pytest

from . import has_trial


def would_be_idle(config: pytest.Config, marker: str) -> bool:
    """Whether there is an experiment, and no other test file or conftest.py that could give a test `marker`.

    It reads the files and imports none. An ordinary test that is selected even so runs in the controlling process.
    """
    gives_marker = re.compile(rf"""mark\.{marker}\b|["']{marker}["']""".encode())
    files = {path: has_trial(path) for path in _test_files(config)}
    others = (path for path, is_experiment in files.items() if not is_experiment)
    return any(files.values()) and not any(gives_marker.search(path.read_bytes()) for path in others)


def _test_files(config: pytest.Config) -> Iterator[Path]:
    patterns, skipped = ["conftest.py", *config.getini("python_files")], config.getini("norecursedirs")
    for argument in config.args:
        start = config.invocation_params.dir / argument.partition("::")[0]
        yield from [start] * start.is_file()
        for folder, folders, names in os.walk(start):
            is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
            folders[:] = [] if is_environment else [name for name in folders if not _matches(name, skipped)]
            yield from filter(Path.is_file, (Path(folder, name) for name in names if _matches(name, patterns)))


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
