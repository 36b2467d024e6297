"""Anthropic's Messages API. Its bodies are their own neutral view."""

from collections.abc import Iterable

from . import anthropic_rules, anthropic_streams
from .neutral import Json, first_fault
from .wire import DEFAULT_EFFORT

_UNRECORDABLE = {
    "thread": "the history would be on the server, out of the records and the cap",
    "fallbacks": "the cap cannot know which models would be billed",
}


class AnthropicWire:
    """The Messages format. `Wire` documents the methods."""

    name = "anthropic"
    path = "/v1/messages"

    def split(self, request: Json) -> tuple[Json, list[Json]]:
        return {key: value for key, value in request.items() if key != "messages"}, request["messages"]

    def join(self, setup: Json, items: list[Json]) -> Json:
        return {**setup, "messages": items}

    def turn(self, reply: Json) -> list[Json]:
        return [{"role": "assistant", "content": reply["content"]}]

    def view_request(self, request: Json) -> Json:
        return request

    def view_reply(self, reply: Json) -> Json:
        return reply

    def max_output(self, request: Json) -> int | None:
        return request.get("max_tokens")

    def fault_in(self, request: Json) -> str | None:
        return first_fault(anthropic_rules.faults_in(request))

    def unrecordable(self, request: Json) -> str | None:
        return next((f"`{field}`: {why}" for field, why in _UNRECORDABLE.items() if request.get(field)), None)

    def is_reply(self, reply: object) -> bool:
        return (
            isinstance(reply, dict)
            and isinstance(reply.get("stop_reason"), str)
            and isinstance(reply.get("usage"), dict)
            and all(isinstance(reply["usage"].get(key), int) for key in ("input_tokens", "output_tokens"))
            and isinstance(reply.get("content"), list)
            and all(isinstance(block, dict) and "type" in block for block in reply["content"])
        )

    def without_echo(self, reply: Json) -> Json:
        return reply

    def error_in(self, body: Json) -> Json | None:
        error = body.get("error")
        if not isinstance(error, dict):
            return None
        return {"type": error.get("type") or "error", "message": error.get("message") or "no message", "status": None}

    def streamed(self, request: Json) -> Json:
        return {**request, "stream": True}

    def unstreamed(self, body: Json) -> tuple[Json, bool]:
        return {key: value for key, value in body.items() if key != "stream"}, bool(body.get("stream"))

    def assemble(self, events: Iterable[Json]) -> Json | None:
        return anthropic_streams.assemble(events)

    def spell_out(self, reply: Json, request: Json) -> str:
        return anthropic_streams.spell_out(reply)

    def effort_for(self, model: str, stated: str | None) -> str | None:
        return (stated or DEFAULT_EFFORT) if anthropic_rules.takes_effort(model) else None

    def setup(self, model: str, *, max_tokens: int, effort: str | None, system: str | None, tools: list[Json]) -> Json:
        optional = {"output_config": effort and {"effort": effort}, "system": system, "tools": tools}
        return {"model": model, "max_tokens": max_tokens} | {key: value for key, value in optional.items() if value}

    def user_items(self, blocks: list[Json]) -> list[Json]:
        plain = len(blocks) == 1 and blocks[0]["type"] == "text"
        return [{"role": "user", "content": blocks[0]["text"] if plain else blocks}]

    def resend(self, reply: Json) -> list[Json]:
        content = [block for block in reply["content"] if block["type"] != "text" or block["text"].strip()]
        while content and content[-1]["type"] in anthropic_rules.THINKING:
            content.pop()
        return [{"role": "assistant", "content": content}] if content else []

    def reply_from(self, message: Json, request: Json) -> Json:
        return message

    def error_body(self, kind: str, message: str) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message}}
