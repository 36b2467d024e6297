"""One model's queue: how many calls are in flight, and how fast new ones leave."""

import asyncio
import heapq
import itertools
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from ..records.call import Json
from .faults import LONGEST_WAIT, Fault
from .order import Halt

FIRST_WINDOW = 8
DOUBLING_SECONDS = 0.04
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 15.0

# What a limit counts, and the names of its headers, with `limit`, `remaining` or `reset` left out.
_LIMITS = [
    ("requests", "anthropic-ratelimit-requests-{}"),
    ("input", "anthropic-ratelimit-input-tokens-{}"),
    ("output", "anthropic-ratelimit-output-tokens-{}"),
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
]
_HEADERS = [(unit, *map(name.format, ("remaining", "limit", "reset"))) for unit, name in _LIMITS]
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class RateLimit:
    """Lets calls leave in order of rank, within a window of calls in flight and with a gap between two calls.

    The window starts small. It doubles with time, not with replies, because a refusal comes back far sooner than a
    reply. A 429 or an overload halves it and pauses the whole queue, a second in a row leaves one call to try at a
    time, and each reply widens it by one.

    The gap is the longer of two. One is the rate at which the provider refills a limit, once its headers show less
    room than the waiting calls need. The other grows with each 429 and shrinks with each reply, for servers that
    send no such headers.
    """

    def __init__(self, concurrency: int, halt: Halt) -> None:
        self.in_flight = 0
        self.slowed = False
        """Whether the provider's limits or overload made any call wait."""
        self._concurrency, self._halt = concurrency, halt
        self._window = min(concurrency, FIRST_WINDOW)
        self._doubles_at: float | None = None
        self._stated_gap = self._learned_gap = 0.0
        self._last_sent = self._paused_until = self._slowed_at = -math.inf
        self._pause = FIRST_PAUSE
        self._refused_since: float | None = None
        self._per_call = {"requests": 1.0, "input": 0.0, "output": 0.0, "tokens": 0.0}
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()
        self._timer: asyncio.TimerHandle | None = None
        halt.listeners.append(self._refuse_all)

    async def acquire(self, rank: int) -> None:
        """Wait for a call's turn. `release` must follow."""
        self._halt.check()
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        self._dispatch()
        await turn

    def release(self) -> None:
        self.in_flight -= 1
        self._dispatch()

    def answered(self, headers: Mapping[str, str], usage: Json) -> None:
        """Take note of a reply. `usage` is its neutral view's."""
        self._window = min(self._concurrency, self._window + 1)
        self._learned_gap = self._learned_gap * 0.95 if self._learned_gap > 0.001 else 0.0
        self._pause, self._refused_since = FIRST_PAUSE, None
        sent = usage["input_tokens"] + (usage.get("cache_creation_input_tokens") or 0)
        output = usage["output_tokens"]
        for unit, count in (("input", sent), ("output", output), ("tokens", sent + output)):
            mean = self._per_call[unit]
            self._per_call[unit] = 0.8 * mean + 0.2 * count if mean else count
        self._read(headers)

    def refused(self, fault: Fault, sent_at: float) -> float:
        """Take note of a 429 or an overload. Gives the seconds from the first of those in a row to the next attempt."""
        now = asyncio.get_running_loop().time()
        self.slowed, self._doubles_at = True, math.inf
        self._refused_since = now if self._refused_since is None else self._refused_since
        wait = fault.wait or 0.0
        if sent_at > self._slowed_at:  # The calls that were in flight together count as one refusal.
            self._slowed_at = now
            self._window = 1 if self._pause > FIRST_PAUSE else max(1, min(self._window, self.in_flight) // 2)
            wait = max(wait, self._pause)
            self._pause = min(LONGEST_PAUSE, 2 * self._pause)
            if fault.status == 429 and self._pause < 2:  # A long row of them says nothing about a rate.
                step = 1.0 if fault.wait is None else min(wait, 2.0)
                self._learned_gap = min(self._learned_gap + step, max(1.5 * self._learned_gap, step / 16), 60)
        self._paused_until = max(self._paused_until, now + min(wait, LONGEST_WAIT))
        self._read(fault.headers)
        return now + wait - self._refused_since

    def _read(self, headers: Mapping[str, str]) -> None:
        wanted, gaps = self.in_flight + len(self._waiting), []
        for unit, remaining, limit, reset in _HEADERS:
            if remaining in headers:
                with suppress(KeyError, ValueError, ZeroDivisionError):
                    left, cost = float(headers[remaining]), self._per_call[unit]
                    short = left < wanted * cost
                    gaps.append(cost / _refill_rate(float(headers[limit]), left, headers.get(reset)) if short else 0.0)
        if gaps:
            self._stated_gap = min(60.0, max(0.0, *gaps))
            self.slowed |= bool(self._stated_gap and self._waiting)

    def _dispatch(self) -> None:
        if self._timer:
            self._timer.cancel()
        loop = asyncio.get_running_loop()
        while self._waiting:
            now = loop.time()
            due = max(self._paused_until, self._last_sent + max(self._stated_gap, self._learned_gap))
            if self.in_flight >= self._window:
                due = self._doubles_at = self._doubles_at or self._last_sent + DOUBLING_SECONDS
                if self._window == self._concurrency or due == math.inf:
                    return
                if due <= now:
                    self._window = min(self._concurrency, 2 * self._window)
                    self._doubles_at = now + DOUBLING_SECONDS
                    continue
            if due > now:
                self._timer = loop.call_at(due, self._dispatch)
                return
            if not (turn := heapq.heappop(self._waiting)[2]).cancelled():
                self.in_flight += 1
                self._last_sent = now
                turn.set_result(None)

    def _refuse_all(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.pop()[2]).cancelled():
                turn.set_exception(self._halt.refusal())


def _refill_rate(limit: float, remaining: float, reset: str | None) -> float:
    """Units a second. A limit is for a minute, unless `reset` says that it will be full again sooner."""
    seconds = 0.0
    if reset and "T" in reset:
        with suppress(ValueError, TypeError):
            seconds = (datetime.fromisoformat(reset) - datetime.now(UTC)).total_seconds()
    elif reset:
        seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"([\d.]+)(ms|s|m|h)", reset))
    return max(limit / 60, (limit - remaining) / seconds if seconds > 0 else 0.0)
