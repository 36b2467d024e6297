"""The prompt cache: which of a request's tokens are read, written or paid for in full."""

import time
from collections.abc import Callable

from .models import Json
from .prompt import Prompt

LOOKBACK = 20
_SECONDS = {"5m": 300, "1h": 3600}


def input_usage(plain: int, read: int = 0, short_writes: int = 0, long_writes: int = 0) -> Json:
    return {
        "input_tokens": plain,
        "cache_creation_input_tokens": short_writes + long_writes,
        "cache_read_input_tokens": read,
        "cache_creation": {"ephemeral_5m_input_tokens": short_writes, "ephemeral_1h_input_tokens": long_writes},
    }


class Cache:
    """Set `skipped_seconds` to let time pass without waiting."""

    def __init__(self) -> None:
        self.skipped_seconds = 0.0
        self._entries: dict[tuple[str, str], tuple[float, int]] = {}

    def use(self, body: Json, prompt: Prompt, minimum: int) -> tuple[Json, Callable[[], None]]:
        """The usage of this prompt now, and the function that makes its writes readable once the response begins."""
        scope = f"{body['model']} {body.get('output_config', {}).get('effort')} {body.get('thinking')}"
        marks = {end: ttl for end, ttl in prompt.marks.items() if prompt.sizes[end] >= minimum}
        hit = max((self._look_back(scope, prompt, end) for end in marks), default=0)
        read = prompt.sizes[hit]
        kept_long = prompt.sizes[max([hit, *(end for end, ttl in marks.items() if ttl == "1h")])]
        kept = prompt.sizes[max(marks, default=0)]

        def write() -> None:
            for end, ttl in marks.items():
                key = scope, prompt.digests[end]
                if end > hit or not self._is_live(key):
                    self._entries[key] = self._now(), _SECONDS[ttl]

        return input_usage(prompt.tokens - kept, read, kept - kept_long, kept_long - read), write

    def _look_back(self, scope: str, prompt: Prompt, mark: int) -> int:
        for end in range(mark, max(mark - LOOKBACK, 0), -1):
            key = scope, prompt.digests[end]
            if self._is_live(key):
                self._entries[key] = self._now(), self._entries[key][1]
                return end
        return 0

    def _is_live(self, key: tuple[str, str]) -> bool:
        return key in self._entries and self._now() < sum(self._entries[key])

    def _now(self) -> float:
        return time.monotonic() + self.skipped_seconds
