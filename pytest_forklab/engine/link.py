"""A lane's connection to the controlling process: JSON lines over a loopback socket."""

from __future__ import annotations

import itertools
import json
import os
import select
import signal
import socket
import threading
from collections.abc import Callable, Iterator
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
    """Opens by saying the lane's `name`, and whether it `forks` the lanes that it is asked to start.

    Any thread may wait for a message. One of those that wait does the reading, so a trial with one thread gets its
    answers without a switch between threads.
    """

    def __init__(self, address: Address, name: str, *, forks: bool) -> None:
        self._socket = socket.create_connection(("127.0.0.1", address.port))
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._unread = bytearray()
        self._answers: dict[int, Json] = {}
        self._orders: list[list[Any]] = []
        self._arrived = threading.Condition()
        self._is_reading = self.has_ended = False
        self.send(address.token, name, forks)

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, *message: object) -> None:
        data = encode(*message)
        with self._sending, suppress(OSError):
            self._socket.sendall(data)

    def receive(self) -> list[Any] | None:
        """The next message that is no answer, or None once the other side has closed."""
        self._wait_until(lambda: bool(self._orders))
        return self._orders.pop(0) if self._orders else None

    def ask(self, run: tuple[str, str], method: str, arguments: Json) -> Json:
        """Wait for the controlling process to answer."""
        number = next(self._numbers)
        self.send("ask", number, run, method, arguments)
        self._wait_until(lambda: number in self._answers)
        return self._answers.pop(number, _GONE)

    def read_what_came(self) -> None:
        """Keep `has_ended` up to date while no other thread waits for a message."""
        self._wait_until(lambda: self._is_reading or not select.select([self._socket], [], [], 0)[0])

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        while True:
            with self._arrived:
                self._arrived.wait_for(lambda: is_done() or not self._is_reading)
                if self.has_ended or is_done():
                    return
                self._is_reading = True
            try:
                self._read()
            finally:
                with self._arrived:
                    self._is_reading = False
                    self._arrived.notify_all()

    def _read(self) -> None:
        try:
            data = self._socket.recv(1 << 16)
        except ConnectionError:  # Not any OSError: an alarm of the trial's may raise TimeoutError here.
            data = b""
        self.has_ended = not data
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for message in map(json.loads, lines):
                if message[0] == "answer":
                    self._answers[message[1]] = message[2]
                else:
                    self._orders.append(message)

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
        self._socket.close()
