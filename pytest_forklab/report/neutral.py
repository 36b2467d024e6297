"""Lines of `calls.jsonl` as they would be in the Messages API's shape, which is the only one that the page reads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..providers import WIRES, Wire
from ..records.call import Json
from ..records.packing import canonical, short_hash, unpack


@dataclass(frozen=True, slots=True)
class _Converted:
    """A call: its stored `line`, the length of its request in the wire's `items` and in `messages`, and its reply."""

    line: Json
    items: int
    messages: int
    reply: Json


class NeutralLines:
    """Converts one run's lines at a time. `setups` gathers the converted setups by id."""

    def __init__(self, stored_setups: Mapping[str, Json]) -> None:
        self.setups: dict[str, Json] = {}
        self._stored_setups = stored_setups
        self._ids: dict[str, str] = {}

    def of_run(self, lines: list[Json]) -> Iterator[Json]:
        """The run's `call` lines, converted. Each still holds only what is new, so the work grows with their size."""
        calls, done = unpack(lines, self._stored_setups), dict[str | None, _Converted]()
        for line in (line for line in lines if line["kind"] == "call"):
            call, wire = calls[line["id"]], WIRES[line["wire"]]
            items, setup = wire.split(call.raw_request)[1], self._setup_id(line["setup"], wire)
            base = _continued(line, done)
            view = wire.view_request(wire.join(self._stored_setups[line["setup"]], items[base.items if base else 0 :]))
            if view.get("system") != self.setups[setup].get("system"):  # The new items began with a system message.
                base, view = None, call.request
            kept, messages = base.messages if base else 0, view["messages"]
            done[call.id] = _Converted(line, len(items), kept + len(messages), call.message)
            if base and messages[:1] == [{"role": "assistant", "content": base.reply["content"]}]:
                kept, messages = kept + 1, messages[1:]
            history = {"after": base.line["id"] if base else None, "kept": kept, "messages": messages}
            yield line | history | {"setup": setup, "reply": call.message}

    def _setup_id(self, stored: str, wire: Wire) -> str:
        if stored not in self._ids:
            view = wire.view_request(wire.join(self._stored_setups[stored], []))
            setup = {key: value for key, value in view.items() if key != "messages"}
            self._ids[stored] = short_hash(canonical(setup))
            self.setups[self._ids[stored]] = setup
        return self._ids[stored]


def _continued(line: Json, done: Mapping[str | None, _Converted]) -> _Converted | None:
    """The latest earlier call whose whole request this line's request starts with."""
    kept, base = line["kept"], done.get(line["after"])
    while base and base.items > kept:
        kept, base = min(kept, base.line["kept"]), done.get(base.line["after"])
    return base
