"""Running an async tool from the tool loop, which is not async itself."""

import asyncio
import selectors
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from ..calls.threads import runs_event_loop
from ..errors import ForklabError

LONGEST_IDLE = 10.0


def awaited(coroutine: Coroutine[Any, Any, Any], name: str) -> Any:
    """The tool's value. It has a loop of its own, and a thread too if this one is running an async trial's loop.

    Raises ForklabError if it uses what belongs to another loop, which is no failure for the model to see.
    """
    try:
        if not runs_event_loop():
            return _run(coroutine)
        with ThreadPoolExecutor(1) as apart:
            return apart.submit(copy_context().run, _run, coroutine).result()
    except RuntimeError as error:
        if type(error) is not _Stuck and "loop" not in str(error).split():  # asyncio has no class for these.
            raise
        raise ForklabError(
            f"The async tool {name} seems to use a session, lock or queue of another event loop: {error}\n"
            "Each call of it has a loop of its own, so open that inside the tool. Or, in an async trial, write "
            "`await asyncio.to_thread(model.run, ...)` with a plain tool that returns "
            "`asyncio.run_coroutine_threadsafe(work(), loop).result()`."
        ) from error


def _run(coroutine: Coroutine[Any, Any, Any]) -> Any:
    is_main = threading.current_thread() is threading.main_thread()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop if is_main else _WatchedLoop) as runner:
        return runner.run(coroutine)


class _Stuck(RuntimeError):
    """The tool waits for something that its loop knows nothing of."""


class _WatchingSelector(selectors.DefaultSelector):
    """Raises _Stuck after a long wait with no timer, no connection and no job in a thread."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs: set[asyncio.Future[Any]] = set()

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is not None or self.jobs or len(self.get_map()) > 1:  # One is the loop's own, to wake it.
            return super().select(timeout)
        if events := super().select(LONGEST_IDLE):
            return events
        raise _Stuck(f"it has waited {LONGEST_IDLE:g} s for nothing that its own loop could bring.")


class _WatchedLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__(selector := _WatchingSelector())
        self._jobs = selector.jobs

    def run_in_executor(self, *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        job = super().run_in_executor(*args)
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        return job
