"""An organization's limit on requests: a bucket that refills evenly, and the headers that tell of it."""

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta


class RequestLimit:
    """Allows `limit` requests in `period` seconds, which is a minute at the real API.

    `retry-after` is in whole sixtieths of the period, as the API's is in whole seconds.
    """

    def __init__(self, limit: int, period: float = 60, clock: Callable[[], float] = time.monotonic) -> None:
        self.refused = 0
        self.states_limits = True
        """Without this, only a refusal has a header, as from many proxies."""
        self._limit, self._period, self._clock = limit, period, clock
        self._level, self._at = float(limit), clock()

    def take(self, *, openai: bool = False) -> tuple[bool, dict[str, str]]:
        """Whether one more request is let through, and the headers of its response."""
        now, rate = self._clock(), self._limit / self._period
        self._level, self._at = min(self._limit, self._level + (now - self._at) * rate), now
        passes = self._level >= 1
        self._level -= passes
        self.refused += not passes
        full_in = (self._limit - self._level) / rate
        name = "x-ratelimit-{}-requests" if openai else "anthropic-ratelimit-requests-{}"
        reset = f"{full_in:.3f}s" if openai else (datetime.now(UTC) + timedelta(seconds=full_in)).isoformat()
        stated = {"limit": self._limit, "remaining": int(self._level), "reset": reset} if self.states_limits else {}
        headers = {name.format(key): str(value) for key, value in stated.items()}
        if not passes:
            second = self._period / 60
            headers["retry-after"] = f"{math.ceil((1 - self._level) / rate / second) * second:g}"
        return passes, headers
