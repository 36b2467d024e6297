"""How a request is identified within its run, and stored as only what is new. docs/records.md has the format."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from ..providers import WIRES, Wire
from .call import Call, Json
from .files import compact

TEXT_REFERENCE = "$forklab_text"
LONG_TEXT = 200
LONG_HISTORY = 8

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:20]


def setup_of(request: Json, wire: Wire) -> Json:
    """All of a request but its history, and but the one credential that travels in a body."""
    setup = wire.split(request)[0]
    if servers := setup.get("mcp_servers"):
        return setup | {"mcp_servers": [{**server, "authorization_token": None} for server in servers]}
    return setup


def setup_id(setup: Json) -> str:
    return short_hash(canonical(setup))


def place_of(line: Json) -> list[Any]:
    """What tells equal requests of one run apart, beside their role and scorer: the map item, step and provider."""
    others = [line.get("step"), line.get("provider") != "anthropic" and line.get("provider")]
    return [*line.get("branch", ()), *filter(None, others)]


@dataclass(frozen=True, slots=True)
class Packed:
    """A request with its hashes. `chains[n]` is the hash of the first `n` items of its history.

    `spelling` is a long history as JSON with a comma after each item, and else empty.
    """

    key: str
    setup_id: str
    setup: Json
    items: list[Json]
    chains: list[str]
    wire: Wire
    spelling: bytes


def pack(caller: Json, request: Json, earlier: Packed | None = None) -> Packed:
    """Hash a request. `caller` has the keys of its line that say who makes it.

    If its history starts with that of `earlier`, only the rest is hashed.
    """
    wire = WIRES[caller["wire"]]
    setup, items = setup_of(request, wire), wire.split(request)[1]
    spelling, chains = _spelling(items) if len(items) >= LONG_HISTORY else b"", [""]
    if earlier and earlier.spelling and spelling.startswith(earlier.spelling):
        chains = list(earlier.chains)
    for item in items[len(chains) - 1 :]:
        chains.append(short_hash(chains[-1] + canonical(item)))
    setup_hash = setup_id(setup)
    key = short_hash(canonical([caller["role"], caller["scorer"], setup_hash, chains[-1], *place_of(caller)]))
    return Packed(key, setup_hash, setup, items, chains, wire, spelling)


def _spelling(items: list[Json]) -> bytes:
    """Comparing these is exact where `==` is not: it tells 1 from true, and sees an item that was changed in place."""
    try:
        return to_json(items)[:-1] + b","
    except (PydanticSerializationError, ValueError):  # A lone surrogate, or deep nesting.
        return b""


class StoredHistory:
    """What one run has stored so far, so that its next call stores only the rest."""

    def __init__(self) -> None:
        self._call_by_chain: dict[str, str] = {}
        self._said: set[str] = set()
        self._unread: list[Json] = []
        self._step_results: set[str] = set()

    def new_part(self, packed: Packed) -> Json:
        """The keys `after`, `kept` and `messages` of the request's line."""
        kept = next((n for n in range(len(packed.items), 0, -1) if packed.chains[n] in self._call_by_chain), 0)
        items = packed.items[kept:]
        # An agent may send an earlier turn back in another shape, and a step's result is in the step's line already.
        while len(items) > 1 and self._unread:
            self._said.update(_long_texts(self._unread.pop()))
        messages = [_with_references(item, self._said) for item in items[:-1]]
        messages += [_with_references(item, self._step_results) for item in items[-1:]]
        return {"after": self._call_by_chain.get(packed.chains[kept]), "kept": kept, "messages": messages}

    def add_call(self, packed: Packed, line: Json) -> None:
        chains = packed.chains[line["kept"] + 1 :] or packed.chains[-1:]
        for item in packed.wire.turn(line["reply"]):
            chains.append(short_hash(chains[-1] + canonical(item)))
        self._call_by_chain.update((chain, line["id"]) for chain in chains if chain)
        self._unread.append(line)

    def add_step(self, line: Json) -> None:
        texts = list(_long_texts(line))
        self._said.update(texts)
        self._step_results.update(texts)


def unpack(lines: Iterable[Json], setups: Mapping[str, Json]) -> dict[str, Call]:
    """One run's calls by id, from its lines."""
    calls: dict[str, Call] = {}
    histories: dict[str, list[Json]] = {}
    texts: dict[str, str] = {}
    unhashed: list[Json] = []

    def text_of(digest: str) -> str:
        while digest not in texts and unhashed:
            texts.update((short_hash(text), text) for text in _long_texts(unhashed.pop()))
        return texts[digest]

    for line in lines:
        if line["kind"] == "call":
            wire = WIRES[line["wire"]]
            items = histories[line["after"]][: line["kept"]] if line["after"] else []
            items += _without_references(line["messages"], text_of)
            histories[line["id"]] = items + wire.turn(line["reply"])
            calls[line["id"]] = call_of(line, wire.join(setups[line["setup"]], items), line["reply"])
        unhashed.append(line)
    return calls


def call_of(line: Json, request: Json, reply: Json) -> Call:
    return Call(
        line["id"],
        line["role"],
        line["scorer"],
        request,
        reply,
        line["cost_usd"],
        wire=line["wire"],
        provider=line["provider"],
        seconds=line.get("seconds") or 0.0,
        in_step="step" in line,
    )


def sharing(request: Json, earlier: Json) -> Json:
    """`request`, made of the objects of `earlier` where they are equal.

    An app sends its whole history each time. Kept as parsed, its calls would take memory by the square of their number.
    """

    def shared(new: Any, old: Any) -> Any:
        if isinstance(new, list) and isinstance(old, list):
            return [*(b if a == b else a for a, b in zip(new, old, strict=False)), *new[len(old) :]]
        return old if isinstance(new, str) and new == old else new

    return {key: shared(value, earlier.get(key)) for key, value in request.items()}


def map_texts(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy of a JSON value with `change` applied to each string but the keys."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_texts(item, change) for key, item in value.items()}
    return [map_texts(item, change) for item in value] if isinstance(value, list) else value


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def _long_texts(line: Json) -> Iterator[str]:
    """The texts of a line that a later one may refer to. A step's value also counts as its JSON text."""
    parts = [line.get("messages"), line.get("reply")]
    if line["kind"] == "step":
        parts = [line.get("value"), compact(line.get("value"))]
    return (text for text in texts_in(parts) if len(text) >= LONG_TEXT)


def _with_references(item: Json, stored: set[str]) -> Any:
    return (
        map_texts(item, lambda text: {TEXT_REFERENCE: short_hash(text)} if text in stored else text) if stored else item
    )


def _without_references(value: Any, text_of: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        if len(value) == 1 and TEXT_REFERENCE in value:
            return text_of(value[TEXT_REFERENCE])
        return {key: _without_references(item, text_of) for key, item in value.items()}
    return [_without_references(item, text_of) for item in value] if isinstance(value, list) else value
