"""Keeping Python's garbage collector away from an experiment's items, which last until pytest ends."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from . import CLEANUPS, STARTED_WITH
from .resources import Resources


@contextmanager
def freezing(config: pytest.Config) -> Iterator[None]:
    """Collect nothing in the block, and `freeze` after it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            freeze(config)
            gc.enable()


def freeze(config: pytest.Config) -> None:
    """Leave all that exists now out of collections, until pytest has ended."""
    if CLEANUPS in config.stash:
        gc.freeze()
        if not config.stash[CLEANUPS]:
            config.stash[CLEANUPS].append(gc.unfreeze)
            atexit.register(_freeze_unless_open, config.stash[STARTED_WITH][1])


def _freeze_unless_open(descriptors: frozenset[str]) -> None:
    """Python's last collections take a tenth of an invocation. They matter if they have a file to flush and close."""
    if sys.platform == "linux" and Resources.now().descriptors <= descriptors:
        gc.freeze()
