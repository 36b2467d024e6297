"""The desk over an execnet channel, so that an xdist worker needs neither the records' disk nor credentials."""

from __future__ import annotations

import itertools
import json
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..records.call import Json
from ..records.files import dumps
from .desk import Desk

_GONE = {"blocked": "The controlling process has gone.", "refused": "The controlling process has gone."}


class RemoteDesk:
    """A worker's end. `dealt` gets the indices of the items that the worker may run ahead."""

    def __init__(self, channel: Any, dealt: Callable[[list[int | None]], None]) -> None:
        self._channel, self._dealt = _safe_for_threads(channel), dealt
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Json]] = {}
        channel.setcallback(self._receive, endmarker=None)
        channel.send("there are experiments")

    def open(self, experiment: str, run: str) -> Json:
        return self._ask("open", experiment, run).result()

    def buy(self, experiment: str, line: Json, request: Json, stream: bool, begun: bool) -> Future[Json]:
        return self._ask("buy", experiment, line, request, stream, begun)

    def note(self, experiment: str, lines: list[Json]) -> None:
        self._send(None, "note", experiment, lines)

    def finish(self, experiment: str, run: str, result: Json | None, texts: dict[str, str]) -> None:
        self._send(None, "finish", experiment, run, result, texts)

    def _ask(self, *message: object) -> Future[Json]:
        number = next(self._numbers)
        answer = self._waiting[number] = Future()
        if not self._send(number, *message):
            self._receive(None)
        return answer

    def _send(self, *message: object) -> bool:
        with suppress(OSError):
            self._channel.send(dumps(message))
            return True
        return False

    def _receive(self, text: str | None) -> None:
        if text is None:
            while self._waiting:
                self._waiting.popitem()[1].set_result(_GONE)
            return
        number, value = json.loads(text)
        if number is None:
            self._dealt(value)
        else:
            self._waiting.pop(number).set_result(value)


class Service:
    """The controller's end, for one worker. It runs in execnet's receiver thread, so it never waits."""

    def __init__(self, node: Any, desk: Desk) -> None:
        self._channel, self._desk = _safe_for_threads(node.workerinput["forklab"]), desk
        self._open: set[tuple[str, str]] = set()
        node.forklab_listener = self._receive

    def deal(self, indices: list[int | None]) -> None:
        self._answer(None, indices)

    def lost(self, suspects: Counter[tuple[str, str]]) -> None:
        """The worker has gone. Any of its open runs may have killed it."""
        suspects.update(self._open)
        while self._open:
            self._desk.abandon(*self._open.pop())

    def _receive(self, text: str) -> None:
        number, method, *arguments = json.loads(text)
        if method == "open":
            self._open.add(tuple(arguments))
        elif method == "finish":
            self._open.discard(tuple(arguments[:2]))
        try:
            result = getattr(self._desk, method)(*arguments)
        except Exception as error:  # Raised here, it would close the channel and leave the worker waiting.
            self._desk.blocked = f"The records could not be reached: {error!r}"
            result = dict.fromkeys(_GONE, self._desk.blocked)
        if isinstance(result, Future):
            result.add_done_callback(lambda done: self._answer(number, done.result()))
        elif number is not None:
            self._answer(number, result)

    def _answer(self, number: int | None, value: object) -> None:
        with suppress(OSError):
            self._channel.send(dumps([number, value]))


def _safe_for_threads(channel: Any) -> Any:
    """execnet writes to a socket without a lock, so two threads' messages could interleave."""
    send, lock = channel.gateway._send, threading.RLock()

    def send_whole(*arguments: Any, **keywords: Any) -> None:
        with lock:
            send(*arguments, **keywords)

    channel.gateway._send = send_whole
    return channel
