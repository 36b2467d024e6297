"""Who may send a call now: the cap on money and the limit on calls in flight. Used from the gateway's loop only."""

import asyncio
import heapq
import itertools
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

Cause = Literal["cap", "api", "stopped"]


class Refusal(Exception):
    """A call will not be bought in this invocation. The message says why."""

    def __init__(self, reason: str | None, cause: Cause = "api") -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(slots=True)
class _Started:
    rank: int
    worst: float
    spent: float = 0.0


class Ledger:
    """`spent + doubtful + reserved` never passes `cap`.

    `doubtful` is the worst case of calls that were sent and lost, which the API may have billed. A run keeps a claim
    on its next call from `start` to `end`, so that near the cap the room goes to finishing it and not to a new one.
    A new run needs as much room as the dearest so far did: its cost, and its last call's worst case.
    """

    def __init__(self, cap: float, concurrency: int) -> None:
        self.cap, self.concurrency = cap, concurrency
        self.spent = self.doubtful = self.reserved = 0.0
        self.in_flight = 0
        self.limit = self.lowest_limit = concurrency
        self.held_back = False
        self.short_of: float | None = None
        self.halted: str | None = None
        self._cause: Cause = "api"
        self._started: dict[Hashable, _Started] = {}
        self._claims = self._dearest_run = self._slowed_at = 0.0
        self._ranks = itertools.count(1)
        self._calls: list[tuple[int, int, float, asyncio.Future[None]]] = []
        self._starters: dict[Hashable, tuple[float, asyncio.Future[None]]] = {}

    @property
    def left(self) -> float:
        return self.cap - self.spent - self.doubtful

    async def start(self, run: Hashable, worst: float, *, begun: bool) -> None:
        """Wait until there is room to see `run` through. One that has `begun` already does not wait."""
        if begun or run in self._started:
            self._claim(run, worst)
            return
        _, turn = self._starters.setdefault(run, (worst, asyncio.get_running_loop().create_future()))
        self._dispatch()
        await turn

    def end(self, run: Hashable) -> None:
        if waiting := self._starters.pop(run, None):
            waiting[1].set_exception(Refusal("its worker has gone", "stopped"))
        if started := self._started.pop(run, None):
            self._claims -= started.worst
            self._dearest_run = max(self._dearest_run, started.spent + started.worst)
        self._dispatch()

    async def reserve(self, run: Hashable, worst: float) -> None:
        """Wait for a place in flight and set `worst` aside, the oldest run first. `settle` must follow."""
        turn = asyncio.get_running_loop().create_future()
        rank = self._started[run].rank if run in self._started else 0
        heapq.heappush(self._calls, (rank, next(self._ranks), worst, turn))
        self._dispatch()
        await turn

    def settle(self, run: Hashable, worst: float, cost: float | None) -> None:
        """Replace a reservation with what the call cost. None means that it may have been billed."""
        self.in_flight -= 1
        self.reserved = self.reserved - worst if self.in_flight else 0.0
        if cost is None:
            self.doubtful += worst
        else:
            self.spent += cost
            if run in self._started:
                self._started[run].spent += cost
        self._dispatch()

    def slow_down(self, sent_at: float) -> None:
        """Halve the limit, once for all the calls that were in flight together."""
        if sent_at >= self._slowed_at:
            self._slowed_at = time.monotonic()
            self.limit = max(1, min(self.limit, self.in_flight) // 2)
            self.lowest_limit = min(self.lowest_limit, self.limit)

    def speed_up(self) -> None:
        self.limit = min(self.concurrency, self.limit + 1)

    def halt(self, reason: str, cause: Cause = "api") -> None:
        if not self.halted:
            self.halted, self._cause = reason, cause
        self._dispatch()

    def refusal(self) -> Refusal:
        return Refusal(self.halted, self._cause)

    def out_of_money(self, worst: float) -> Refusal:
        self.short_of = worst
        return Refusal(f"The cap of USD {self.cap:g} is reached.", "cap")

    def _claim(self, run: Hashable, worst: float) -> None:
        started = self._started.setdefault(run, _Started(next(self._ranks), 0.0))
        self._claims += worst - started.worst
        started.worst = worst

    def _dispatch(self) -> None:
        while self._calls:
            _, _, worst, turn = self._calls[0]
            if self.halted or worst > self.left:
                turn.set_exception(self.refusal() if self.halted else self.out_of_money(worst))
            elif self.in_flight >= self.limit:
                break
            elif self.reserved + worst > self.left:
                self.held_back = True
                break
            else:
                self.in_flight += 1
                self.reserved += worst
                turn.set_result(None)
            heapq.heappop(self._calls)
        while self._starters:
            run, (worst, turn) = next(iter(self._starters.items()))
            need = max(worst, self._dearest_run)
            if self.halted or need > self.left:
                turn.set_exception(self.refusal() if self.halted else self.out_of_money(need))
            elif self._started and max(self._claims, len(self._started) * self._dearest_run) + need > self.left:
                self.held_back = True
                break
            else:
                self._claim(run, worst)
                turn.set_result(None)
            del self._starters[run]
