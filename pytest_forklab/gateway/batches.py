"""Buying calls through the Message Batches API.

A batch's requests are in the journal before it is submitted and its id straight after, so that any later invocation
can collect it, even where the id never arrived.
"""

import asyncio
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from ..design import run_id
from ..records.call import Json
from ..records.files import now
from ..records.journal import Journal
from .buyer import Buyer, Order, setup_line
from .caching import LONG, SHORT, Part, Warmer, marked
from .faults import MAX_ATTEMPTS, Fault, classify
from .ledger import Refusal

T = TypeVar("T")

MAX_REQUESTS = 100_000
MAX_BYTES = 200_000_000  # The API takes 256 MB; the rest is room for cache marks and framing.
FIRST_POLL, LONGEST_POLL = 1.0, 60.0
SHORT_CACHE_SECONDS = 240
RESULTS_KEPT = timedelta(days=29)
CLOCK_SKEW = timedelta(minutes=10)


@dataclass(slots=True)
class _Queued:
    order: Order
    request: Json
    worst: float
    size: int
    may_mark: bool


class Batches:
    def __init__(self, buyer: Buyer, tell: Callable[[str], None]) -> None:
        self._buyer, self._ledger, self._tell = buyer, buyer.ledger, tell
        self._queue: dict[Hashable, list[_Queued]] = {}
        self._refused: dict[tuple[Journal, str, str], str] = {}
        self._attempts: Counter[tuple[Journal, str, str]] = Counter()
        self._warmer = Warmer(LONG, sharers=4)
        self._submitting = asyncio.Lock()
        self._known: set[str] = set()
        self._quick = False

    def queue(self, order: Order) -> None:
        """Put a call by for the next batch. Raises Refusal if it is not to be had."""
        if reason := self._ledger.halted or self._refused.get(_key(order.journal, order.line)):
            raise Refusal(reason)
        request, text = order.sendable()
        worst = self._buyer.prices.worst_case(request, text, batch=True)
        queued = _Queued(order, request, worst, len(text.encode()), self._buyer.may_mark(text))
        self._queue.setdefault(order.run, []).append(queued)

    async def turn(self) -> list[Hashable]:
        """Submit as many waiting runs as the cap allows and wait for them. Gives the runs that have news."""
        runs = self._affordable()
        chosen = [queued for run in runs for queued in self._queue.pop(run)]
        chosen = [queued for queued in chosen if _key(queued.order.journal, queued.order.line) not in self._refused]
        await self._mark(chosen)
        began = time.monotonic()
        # Warming spent a little. What no longer fits is queued again when its run restarts.
        while chosen and sum(queued.worst for queued in chosen) > self._ledger.left:
            del chosen[-max(1, len(chosen) // 50) :]
        await asyncio.gather(*(self._buy(batch) for batch in _split(chosen)))
        self._quick = time.monotonic() - began < SHORT_CACHE_SECONDS
        return runs

    async def collect_earlier(self, journals: list[Journal]) -> None:
        """Wait for the batches that an earlier invocation left."""
        tickets = [(journal, ticket) for journal in journals for ticket in journal.open_batches]
        await asyncio.gather(*(self._collect(journal, ticket) for journal, ticket in tickets))

    def _affordable(self) -> list[Hashable]:
        room = self._ledger.left
        waiting = sorted(self._queue, key=lambda run: not self._queue[run][0].order.begun)
        for count, run in enumerate(waiting):
            worst = sum(queued.worst for queued in self._queue[run])
            room -= worst
            if room < 0 and count:
                self._ledger.held_back = True
                return waiting[:count]
            if room < 0:
                reason = str(self._ledger.out_of_money(worst))
                everything = (queued.order for calls in self._queue.values() for queued in calls)
                self._refused |= {_key(order.journal, order.line): reason for order in everything}
                break
        return waiting

    async def _mark(self, chosen: list[_Queued]) -> None:
        """A batch may wait for an hour, so shared prefixes get the long cache, and a run's own history none at all
        unless the last batch came back within the short one's life."""

        async def mark(queued: _Queued) -> None:
            prefixes = self._warmer.count(queued.request, queued.order.line["setup"])
            await asyncio.sleep(0)  # Every request is counted before any is judged.
            await self._warmer.warm(queued.request, prefixes, partial(self._buyer.warm, queued.order))
            marks: dict[Part, Json] = dict.fromkeys(self._warmer.warmed(prefixes), LONG)
            queued.request = marked(queued.request, marks | ({"all": SHORT} if self._quick else {}))

        await asyncio.gather(*(mark(queued) for queued in chosen if queued.may_mark))

    async def _buy(self, batch: list[_Queued]) -> None:
        journal, ticket = batch[0].order.journal, secrets.token_hex(8)
        requests = {f"{ticket}-{index}": queued.request for index, queued in enumerate(batch)}
        async with self._submitting:
            if self._ledger.halted:
                return
            for custom_id, queued in zip(requests, batch, strict=True):
                extra = {"kind": "queued", "ticket": ticket, "custom_id": custom_id}
                self._buyer.record(journal, [setup_line(queued.order), {**queued.order.line, **extra, "at": now()}])
            try:
                await self._submit(journal, ticket, requests)
            except Fault as fault:
                if fault.scope == "retry":  # It may be there after all: the next invocation looks for it.
                    self._ledger.halt(f"A batch could not be submitted. {fault}")
                    return
                self._buyer.record(journal, [{"kind": "collected", "ticket": ticket}])
                too_large = fault.status == 413 and len(batch) > 1
                if not too_large:
                    self._ledger.halt(f"A batch could not be submitted. {fault}")
                    return
            except Refusal:
                return
        if ticket in journal.open_batches:
            await self._collect(journal, ticket)
        else:
            await asyncio.gather(self._buy(batch[: len(batch) // 2]), self._buy(batch[len(batch) // 2 :]))

    async def _submit(self, journal: Journal, ticket: str, requests: dict[str, Json]) -> None:
        sent = False

        async def once() -> None:
            nonlocal sent
            if sent and await self._find(journal, ticket):  # The answer was lost, but the batch was not.
                return
            sent = True
            self._remember(journal, ticket, await self._buyer.api.submit_batch(requests))

        await self._persist(journal, once)

    async def _find(self, journal: Journal, ticket: str) -> bool:
        """Take up every batch that could be this one. Results go by custom id, so a stranger's does no harm."""
        lines = journal.open_batches[ticket]
        count = len(lines)
        since = datetime.fromisoformat(lines[0]["at"]) - CLOCK_SKEW
        for batch in (await self._buyer.api.batches("?limit=100"))[0]["data"]:
            alike = sum(batch["request_counts"].values()) == count and batch["id"] not in self._known
            if alike and datetime.fromisoformat(batch["created_at"]) >= since and await self._may_hold(batch, ticket):
                self._remember(journal, ticket, batch["id"])
        return any(line["kind"] == "batch" for line in lines)

    async def _may_hold(self, batch: Json, ticket: str) -> bool:
        if batch["processing_status"] != "ended":
            return True
        return bool((await self._buyer.api.batches(f"/{batch['id']}/results"))[0]["custom_id"].startswith(ticket))

    def _remember(self, journal: Journal, ticket: str, batch_id: str) -> None:
        self._known.add(batch_id)
        self._buyer.record(journal, [{"kind": "batch", "ticket": ticket, "id": batch_id, "at": now()}])

    async def _collect(self, journal: Journal, ticket: str) -> None:
        lines = journal.open_batches[ticket]
        waiting = {line["custom_id"]: line for line in lines if line["kind"] == "queued"}
        try:
            if lines[-1]["kind"] == "queued":
                await self._persist(journal, partial(self._find, journal, ticket))
            for batch_id in [line["id"] for line in lines if line["kind"] == "batch"]:
                self._tell(f"Waiting for {batch_id} ({len(waiting)} calls). You may stop pytest and collect it later.")
                for result in await self._results(journal, batch_id):
                    if line := waiting.pop(result["custom_id"], None):
                        self._take(journal, line, result["result"])
        except Refusal:
            return
        except Fault as fault:
            expired = datetime.now(UTC) - datetime.fromisoformat(lines[0]["at"]) > RESULTS_KEPT
            if not (fault.status == 404 and expired):
                self._ledger.halt(f"A batch could not be collected. Is this the workspace that submitted it? {fault}")
                return
        for line in waiting.values():
            self._failed(journal, line, Fault("missing", "no batch holds a result for this call"))
        self._buyer.record(journal, [{"kind": "collected", "ticket": ticket}])

    async def _results(self, journal: Journal, batch_id: str) -> list[Json]:
        pause = FIRST_POLL
        while True:
            await self._buyer.rest(pause)
            [state] = await self._persist(journal, partial(self._buyer.api.batches, f"/{batch_id}"))
            if state["processing_status"] == "ended":
                return await self._persist(journal, partial(self._buyer.api.batches, f"/{batch_id}/results"))
            pause = min(LONGEST_POLL, pause * 2)

    def _take(self, journal: Journal, queued: Json, result: Json) -> None:
        _, run, call_id = _key(journal, queued)
        if result["type"] == "errored":
            self._failed(journal, queued, classify(result.get("error"), None, {}))
        elif result["type"] != "succeeded":
            fault = Fault(result["type"], "the batch ended before this call")
            fault.scope = "run" if result["type"] == "canceled" else "retry"
            self._failed(journal, queued, fault)
        elif not any(line.get("id") == call_id for line in journal.lines_of(run)):  # A kill can cut a collection short.
            bill = self._buyer.prices.bill(journal.setups[queued["setup"]]["model"], result["message"], batch=True)
            line = {key: value for key, value in queued.items() if key not in ("ticket", "custom_id")}
            self._buyer.record(journal, [line | {"kind": "call"} | bill])
            self._buyer.bought += 1
            self._ledger.spent += bill["cost_usd"]

    def _failed(self, journal: Journal, queued: Json, fault: Fault) -> None:
        key = _key(journal, queued)
        self._attempts[key] += 1
        self._buyer.note_fault(journal, queued, fault)
        if fault.scope == "run" or self._attempts[key] >= MAX_ATTEMPTS:
            self._refused[key] = f"The call failed in a batch. {fault}"

    async def _persist(self, journal: Journal, action: Callable[[], Awaitable[T]]) -> T:
        attempt = 0
        while not self._ledger.halted:
            try:
                return await action()
            except Fault as fault:
                attempt += 1
                if fault.scope != "retry" or attempt >= MAX_ATTEMPTS:
                    raise
                self._buyer.note_fault(journal, {}, fault)
                await self._buyer.rest(fault.pause(attempt))
        raise Refusal(self._ledger.halted)


def _key(journal: Journal, line: Json) -> tuple[Journal, str, str]:
    return journal, run_id(line["cell"], line["repeat"]), line["id"]


def _split(chosen: list[_Queued]) -> Iterator[list[_Queued]]:
    """Batches within the API's limits. Each has one study, and one set of betas, which travel in its header."""
    groups = defaultdict(list)
    for queued in chosen:
        groups[queued.order.journal, str(queued.request.get("betas"))].append(queued)
    for group in groups.values():
        batch: list[_Queued] = []
        size = 0
        for queued in group:
            if batch and (len(batch) == MAX_REQUESTS or size + queued.size > MAX_BYTES):
                yield batch
                batch, size = [], 0
            batch.append(queued)
            size += queued.size
        yield batch
