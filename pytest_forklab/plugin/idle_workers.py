"""Whether xdist's workers would have nothing to do. They run only ordinary tests, and each costs a start of pytest."""

import re

import pytest

from . import files_to_collect, has_trial


def would_be_idle(config: pytest.Config, marker: str) -> bool:
    """Whether there is an experiment, and no other test file or conftest.py that could give a test `marker`.

    It reads the files and imports none. An ordinary test that is selected even so runs in the controlling process.
    """
    gives_marker = re.compile(rf"""mark\.{marker}\b|["']{marker}["']""".encode())
    files = {path: has_trial(path) for path in files_to_collect(config)}
    others = (path for path, is_experiment in files.items() if not is_experiment)
    return any(files.values()) and not any(gives_marker.search(path.read_bytes()) for path in others)
