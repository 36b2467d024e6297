"""Prompt caching: where a request gets its marks, and which shared prefixes are worth warming.

Marks are added on the way out, so they are no part of a call's identity and this policy can change freely.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from ..records.call import Json, blocks_of
from ..records.files import dumps
from ..records.packing import short_hash

Part = Literal["tools", "system", "prompt", "all"]

BYTES_PER_TOKEN = 3
GATHER_SECONDS, START_SECONDS = 0.02, 0.3
SHORT: Json = {"type": "ephemeral"}
LONG: Json = {"type": "ephemeral", "ttl": "1h"}


@dataclass(frozen=True, slots=True)
class Prefix:
    """A request up to the end of its tools, its system prompt or its first message."""

    part: Part
    id: str
    tokens: int


def marked(request: Json, marks: dict[Part, Json]) -> Json:
    request = dict(request)
    if "tools" in marks and request.get("tools") and not request["tools"][-1].get("defer_loading"):
        request["tools"] = _mark_last(request["tools"], marks["tools"])
    if "system" in marks and request.get("system"):
        request["system"] = _mark_last(blocks_of(request["system"]), marks["system"])
    if "prompt" in marks:
        first, *rest = request["messages"]
        request["messages"] = [{**first, "content": _mark_last(blocks_of(first["content"]), marks["prompt"])}, *rest]
    if "all" in marks:
        request["cache_control"] = marks["all"]
    return request


class Warmer:
    """A cache entry is readable only once its first reply has begun, so runs that start together would all write it.

    `mark` is the kind of entry, and `sharers` the fewest requests that make it pay.
    """

    def __init__(self, mark: Json, sharers: int) -> None:
        self._mark, self._fewest = mark, sharers
        self._sharers: Counter[str] = Counter()
        self._warmings: dict[str, asyncio.Future[None]] = {}
        self._seen: set[str] = set()
        self._conversations: set[tuple[object, str]] = set()
        self._starting_until = 0.0
        self._of_setup: dict[tuple[str, str], list[Prefix]] = {}

    def count(self, request: Json, setup: str, run: object, account: str = "") -> list[Prefix]:
        """The request's prefixes that are long enough for `account`'s cache. A conversation is one sharer of each."""
        if (setup, account) not in self._of_setup:
            self._of_setup[setup, account] = _setup_prefixes(request, account)
        above = self._of_setup[setup, account]
        prefixes = [*above, _extended(above[-1], "prompt", request["messages"][0])]
        conversation = run, prefixes[-1].id
        prefixes = [prefix for prefix in prefixes if prefix.tokens >= _shortest_cached(request["model"])]
        if len(request["messages"]) == 1 or conversation not in self._conversations:
            self._conversations.add(conversation)
            self._sharers.update(prefix.id for prefix in prefixes)
        return prefixes

    def expire(self) -> None:
        """Take the entries that were warmed to be gone."""
        self._warmings.clear()

    def shared(self, prefixes: list[Prefix]) -> list[Part]:
        return [prefix.part for prefix in prefixes if self._sharers[prefix.id] >= self._fewest]

    def warmed(self, prefixes: list[Prefix]) -> list[Part]:
        return [prefix.part for prefix in prefixes if prefix.id in self._warmings]

    async def warm(self, request: Json, prefixes: list[Prefix], send: Callable[[Json], Awaitable[None]]) -> None:
        """Return once each prefix that is worth it has been warmed, by this request or by another."""
        if not _can_be_warmed(request):
            return
        if any(prefix.id not in self._seen for prefix in prefixes):
            await self._gather(prefixes[0])
        cached = 0
        for index, prefix in enumerate(prefixes):
            # A sharer that comes late may be the last, so a prompt needs one more of those to be worth warming.
            fewest = self._fewest + (prefix.part == "prompt" and prefix.id in self._seen)
            self._seen.add(prefix.id)
            if prefix.id not in self._warmings and self._worth(prefix, prefixes[index + 1 :], cached, fewest):
                warming = asyncio.ensure_future(send(self._warming(request, prefixes[: index + 1])))
                for each in prefixes[: index + 1]:
                    self._warmings.setdefault(each.id, warming)
            if under_way := self._warmings.get(prefix.id):
                await under_way
                cached = prefix.tokens

    async def _gather(self, prefix: Prefix) -> None:
        """Let other sharers arrive. The first runs of an invocation start further apart than later ones."""
        now = asyncio.get_running_loop().time
        self._starting_until = self._starting_until or now() + START_SECONDS
        await asyncio.sleep(GATHER_SECONDS)
        while self._sharers[prefix.id] < self._fewest and now() < self._starting_until:
            await asyncio.sleep(GATHER_SECONDS)

    def _worth(self, prefix: Prefix, longer: list[Prefix], cached: int, fewest: int) -> bool:
        sharers = self._sharers[prefix.id]
        if sharers < fewest or (longer and self._sharers[longer[0].id] == sharers):
            return False
        return (sharers - 1) * (prefix.tokens - cached) >= 128 + cached / 10

    def _warming(self, request: Json, prefixes: list[Prefix]) -> Json:
        part = prefixes[-1].part
        first = request["messages"][0] if part == "prompt" else {"role": "user", "content": "."}
        body = {key: value for key, value in request.items() if (key, part) != ("system", "tools")}
        return marked(body | {"max_tokens": 0, "messages": [first]}, {prefix.part: self._mark for prefix in prefixes})


def _mark_last(blocks: list[Json], mark: Json) -> list[Json]:
    return [*blocks[:-1], {**blocks[-1], "cache_control": mark}]


def _setup_prefixes(request: Json, account: str) -> list[Prefix]:
    options = {key: value for key, value in request.items() if key not in ("tools", "system", "messages", "max_tokens")}
    prefixes = [Prefix("tools", short_hash(account + dumps(options)), 0)]
    for part in ("tools", "system"):
        if request.get(part):
            prefixes.append(_extended(prefixes[-1], part, request[part]))
    return prefixes


def _extended(prefix: Prefix, part: Part, content: object) -> Prefix:
    text = dumps(content)
    return Prefix(part, short_hash(prefix.id + text), prefix.tokens + len(text) // BYTES_PER_TOKEN)


def _shortest_cached(model: str) -> int:
    return 4096 if "haiku-4" in model else 1024 if re.search(r"claude-(3|\w+-4)", model) else 512


def _can_be_warmed(request: Json) -> bool:
    """`max_tokens=0` does not go with a request that must produce something."""
    return not (
        (request.get("tool_choice") or {}).get("type") in ("any", "tool")
        or (request.get("thinking") or {}).get("type") == "enabled"
        or "format" in (request.get("output_config") or {})
    )
