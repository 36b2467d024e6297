"""A lane's connection to the controlling process: JSON lines over a loopback socket."""

from __future__ import annotations

import itertools
import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ..records.call import Json
from ..records.files import dumps

_GONE = {"stop": "The controlling process has gone.", "cause": "stopped"}


@dataclass(frozen=True, slots=True)
class Address:
    """Where lanes connect. A connection that does not open with the token is closed."""

    port: int
    token: str


def encode(*message: object) -> bytes:
    return dumps(message).encode() + b"\n"


class Link:
    """Opens by saying the lane's `name`, and whether it `forks` the lanes that it is asked to start."""

    def __init__(self, address: Address, name: str, *, forks: bool) -> None:
        self._socket = socket.create_connection(("127.0.0.1", address.port))
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._lines = self._socket.makefile("rb")
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Json]] = {}
        self._ended = False
        self.send(address.token, name, forks)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, *message: object) -> None:
        data = encode(*message)
        with self._sending, suppress(OSError):
            self._socket.sendall(data)

    def receive(self) -> list[Any] | None:
        """The next message, or None once the other side has closed."""
        try:
            return json.loads(self._lines.readline())  # type: ignore[no-any-return]
        except (OSError, ValueError):
            return None

    def ask(self, run: tuple[str, str], method: str, arguments: Json) -> Json:
        """Wait for the controlling process to answer. Any thread may ask, while another one is in `listen`."""
        number = next(self._numbers)
        answer = self._waiting[number] = Future()
        self.send("ask", number, run, method, arguments)
        return _GONE if self._ended else answer.result()

    def listen(self, on_message: Callable[[list[Any]], None]) -> None:
        """Pass each answer to whoever asked, and any other message to `on_message`, until the other side closes."""
        while message := self.receive():
            if message[0] == "answer":
                self._waiting.pop(message[1]).set_result(message[2])
            else:
                on_message(message)
        self._ended = True
        while self._waiting:
            self._waiting.popitem()[1].set_result(_GONE)

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """In a process that must start no thread: raise KeyboardInterrupt if the other side closes meanwhile."""
        import fcntl

        handler, flags = signal.signal(signal.SIGIO, signal.default_int_handler), fcntl.fcntl(self, fcntl.F_GETFL)
        fcntl.fcntl(self, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(self, fcntl.F_SETFL, flags | os.O_ASYNC)
        try:
            yield
        finally:
            fcntl.fcntl(self, fcntl.F_SETFL, flags)
            signal.signal(signal.SIGIO, handler)

    def close(self) -> None:
        """Close this process's copy of the connection."""
        self._lines.close()
        self._socket.close()
