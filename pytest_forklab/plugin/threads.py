"""Threads for trials that wait on the API. They are daemons, so that a stuck trial cannot keep pytest from ending."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    def __init__(self, size: int) -> None:
        self.size = size
        self._work: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        self._started = 0
        self._closed = False

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._work.put((future, work))
        if self._started < self.size:
            self._started += 1
            threading.Thread(target=self._serve, name="forklab trial", daemon=True).start()
        return future

    def close(self) -> None:
        self._closed = True
        for _ in range(self._started):
            self._work.put(None)

    def _serve(self) -> None:
        while (task := self._work.get()) and not self._closed:
            future, work = task
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
