"""Tells whether a thread is still doing the work of a run that has ended, so that no later run gets its calls.

A thread or a pool's job belongs to the run that started it. Daemon threads and a pool's own threads belong to none,
since a worker that one run starts may go on to serve the others.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any
from weakref import WeakKeyDictionary

LATE = (
    "This call came after its run had ended. Wait for the trial's threads to end. "
    "A worker that serves many runs must be a daemon thread, or be started outside the trial."
)


@dataclass
class _Owner:
    has_ended: bool = False


_NO_RUN = _Owner()
_open = _NO_RUN
_threads: WeakKeyDictionary[threading.Thread, _Owner] = WeakKeyDictionary()
_job = threading.local()


def is_late() -> bool:
    """Whether the caller belongs to a run that has ended."""
    return _owner().has_ended


@contextmanager
def owning(*, is_run: bool) -> Iterator[None]:
    """What starts in the block belongs to a run that ends with it, or else to no run."""
    global _open
    if is_run:
        _patch()
    owner = _Owner() if is_run else _NO_RUN
    outer, _open = _open, owner
    try:
        yield
    finally:
        _open, owner.has_ended = outer, is_run


def _owner() -> _Owner:
    return getattr(_job, "owner", None) or _threads.get(threading.current_thread()) or _open


def _call_for(owner: _Owner, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    outer, _job.owner = getattr(_job, "owner", None), owner
    try:
        return function(*args, **options)
    finally:
        _job.owner = outer


@cache
def _patch() -> None:
    start = threading.Thread.start
    submit: Callable[..., Any] = ThreadPoolExecutor.submit

    @wraps(start)
    def start_for_owner(thread: threading.Thread) -> None:
        if not thread.daemon and (owner := _owner()) is not _NO_RUN:
            _threads.setdefault(thread, owner)
        start(thread)

    @wraps(submit)
    def submit_for_owner(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **options: Any) -> Any:
        # A job for another interpreter is pickled, and none of its calls come here.
        if (owner := _owner()) is _NO_RUN or type(pool).__name__ == "InterpreterPoolExecutor":
            return submit(pool, function, *args, **options)
        return _call_for(_NO_RUN, submit, pool, _call_for, owner, function, *args, **options)

    threading.Thread.start = start_for_owner  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_for_owner  # type: ignore[method-assign, assignment]
