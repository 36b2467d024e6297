"""A request and a call, as fakes, scorers and invariants read them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..providers import WIRES, Wire
from ..providers.neutral import Json as Json
from ..providers.neutral import blocks_of as blocks_of
from ..providers.neutral import text_of as text_of


@dataclass(frozen=True, slots=True)
class ToolUse:
    """One use of a tool by the model. `result` is the text that went back, where the request holds it."""

    name: str
    input: Json
    result: str | None = None
    is_error: bool = False

    @property
    def value(self) -> Any:
        """The result read as JSON, which is how a tool's dict, list or number was sent."""
        return json.loads(self.result or "null")


class Request(dict[str, Any]):
    """A request to any provider, in the shape of Anthropic's Messages API, with short ways to read it."""

    _raw: Json | None = None

    @classmethod
    def of(cls, wire: Wire, body: Json) -> Request:
        """The view of a request whose `body` is in the format of `wire`."""
        request = cls(wire.view_request(body))
        request._raw = body
        return request

    @property
    def raw(self) -> Json:
        """The body in the provider's own format."""
        return self._raw or self

    @property
    def system(self) -> str:
        """The system prompt."""
        return text_of(self.get("system"))

    @property
    def prompt(self) -> str:
        """The first thing that the user said."""
        return text_of(self["messages"][0]["content"])

    @property
    def said(self) -> list[str]:
        """Everything that the user said, a message at a time, without tool results."""
        return [text for m in self["messages"] if m["role"] == "user" and (text := text_of(m["content"]))]

    @property
    def tools(self) -> dict[str, Json]:
        """The tools on offer, by name."""
        return {tool.get("name", ""): tool for tool in self.get("tools") or ()}

    @property
    def tool_uses(self) -> list[ToolUse]:
        """The model's tool calls so far, each with its result."""
        blocks = [block for message in self["messages"] for block in blocks_of(message["content"])]
        results = {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}
        return [
            ToolUse(use["name"], use["input"], text_of(result.get("content")), bool(result.get("is_error")))
            for use in blocks
            if use["type"] == "tool_use" and (result := results.get(use["id"]))
        ]

    @property
    def text(self) -> str:
        """Every string that the model gets to see: tools, system prompt and all messages."""
        return "\n".join(_strings([self.get("tools"), self.get("system"), self["messages"]]))


@dataclass(frozen=True)
class Call:
    """One request with its reply. `request`, `message`, `text` and `tool_uses` read the same for every provider.

    :param id: Its key within its run, and a count of the identical requests before it.
    :param role: The tag that `role=` gave it.
    :param scorer: The scorer that made it, or None for the trial.
    :param raw_request: The request's body.
    :param reply: The reply's body.
    :param cost_usd: The price of its usage on the day of the call.
    :param wire: The format of the two bodies.
    :param provider: Who answered.
    :param seconds: How long the reply took.
    :param in_step: Whether it was made inside a `recorded` function.
    """

    id: str
    role: str | None
    scorer: str | None
    raw_request: Json
    reply: Json
    cost_usd: float
    wire: str = "anthropic"
    provider: str = "anthropic"
    seconds: float = 0.0
    in_step: bool = False

    @cached_property
    def request(self) -> Request:
        """The request, in the shape of Anthropic's Messages API."""
        return Request.of(WIRES[self.wire], self.raw_request)

    @cached_property
    def message(self) -> Json:
        """The reply, in the shape of Anthropic's Messages API: `content`, `stop_reason`, `model` and `usage`."""
        return WIRES[self.wire].view_reply(self.reply)

    @property
    def text(self) -> str:
        """The reply's text."""
        return text_of(self.message["content"])

    @property
    def tool_uses(self) -> list[ToolUse]:
        """The tool calls that the reply makes."""
        return [ToolUse(b["name"], b["input"]) for b in self.message["content"] if b["type"] == "tool_use"]

    def __repr__(self) -> str:
        return f"<Call {self.id}{f' as {self.role}' if self.role else ''}>"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list) or (isinstance(value, dict) and value.get("type") != "base64"):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
