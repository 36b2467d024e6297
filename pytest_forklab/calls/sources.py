"""What answers a call that the records lack: nothing, a fake, or the gateway in the controlling process."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from ..experiment import Fake
from ..providers import Provider
from ..providers.headers import Headers
from ..records.blobs import Blobs
from ..records.call import Json
from ..records.files import dumps, now
from .fakes import BYTES_PER_TOKEN, fake_reply
from .stop import Stop, Unrecorded


@dataclass(frozen=True, slots=True)
class NewCall:
    """A call that is not in the records.

    `line` is its line without the reply. `setup` and `blobs` must be stored before it; `setup` is None if the run has
    stored it already. `request` is what to send, and `chain` the hash of its history. `headers` are
    those of the app's client.
    """

    line: Json
    setup: Json | None
    blobs: Blobs
    provider: Provider
    request: Json
    stream: bool
    chain: str
    headers: Headers

    @property
    def setup_lines(self) -> list[Json]:
        return [{"kind": "setup", "id": self.line["setup"], "request": self.setup}] if self.setup else []


class CallSource:
    """The source of a replayed run, which has nothing new to give. The others override it."""

    is_live = False
    is_fake = False
    needs_fakes = False
    """Whether a recorded function that has no fake is refused."""
    overlaps = False
    """Whether waiting for several calls at once saves time."""

    def answer(self, call: NewCall) -> Json:
        """The call's line with its reply, once it is stored. Raises Stop."""
        raise Unrecorded

    def inquire(self, provider: Provider, path: str, body: Json | None, headers: Headers) -> Json:
        """The `status` and `body` of the answer to a token count, or without `body` to a listing. Raises Stop."""
        raise Unrecorded

    def begin_step(self) -> None:
        """Raises Stop unless a new step may run."""
        raise Unrecorded

    def end_step(self) -> None:
        """Follows each `begin_step` that did not raise."""

    def store(self, lines: list[Json], blobs: Blobs) -> None:
        """Add lines to the journal."""


class FakeSource(CallSource):
    """Answers one run from a fake, and keeps its lines. `steady` takes the experiment's ignored text out of a value."""

    is_fake = True

    def __init__(self, fake: Fake, seed: str, steady: Callable[[Any], Any] | None = None) -> None:
        self.lines: list[Json] = []
        self.blobs: Blobs = {}
        self._fake, self._seed, self._steady = fake, seed, steady

    def answer(self, call: NewCall) -> Json:
        wire, line, request = call.provider.wire, call.line, call.request
        if fault := wire.fault_in(request):
            raise Stop(f"The API would refuse this request: {fault}.", "api")
        # Tool schemas stay out of the seed, so that a new pydantic does not reshuffle a pinned study.
        system = request.get("system", request.get("instructions"))
        said = self._steady([wire.split(request)[1], system]) if self._steady else [call.chain, system]
        seed = [self._seed, line["role"], line["scorer"], *said, line["id"].rpartition("-")[2], *line.get("branch", [])]
        reply = fake_reply(self._fake, wire, request, Random(dumps(seed)))
        line = {**line, "reply": reply, "cost_usd": 0.0, "at": now(), "endpoint": None, "seconds": 0.0}
        self.store([*call.setup_lines, line], call.blobs)
        return line

    def inquire(self, provider: Provider, path: str, body: Json | None, headers: Headers) -> Json:
        if body:
            return {"status": 200, "body": {"input_tokens": len(dumps(body)) // BYTES_PER_TOKEN}}
        name = path.partition("?")[0].partition("/models/")[2]
        model = {"id": name or "fake", "type": "model", "object": "model", "display_name": "A fake"}
        return {"status": 200, "body": model if name else {"object": "list", "data": [model], "has_more": False}}

    def begin_step(self) -> None:
        pass

    def store(self, lines: list[Json], blobs: Blobs) -> None:
        self.lines += lines
        self.blobs |= blobs


class LiveSource(CallSource):
    """Passes everything on to the controlling process. `ask(method, arguments)` waits for its answer."""

    is_live = True

    def __init__(self, ask: Callable[[str, Json], Json], *, batch: bool) -> None:
        self._ask = ask
        self.overlaps = not batch
        self._stored: set[str] = set()

    def answer(self, call: NewCall) -> Json:
        if call.blobs.keys() - self._stored:
            self.store([], call.blobs)
        order = {"line": call.line, "request": call.request, "stream": call.stream, "setup": call.setup_lines}
        return call.line | self.ask("buy", order | {"headers": call.headers})

    def inquire(self, provider: Provider, path: str, body: Json | None, headers: Headers) -> Json:
        return self.ask("inquire", {"provider": provider.name, "path": path, "body": body, "headers": headers})

    def begin_step(self) -> None:
        self.ask("begin_step", {})

    def end_step(self) -> None:
        self.ask("end_step", {})

    def store(self, lines: list[Json], blobs: Blobs) -> None:
        self.ask("store", {"lines": lines, "blobs": {key: blobs[key] for key in blobs.keys() - self._stored}})
        self._stored |= blobs.keys()

    def ask(self, method: str, arguments: Json) -> Json:
        answer = self._ask(method, arguments)
        if "stop" in answer:
            raise Unrecorded if answer["cause"] == "unrecorded" else Stop(answer["stop"], answer["cause"])
        return answer
