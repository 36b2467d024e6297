"""OpenAI's Chat Completions API, which most other providers and local servers also speak."""

import zlib
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import pairwise
from typing import Any

from . import openai_common as common
from . import openai_rules as rules
from .neutral import Json, blocks_of, first_fault, has_usage, text_of
from .openai_common import given
from .wire import server_sent

_USAGE = ("prompt_tokens", "completion_tokens")
_ENDED = ("stop", "tool_calls", "function_call", "eos", "end_turn")
_FAILED = ("error", "insufficient_system_resource")
# In a stream these keys are repeated whole. Every other text comes in pieces.
_REPEATED = ("role", "id", "type", "name", "format")


class ChatWire(common.OpenAIWire):
    """The Chat Completions format. `Wire` documents the methods. The neutral view shows a reply's first choice."""

    name = "openai-chat"
    path = "/chat/completions"
    history = "messages"

    def turn(self, reply: Json) -> list[Json]:
        # Other keys stay: providers put reasoning and its signature there, and need them back.
        said = reply["choices"][0].get("message") or {}
        message = {"role": "assistant", "content": said.get("content")}
        message |= {key: value for key, value in said.items() if value and key not in ("annotations", "audio")}
        if calls := said.get("tool_calls"):
            # Google may leave a call's id empty.
            prefix = f"call_{zlib.crc32(ascii(reply.get('id')).encode()):08x}"
            message["tool_calls"] = [call | {"id": call.get("id") or f"{prefix}_{n}"} for n, call in enumerate(calls)]
        return [message]

    def view_request(self, request: Json) -> Json:
        setup, items = self.split(request)
        format = request.get("response_format") or {}
        return common.view_request(
            request,
            map(_view_item, items),
            system=[text_of(item["content"]) for item in setup.get("messages", ())],
            limit=_limit(request),
            effort=request.get("reasoning_effort"),
            format=format.get("json_schema") or format,
        )

    def view_reply(self, reply: Json) -> Json:
        [message] = self.turn(reply)
        reason = reply["choices"][0]["finish_reason"]
        return common.view_message(
            reply,
            _view_item(message)["content"],
            common.view_usage(reply["usage"], *_USAGE),
            refusal=message.get("refusal"),
            cut_by=None if reason.lower() in _ENDED else reason,
        )

    def max_output(self, request: Json) -> int | None:
        limit = _limit(request)
        return limit and limit * (request.get("n") or 1)

    def fault_in(self, request: Json) -> str | None:
        return first_fault(self._faults_in(request))

    def _faults_in(self, request: Json) -> Iterator[str]:
        view = self.view_request(request)
        yield from rules.faults_in(request, view)
        for before, item in pairwise(request["messages"]):
            if item["role"] == "tool" and before["role"] not in ("assistant", "tool"):
                yield "a tool message must directly follow the message with its tool call"
        model = view["model"]
        if rules.reasons(model) and request.get("max_tokens") is not None:
            yield f"{model} takes max_completion_tokens, not max_tokens"
        too_new = rules.version(model) >= (5.4 if request.get("reasoning_effort") else 5.6)
        if too_new and request.get("tools") and rules.is_reasoning(view):
            yield f"{model} cannot both reason and call tools in Chat Completions: name it openai:{model}"

    def unrecordable(self, request: Json) -> str | None:
        return None

    def is_reply(self, reply: object) -> bool:
        return (
            isinstance(reply, dict)
            and has_usage(reply, *_USAGE)
            and isinstance(choices := reply.get("choices"), list)
            and bool(choices)
            and all(isinstance(choice, dict) and isinstance(choice.get("finish_reason"), str) for choice in choices)
            and all(choice["finish_reason"] not in ("", *_FAILED) for choice in choices)
            and self._is_readable(reply)
        )

    def with_usage(self, reply: Json) -> Json:
        return common.with_usage(reply, *_USAGE)

    def without_echo(self, reply: Json) -> Json:
        return reply

    def error_in(self, body: Json) -> Json | None:
        for choice in body.get("choices") or ():
            if choice.get("finish_reason") in _FAILED:
                return common.error_of(choice.get("error") or body.get("error") or choice["finish_reason"])
        return common.error_of(body.get("error"))

    def streamed(self, request: Json) -> Json:
        return {**request, "stream": True, "stream_options": {"include_usage": True}}

    def assemble(self, events: Iterable[Json]) -> Json | None:
        reply: Json = {}
        choices: dict[int, Json] = {}
        for chunk in events:
            reply |= {key: value for key, value in chunk.items() if value and key not in ("error", "obfuscation")}
            for piece in chunk.get("choices") or ():
                choice = choices.setdefault(piece.get("index", 0), {"message": {"role": "assistant", "content": None}})
                _extend(choice["message"], piece.get("delta") or {})
                if piece.get("logprobs"):
                    _extend(choice, {"logprobs": piece["logprobs"]})
                choice["finish_reason"] = piece.get("finish_reason") or choice.get("finish_reason")
        for choice in choices.values():
            for call in choice["message"].get("tool_calls", ()):
                call.pop("index", None)
        reply |= {
            "object": "chat.completion",
            "choices": [{"index": n, **_joined(choices[n])} for n in sorted(choices)],
        }
        return reply if self.is_reply(self.with_usage(reply)) else None

    def spell_out(self, reply: Json, request: Json) -> str:
        head = {key: value for key, value in reply.items() if key != "usage"} | {"object": "chat.completion.chunk"}
        chunks = [head | {"choices": [piece]} for choice in reply["choices"] for piece in _pieces(choice)]
        if (request.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": reply["usage"]})
        return server_sent(chunks, named=False) + "data: [DONE]\n\n"

    def effort_for(self, model: str, stated: str | None) -> str | None:
        return rules.effort_for(model, stated)

    def setup(self, model: str, *, max_tokens: int, effort: str | None, system: str | None, tools: list[Json]) -> Json:
        # OpenAI's reasoning models refuse the older key, and some compatible servers know no other.
        limit = "max_completion_tokens" if rules.version(model) else "max_tokens"
        return {"model": model, limit: max_tokens} | given(
            reasoning_effort=effort,
            tools=[{"type": "function", "function": common.function_of(tool)} for tool in tools],
            messages=system and [{"role": "system", "content": system}],
        )

    def user_items(self, blocks: list[Json]) -> list[Json]:
        results = [block for block in blocks if block["type"] == "tool_result"]
        items = [{"role": "tool", "tool_call_id": r["tool_use_id"], "content": common.result_text(r)} for r in results]
        # A tool message can hold only text, so a tool's images follow as the user's.
        said = [part for result in results for part in common.attachments_of(result)] + blocks[len(results) :]
        plain = len(said) == 1 and said[0]["type"] == "text"
        message: Json = {"role": "user", "content": said[0]["text"] if plain else [_part(block) for block in said]}
        return [*items, message] if said else items

    def resend(self, reply: Json) -> list[Json]:
        return [message for message in self.turn(reply) if message["content"] or message.get("tool_calls")]

    def reply_from(self, message: Json, request: Json) -> Json:
        calls = [
            {"id": use["id"], "type": "function", "function": {"name": use["name"], "arguments": arguments}}
            for use in message["content"]
            if use["type"] == "tool_use" and (arguments := common.arguments_of(use))
        ]
        said = {"role": "assistant", "content": text_of(message["content"]) or None, **given(tool_calls=calls)}
        choice = {
            "message": said | given(refusal=common.refusal_of(message)),
            "finish_reason": "length" if common.is_cut_off(message) else "tool_calls" if calls else "stop",
        }
        return {
            "id": message["id"].replace("msg_", "chatcmpl-"),
            "object": "chat.completion",
            "created": 1,
            "model": message["model"],
            "choices": [{"index": index, **choice} for index in range(request.get("n") or 1)],
            "usage": common.usage_from(message["usage"], *_USAGE),
        }


def _limit(request: Json) -> int | None:
    limit = request.get("max_completion_tokens") or request.get("max_tokens")
    return limit if isinstance(limit, int) and limit > 0 else None  # llama.cpp takes -1 for no limit.


def _part(block: Json) -> Json:
    if block["type"] == "image":
        return {"type": "image_url", "image_url": {"url": common.data_url(block)}}
    if block["type"] == "document":
        return {"type": "file", "file": {"filename": "document.pdf", "file_data": common.data_url(block)}}
    return block


def _view_item(item: Json) -> Json:
    if item["role"] == "tool":
        return {"role": "user", "content": [common.view_result(item["tool_call_id"], item.get("content"))]}
    content = common.view_content(item.get("content"))
    if item["role"] != "assistant":
        return {"role": "system" if common.is_system(item) else "user", "content": content}
    thought = item.get("reasoning_content") or item.get("reasoning")
    blocks = [{"type": "thinking", "thinking": thought}] if isinstance(thought, str) else []
    blocks += blocks_of(content or None)
    for call in item.get("tool_calls") or ():
        function = call.get("function") or call["custom"]
        blocks.append(common.view_use(call["id"], function["name"], function.get("arguments", function.get("input"))))
    return {"role": "assistant", "content": blocks}


def _extend(whole: Json, delta: Json) -> None:
    """Add one chunk's piece to what has arrived."""
    for key, value in delta.items():
        if isinstance(value, str) and key in _REPEATED:
            whole[key] = whole.get(key) or value
        elif isinstance(value, str):
            whole[key] = text = whole.get(key) or StringIO()
            text.write(value)
        elif isinstance(value, dict):
            _extend(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            whole[key] = whole.get(key) or []
            for part in value:
                _extend_list(whole[key], part)
        elif value is not None:
            whole[key] = value


def _joined(value: Any) -> Any:
    """`value` with the texts that `_extend` has gathered as strings."""
    if isinstance(value, dict):
        return {key: _joined(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_joined(item) for item in value]
    return value.getvalue() if isinstance(value, StringIO) else value


def _extend_list(parts: list[Any], part: Any) -> None:
    """A part continues the last one with its index, unless its id or type differs: Google gives each call index 0."""
    if isinstance(part, dict) and "index" in part:
        earlier = next((other for other in reversed(parts) if other.get("index") == part["index"]), None)
        if earlier is None or any(part.get(key) and earlier.get(key, part[key]) != part[key] for key in ("id", "type")):
            parts.append(earlier := {})
        _extend(earlier, part)
    else:
        parts.append(part)


def _pieces(choice: Json) -> Iterator[Json]:
    delta = {"role": "assistant", **(choice.get("message") or {})}
    if delta.get("tool_calls"):
        delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(delta["tool_calls"])]
    yield {"index": choice.get("index", 0), "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}
    yield {"index": choice.get("index", 0), "delta": {}, "finish_reason": choice["finish_reason"]}
