"""Ctrl-C and SIGTERM while money is at stake."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stopping_gracefully(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal calls `stop` in the running loop. A Ctrl-C after it cancels the current task.

    A SIGTERM after it changes nothing, since CI systems send one shortly after their Ctrl-C.
    """
    loop, task, stopping = asyncio.get_running_loop(), asyncio.current_task(), False

    def handle(number: int, _frame: object) -> None:
        nonlocal stopping
        if not stopping:
            loop.call_soon_threadsafe(stop)
        elif number == signal.SIGINT and task:
            loop.call_soon_threadsafe(task.cancel)
        stopping = True

    in_main_thread = threading.current_thread() is threading.main_thread()
    heard = [number for number in SIGNALS if in_main_thread and signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in heard}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
