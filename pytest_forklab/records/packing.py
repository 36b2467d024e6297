"""How a request is identified within its run, and stored as only what is new. docs/records.md has the format."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .call import Call, Json

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def setup_of(request: Json) -> Json:
    """All of a request but its messages, and but the one credential that travels in a body."""
    setup = {name: value for name, value in request.items() if name != "messages"}
    if servers := setup.get("mcp_servers"):
        setup["mcp_servers"] = [{**server, "authorization_token": None} for server in servers]
    return setup


def setup_id(request: Json) -> str:
    return short_hash(canonical(setup_of(request)))


@dataclass(frozen=True, slots=True)
class Packed:
    """A request as its `call` line will hold it, and the hash of its messages."""

    line: Json
    chain: str


class Packer:
    """Packs one run's requests, each against the longest history that the run has already stored."""

    def __init__(self) -> None:
        self._sent: Counter[str] = Counter()
        self._histories: dict[str, str] = {}

    def pack(self, request: Json, role: str | None, scorer: str | None, branch: tuple[int, ...]) -> Packed:
        chain, after, kept = "", None, 0
        for count, message in enumerate(request["messages"], 1):
            chain = short_hash(chain + canonical(message))
            if chain in self._histories:
                after, kept = self._histories[chain], count
        setup = setup_id(request)
        key = short_hash(canonical([role, scorer, setup, chain, *branch]))
        line = {"id": f"{key}-{self._sent[key]}", "role": role, "scorer": scorer, "setup": setup}
        self._sent[key] += 1
        new = {"after": after, "kept": kept, "messages": request["messages"][kept:]}
        return Packed({**line, **({"branch": list(branch)} if branch else {}), **new}, chain)

    def stored(self, packed: Packed, reply: Json) -> None:
        """Note that the call is in the records, so that later ones may build on it."""
        answered = short_hash(packed.chain + canonical(_turn(reply)))
        self._histories[packed.chain] = self._histories[answered] = packed.line["id"]


def unpack(lines: Iterable[Json], setups: Mapping[str, Json]) -> dict[str, Call]:
    """One run's calls by id, from its lines."""
    calls: dict[str, Call] = {}
    for line in lines:
        if line["kind"] == "call":
            earlier = calls[line["after"]] if line["after"] else None
            history = [*earlier.request["messages"], _turn(earlier.reply)][: line["kept"]] if earlier else []
            calls[line["id"]] = call_of(line, {**setups[line["setup"]], "messages": history + line["messages"]})
    return calls


def call_of(line: Json, request: Json) -> Call:
    return Call(line["id"], line["role"], line["scorer"], request, line["reply"], line["cost_usd"])


def _turn(reply: Json) -> Json:
    return {"role": "assistant", "content": reply["content"]}
