"""Buying one call: reserve, send, record, and try again where waiting can help."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ..records.call import Json
from ..records.files import compact, now
from ..records.journal import Journal
from ..records.packing import setup_id, setup_of
from .caching import SHORT, Part, Warmer, marked
from .faults import MAX_ATTEMPTS, Fault
from .ledger import Ledger, Refusal
from .prices import Prices

if TYPE_CHECKING:
    from ..providers import Provider
    from .api import Api

OUTAGE = 3


@dataclass(slots=True)
class Order:
    """A call to be bought for a run. `line` is its line in the journal, without the reply."""

    journal: Journal
    run: Hashable
    line: Json
    provider: Provider
    request: Json
    stream: bool = False
    begun: bool = False

    def sendable(self) -> tuple[Json, str]:
        """The request and its JSON. The API refuses a lone surrogate, even its own, so one goes out as `?`."""
        text = compact(self.request)
        clean = text.encode(errors="replace").decode()
        return (self.request if clean == text else json.loads(clean)), clean


class Buyer:
    api: Api

    def __init__(self, ledger: Ledger, prices: Prices, *, cache: bool) -> None:
        self.ledger, self.prices = ledger, prices
        self.faults: Counter[str] = Counter()
        self.bought = self._given_up = 0
        self._cache = cache
        self._warmer = Warmer(SHORT, sharers=2)

    async def buy(self, order: Order) -> Json:
        """The order's line, with its reply, once it is in the journal. Raises Refusal."""
        request, text = order.sendable()
        worst = self.prices.worst_case(request, text)
        await self.ledger.start(order.run, worst, begun=order.begun)
        if self.may_mark(text):
            request = await self._with_cache(order, request, worst)
        return await self._send(order, request, worst)

    def may_mark(self, text: str) -> bool:
        """An agent that places its own cache marks is left to it."""
        return self._cache and '"cache_control":' not in text

    async def warm(self, like: Order, request: Json) -> None:
        """A warming that fails costs the runs a cache write and nothing else."""
        order = Order(like.journal, None, {"kind": "warm", "setup": setup_id(request)}, like.provider, request)
        worst = self.prices.worst_case(*order.sendable())
        with suppress(Refusal):
            if worst <= self.ledger.left:
                await self._send(order, request, worst, attempts=2)

    def record(self, journal: Journal, lines: list[Json]) -> None:
        journal.append(lines)
        if journal.failure:
            self.ledger.halt(f"{journal.path} cannot be written: {journal.failure.strerror}.")

    def note_fault(self, journal: Journal, call: Json, fault: Fault) -> None:
        self.faults[fault.type] += 1
        self.record(journal, [fault.line(call)])
        if fault.scope == "all":
            self.ledger.halt(fault.advice)

    async def _with_cache(self, order: Order, request: Json, worst: float) -> Json:
        first_turn = len(request["messages"]) == 1
        read_again = not first_turn or bool(request.get("tools"))
        if first_turn and worst <= self.ledger.left:
            prefixes = self._warmer.count(request, order.line["setup"])
            await self._warmer.warm(request, prefixes, partial(self.warm, order))
            read_again = read_again or "prompt" in self._warmer.shared(prefixes)
        # A write costs more than plain input, so a lone prompt that nothing will build on is left unmarked.
        parts: list[Part] = ["tools", "system", "all"] if read_again else ["tools", "system"]
        return marked(request, dict.fromkeys(parts, SHORT))

    async def _send(self, order: Order, request: Json, worst: float, attempts: int = MAX_ATTEMPTS) -> Json:
        attempt, strikes = 0, 0.0
        while True:
            bought_before = self.bought
            try:
                return await self._attempt(order, request, worst)
            except Fault as fault:
                attempt += 1
                # While other calls get through, a rate limit is a queue and not a failure.
                strikes += 0.1 if fault.status == 429 and self.bought > bought_before else 1
                if fault.type == "unreachable" and not self.bought and attempt >= min(4, attempts):
                    self.ledger.halt(f"The API cannot be reached. {fault.message}")
                elif strikes >= MAX_ATTEMPTS:
                    self._given_up += 1
                    if self._given_up >= OUTAGE:
                        self.ledger.halt(f"{OUTAGE} calls in a row have failed {attempt} times each. {fault}")
                if self.ledger.halted or fault.scope == "run" or strikes >= attempts:
                    tried = f" after {attempt} attempts" if attempt > 1 else ""
                    raise Refusal(self.ledger.halted or f"The call failed{tried}. {fault}") from None
                await self.rest(fault.pause(attempt))

    async def rest(self, seconds: float) -> None:
        """Sleep, but not through a halt."""
        until = time.monotonic() + seconds
        while not self.ledger.halted and (left := until - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 0.1))

    async def _attempt(self, order: Order, request: Json, worst: float) -> Json:
        await self.ledger.reserve(order.run, worst)
        cost: float | None = 0.0
        sent_at = time.monotonic()
        try:
            if self.ledger.halted:
                raise self.ledger.refusal()
            reply = await self.api.message(request, stream=order.stream)
            line = {**order.line, **self.prices.bill(request["model"], reply), "at": now()}
            line |= {"seconds": round(time.monotonic() - sent_at, 3), "endpoint": order.provider.address}
            cost = line["cost_usd"]
            self.record(order.journal, [setup_line(order), line])
            self.bought, self._given_up = self.bought + 1, 0
            self.ledger.speed_up()
            return line
        except Fault as fault:
            cost = None if fault.maybe_billed else 0.0
            if fault.crowded:
                self.ledger.slow_down(sent_at)
            self.note_fault(order.journal, order.line, fault)
            raise
        finally:
            self.ledger.settle(order.run, worst, cost)


def setup_line(order: Order) -> Json:
    return {"kind": "setup", "id": order.line["setup"], "request": setup_of(order.request)}
