"""One run's calls: answered from its records where they are there, and by its source where they are not."""

from __future__ import annotations

import difflib
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol

from ..design import Slot
from ..providers import Provider
from ..records.call import Call, Json
from ..records.packing import Packed, Packer, call_of, setup_of, unpack

BRANCH: ContextVar[tuple[int, ...]] = ContextVar("branch", default=())
"""Which item of which `model.map` is calling, so that identical requests are told apart in whatever order they come."""
_inside_tool: ContextVar[Json | None] = ContextVar("inside_tool", default=None)


class Stop(BaseException):
    """A call could not be answered. It is no Exception, so that an agent's own error handling lets it through."""


class Unrecorded(Stop):
    """The call is not in the records, and is not to be bought just now."""


class Source(Protocol):
    """Where a run's new calls come from, and where its new lines go."""

    def answer(self, line: Json, request: Json, chain: str, stream: bool) -> Json:
        """The `call` line completed with its reply, once it is stored. Raises Stop."""

    def note(self, line: Json) -> None:
        """Store a `tool` line."""


class CallLog:
    """Safe for calls that overlap. Without a source it only replays.

    When calls overlap, one that was in flight at a kill can miss before its recorded siblings are asked for. So a miss
    outside the trial's own thread waits for them while they keep coming, `patience` seconds apart at most. Otherwise
    they would be cancelled, and the run mistaken for an edited one.
    """

    def __init__(
        self,
        slot: Slot,
        source: Source | None,
        lines: Iterable[Json] = (),
        setups: Mapping[str, Json] | None = None,
        patience: float = 0.0,
    ) -> None:
        self.calls: list[Call] = []
        self.measures: dict[str, Any] = {}
        self.stop: Stop | None = None
        self.overlaps = False
        self._run = {"cell": slot.cell, "repeat": slot.repeat}
        self._source = source
        self._lines = list(lines)
        self._setups = setups or {}
        self._patience, self._thread = patience, threading.current_thread()
        self._unused = {line["id"]: line for line in self._lines if line["kind"] == "call"}
        self._tools = {(line["call"], line["tool_use_id"]): line for line in self._lines if line["kind"] == "tool"}
        self._missed: tuple[Json, Json] | None = None
        self._packer = Packer()
        self._changed = threading.Condition()

    def call(self, provider: Provider, request: Json, *, role: str | None, scorer: str | None) -> Call:
        return self.prepare(request, role, scorer)()

    def prepare(
        self, request: Json, role: str | None, scorer: str | None, *, stream: bool = False
    ) -> Callable[[], Call]:
        """Take the request's place among identical ones now. The function that is returned waits for its reply."""
        with self._changed:
            packed = self._packer.pack(request, role, scorer, BRANCH.get())
            recorded = self._unused.pop(packed.line["id"], None)
        if (effects := _inside_tool.get()) is not None:
            effects["calls_model"] = True

        def wait() -> Call:
            call = call_of(recorded or self._new(packed, request, stream), request)
            with self._changed:
                self._packer.stored(packed, call.reply)
                self.calls.append(call)
                self._changed.notify_all()
            return call

        return wait

    def tool(self, call: Call, use: Json, execute: Callable[[], Json]) -> Json:
        """A tool's `content` and `is_error`, from the records if they are there, with what it measured.

        A tool that calls the model runs again all the same, so that its own requests are checked.
        """
        line = self._tools.get((call.id, use["id"]))
        if line is None or line.get("calls_model"):
            effects: Json = {}
            token = _inside_tool.set(effects)
            try:
                result = execute()
            finally:
                _inside_tool.reset(token)
            if line is None:
                line = {"kind": "tool", **self._run, "call": call.id, "tool_use_id": use["id"], "name": use["name"]}
                line |= result | effects
                if self._source and not (self.stop and line.get("calls_model")):
                    self._source.note(line)
        self.measure(line.get("measures", {}))
        return line

    def refuse(self, reason: str) -> NoReturn:
        self.stop = Stop(reason)
        raise self.stop

    def measure(self, values: Json) -> None:
        self.measures.update(values)
        if values and (effects := _inside_tool.get()) is not None:
            effects.setdefault("measures", {}).update(values)

    @property
    def in_tool(self) -> bool:
        return _inside_tool.get() is not None

    def unused(self) -> list[Json]:
        """The trial's recorded calls that it has not asked for."""
        return [line for line in self._unused.values() if line["scorer"] is None]

    def edit(self) -> str | None:
        """How the request that missed differs from the recorded one that it stands in place of, if there is one."""
        unused = self.unused()
        if not (self._missed and unused):
            return None
        missed, request = self._missed
        nearest = max(unused, key=lambda line: [line.get(key) == missed.get(key) for key in ("role", "branch")])
        recorded = unpack(self._lines, self._setups)[nearest["id"]].request
        before, after = (
            _outline(
                {"role": line["role"], "map item": line.get("branch"), **setup_of(body), "messages": body["messages"]}
            )
            for line, body in ((nearest, recorded), (missed, request))
        )
        lines = list(difflib.unified_diff(before, after, "recorded", "now", n=1, lineterm=""))
        return "\n".join([*lines[:40], *(["..."] if len(lines) > 40 else [])])

    def _new(self, packed: Packed, request: Json, stream: bool) -> Json:
        try:
            if self.stop and not isinstance(self.stop, Unrecorded):
                raise self.stop
            if self._source:
                return self._source.answer({"kind": "call", **self._run, **packed.line}, request, packed.chain, stream)
            with self._changed:
                if packed.line["scorer"] is None:
                    self._missed = self._missed or (packed.line, request)
                apart = threading.current_thread() is not self._thread
                while apart and self.unused() and self._changed.wait(self._patience):
                    pass
            raise Unrecorded("a call is not in the records")
        except Stop as stop:
            self.stop = self.stop or stop
            raise


def _outline(value: object, path: str = "") -> list[str]:
    """A request as short lines, each with its place, so that a diff points at the changed words."""
    if isinstance(value, dict):
        return [line for key in sorted(value) for line in _outline(value[key], f"{path}.{key}" if path else key)]
    if isinstance(value, list) and value:
        return [line for index, item in enumerate(value) for line in _outline(item, f"{path}[{index}]")]
    if not isinstance(value, str):
        return [f"{path}: {json.dumps(value)}"]
    pieces = [line[at : at + 160] for line in value.split("\n") for at in range(0, len(line) or 1, 160)]
    return [f"{path}: {piece!r}" for piece in pieces]
