"""The controller's dealings with xdist: serving each worker, and giving out live runs all at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import pytest
from xdist.scheduler import LoadScheduling

from .channel import Service
from .collection import PART, TRIAL, phase_of, slot_of
from .desk import Desk


class Workers:
    def __init__(self, session: pytest.Session, desk: Desk, *, live: bool) -> None:
        self._session, self._desk = session, desk
        self._services: dict[Any, Service] = {}
        self._suspects: Counter[tuple[str, str]] = Counter()
        self._trials: dict[str, Any] = {item.nodeid: item for item in session.items if phase_of(item) == TRIAL}
        self._planned = len(session.items)
        self._xdist: Any = session.config.pluginmanager.get_plugin("dsession")
        if live:
            self._take_over()

    def serve(self, node: Any) -> None:
        self._services[node] = Service(node, self._desk)

    def pytest_runtest_logstart(self) -> None:
        self._session.testscollected = self._planned  # xdist counts only the workers' items.

    def pytest_testnodedown(self, node: Any) -> None:
        if node in self._services:
            self._services.pop(node).lost(self._suspects)

    def _take_over(self) -> None:
        """xdist chose its scheduler before anyone knew of experiments, but has given it no collection yet."""
        dealer = Dealer(self._session.config, self._tell)
        for node in self._xdist.sched.nodes:
            dealer.add_node(node)
        self._xdist.sched = dealer
        clone = self._xdist._clone_node

        def clone_if_possible(node: Any) -> None:
            """A worker on another machine may be gone for good. The others then take its runs."""
            try:
                clone(node)
            except Exception as error:
                self._xdist.report_line(f"it could not be replaced: {error}")
                self._xdist.shuttingdown = not dealer.nodes

        self._xdist._clone_node = clone_if_possible

    def _tell(self, node: Any, indices: list[int], nodeids: list[str]) -> None:
        """A run that was open in two crashes runs alone, so that the next one is laid at the right door."""
        items = [self._trials.get(nodeids[index]) for index in indices]
        calm = [item and self._suspects[item.stash[PART].experiment.name, slot_of(item).id] < 2 for item in items]
        if node in self._services:
            self._services[node].deal([index if ahead else None for index, ahead in zip(indices, calm, strict=True)])


class Dealer(LoadScheduling):  # type: ignore[misc]
    """Deals every item out at once, so that a worker knows which runs are its own and can start them together."""

    def __init__(self, config: pytest.Config, tell: Callable[[Any, list[int], list[str]], None]) -> None:
        super().__init__(config)
        self._tell = tell

    def schedule(self) -> None:
        if self.collection is None:  # type: ignore[has-type]
            if not self._check_nodes_have_same_collection():
                return
            nodeids = self.collection = next(iter(self.node2collection.values()))
            self.pending[:] = range(len(nodeids))
        self.check_schedule(None)

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if not self.pending:
            return
        ready = [node for node in self.nodes if node in self.node2collection and not node.shutting_down]
        hands = [self.pending[first :: len(ready)] for first in range(len(ready))]
        for worker, hand in zip(ready, hands, strict=True):
            self.pending.clear()
            self._tell(worker, hand, self.collection)
            self.node2pending[worker].extend(hand)
            try:
                worker.send_runtest_some(hand)
            except OSError:  # It has died too. When xdist learns that, its hand is dealt again.
                continue
            if len(self.node2pending[worker]) < 2:  # A worker starts an item only once it knows the next, or the end.
                worker.shutdown()
