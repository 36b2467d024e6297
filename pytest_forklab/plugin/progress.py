"""What a live invocation says while it runs."""

import os
import sys
import threading
import time
from collections.abc import Generator
from contextlib import suppress

import pytest

from ..errors import printable
from .desk import Desk

REDRAW_SECONDS = 0.25
# Make sure of a line below pytest's, save the cursor, write there without wrapping, and go back.
_STATUS = "\033D\033[A\0337\033[B\r\033[K\033[?7l{}\033[?7h\0338"


class Progress:
    """On a terminal, a status below pytest's dots. It has its own descriptor, since pytest captures the usual one."""

    def __init__(self, config: pytest.Config, desk: Desk) -> None:
        self._terminal = config.pluginmanager.get_plugin("terminalreporter")
        self._desk = desk
        self._screen: int | None = None
        self._lock = threading.RLock()
        self._stopped = threading.Event()

    def tell(self, text: str) -> None:
        if self._terminal:
            with self._lock:
                self._draw("")
                self._terminal.write_line(f"forklab: {printable(text)}")
                self._terminal.flush()

    def start(self, planned: int) -> None:
        if self._terminal and sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
            self._screen = os.dup(sys.stdout.fileno())
            threading.Thread(target=self._redraw, args=[planned], name="forklab progress", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        with self._lock:
            self._draw("")
            if self._screen is not None:
                os.close(self._screen)
                self._screen = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self) -> Generator[None]:
        with self._lock:
            self._draw("")
            yield

    pytest_runtest_logstart = pytest_runtest_logfinish = pytest_runtest_logreport

    def _redraw(self, planned: int) -> None:
        began, before = time.monotonic(), self._done()
        while not self._stopped.wait(REDRAW_SECONDS) and self._desk.gateway:
            ledger, done = self._desk.gateway.inner, min(planned, self._done())
            parts = [
                f"{done}/{planned} runs",
                f"{ledger.in_flight} in flight",
                f"USD {ledger.spent:.2f} of {ledger.cap:g}",
            ]
            if faults := self._desk.gateway.inner.failed_attempts.total():
                parts.append(f"{faults} retried")
            if before < done < planned:
                parts.append(f"{(time.monotonic() - began) / (done - before) * (planned - done):.0f} s left")
            with self._lock:
                self._draw(", ".join(parts))

    def _done(self) -> int:
        return len(self._desk.finished)

    def _draw(self, text: str) -> None:
        if self._screen is not None:
            with suppress(OSError):
                os.write(self._screen, _STATUS.format(text).encode())
