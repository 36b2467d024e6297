"""What a run needs of the controlling process: its records, new calls, and a place for its result."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol

from ..design import run_id
from ..providers import known_providers
from ..records.call import Json
from ..records.run import Run
from ..records.store import Store
from .options import Options

if TYPE_CHECKING:
    from .gateway_thread import GatewayThread

STOPPED = "pytest was stopped. Run the same command to go on."


class Link(Protocol):
    """The desk as a trial reaches it, in its own process or from a worker. Only JSON goes through."""

    def open(self, experiment: str, run: str) -> Json:
        """`model`, and the run's `lines`, `setups` and `recorded` result; or why it is `blocked`."""

    def buy(self, experiment: str, line: Json, request: Json, stream: bool, begun: bool) -> Future[Json]:
        """The line with its reply, `{"refused": why}`, or `{"queued": True}`."""

    def note(self, experiment: str, lines: list[Json]) -> None:
        """Add lines to the journal."""

    def finish(self, experiment: str, run: str, result: Json | None, texts: dict[str, str]) -> None:
        """End a run, with its line for `runs.jsonl` unless it was skipped."""


class Desk:
    """`blocked` says why nothing may run. `gateway` is there once buying has been allowed."""

    def __init__(self, options: Options) -> None:
        self.stores: dict[str, Store] = {}
        self.gateway: GatewayThread | None = None
        self.blocked: str | None = None
        self.finished: set[tuple[str, str]] = set()
        self.closed = False
        self.provider = known_providers(os.environ, [])["anthropic"]
        self._options = options
        self._lock = threading.Lock()

    def open(self, experiment: str, run: str) -> Json:
        if self.blocked or self.closed:
            return {"blocked": self.blocked or STOPPED}
        store = self.stores[experiment]
        lines = store.journal.lines_of(run)
        setups = {line["setup"]: store.journal.setups.get(line["setup"]) for line in lines if line["kind"] == "call"}
        standing = store.runs.get(run)
        return {
            "model": store.now["model"],
            "lines": lines,
            "setups": setups,
            "recorded": standing and standing.to_json(),
        }

    def buy(self, experiment: str, line: Json, request: Json, stream: bool, begun: bool) -> Future[Json]:
        from ..gateway import Order

        with self._lock:
            if self.gateway and not self.closed:
                run = (experiment, run_id(line["cell"], line["repeat"]))
                order = Order(self.stores[experiment].journal, run, line, self.provider, request, stream, begun)
                return self.gateway.submit(order, batch=self._options.batch)
        refused: Future[Json] = Future()
        why = STOPPED if self.closed else "A moment ago this run needed no new call: its requests vary."
        refused.set_result({"refused": why})
        return refused

    def note(self, experiment: str, lines: list[Json]) -> None:
        with self._lock:
            if not self.closed:
                self.stores[experiment].journal.append(lines)

    def finish(self, experiment: str, run: str, result: Json | None, texts: dict[str, str]) -> None:
        with self._lock:
            if self.closed:
                return
            if self.gateway:
                self.gateway.end((experiment, run))
            if result:
                store = self.stores[experiment]
                if store.writes:
                    store.accept(Run(**result), texts, rescore=self._options.rescore)
                else:
                    store.replace(Run(**result))
                self.finished.add((experiment, run))

    def abandon(self, experiment: str, run: str) -> None:
        """A run's worker has gone."""
        with self._lock:
            if self.gateway and not self.closed:
                self.gateway.end((experiment, run))

    def halt(self, reason: str) -> None:
        with self._lock:
            if self.gateway and not self.closed:
                self.gateway.halt(reason)

    def close(self) -> None:
        """Take no more work, and wait for the replies in flight."""
        with self._lock:
            self.closed = True
        if self.gateway:
            self.gateway.halt(STOPPED)
            self.gateway.close()
