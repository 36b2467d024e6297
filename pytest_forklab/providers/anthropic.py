"""Anthropic's Messages API. Its bodies are their own neutral view."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from . import anthropic_rules
from .neutral import Json, first_fault, has_usage
from .wire import DEFAULT_EFFORT, server_sent

_USAGE = ("input_tokens", "output_tokens")
_TEXT_DELTAS = {"text": ["text"], "thinking": ["thinking", "signature"]}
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
            and has_usage(reply, *_USAGE)
            and isinstance(reply.get("content"), list)
            and all(isinstance(block, dict) and "type" in block for block in reply["content"])
        )

    def with_usage(self, reply: Json) -> Json:
        return reply if has_usage(reply, *_USAGE) else reply | {"usage": dict.fromkeys(_USAGE, 0)}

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
        message: Json = {}
        inputs: dict[int, list[str]] = {}
        texts: dict[tuple[int, str], list[str]] = {}
        for event in events:
            match event.get("type"):
                case "message_start":
                    message = {**event["message"], "content": []}
                case "content_block_start":
                    message["content"].append(dict(event["content_block"]))
                case "content_block_delta" if event["delta"]["type"] == "input_json_delta":
                    inputs.setdefault(event["index"], []).append(event["delta"]["partial_json"])
                case "content_block_delta" if (key := event["delta"]["type"].removesuffix("_delta")) in _TEXT_DELTAS:
                    texts.setdefault((event["index"], key), []).append(event["delta"][key])
                    _extend(message["content"][event["index"]], event["delta"] | {key: ""})
                case "content_block_delta":
                    _extend(message["content"][event["index"]], event["delta"])
                case "message_delta":
                    message |= {key: value for key, value in event.items() if key not in ("type", "delta", "usage")}
                    message |= event["delta"]
                    final = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
                    # The opening counts alone leave out the output.
                    message["usage"] = (message.get("usage") or {}) | final if "output_tokens" in final else None
                case "message_stop":
                    for (index, key), parts in texts.items():
                        message["content"][index][key] += "".join(parts)
                    for index, parts in inputs.items():
                        with suppress(ValueError):  # Empty, or cut off by max_tokens, which stop_reason then says.
                            message["content"][index]["input"] = json.loads("".join(parts))
                    return message
        return None

    def spell_out(self, reply: Json, request: Json) -> str:
        return server_sent(_events(reply), named=True)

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


def _extend(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif key != "type":
            block[key] = (block.get(key) or "") + value if isinstance(value, str) else value


def _events(message: Json) -> Iterator[Json]:
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details") if key in message}
    yield {"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": []}}
    for index, block in enumerate(message["content"]):
        keys = [key for key in _TEXT_DELTAS.get(block["type"], ()) if key in block]
        start = {**block, **dict.fromkeys(keys, "")}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
        if block["type"] == "tool_use":
            start["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
