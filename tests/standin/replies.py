"""From what a test wants said to a whole message: thinking, ids, the cut at max_tokens, usage, and its stream."""

import json
from collections.abc import Iterator

from .cache import input_usage
from .models import Json, Model
from .prompt import Prompt, reading, tokens
from .wire import new_id

THINKING_TOKENS = 8


def complete(answer: Json, body: Json, model: Model, prompt: Prompt, usage: Json) -> Json:
    """Whatever the answer states itself (model, stop reason, any part of usage) is kept."""
    content = _blocks(answer["content"], body, model, prompt)
    limit = body["max_tokens"]
    stated = answer.get("usage") or {}
    output = stated.get("output_tokens", sum(map(_size, content)))
    calls_tool = any(block["type"] == "tool_use" for block in content)
    stop_reason = answer.get("stop_reason", "tool_use" if calls_tool else "end_turn")
    if output > limit:
        content, output, stop_reason = _cut(content, limit), limit, "max_tokens"
    thinking = min(output, sum(_size(block) for block in content if block["type"] == "thinking"))
    if "input_tokens" in stated:
        usage = input_usage(0, short_writes=stated.get("cache_creation_input_tokens", 0))
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "stop_sequence": None,
        "stop_details": None,
        **answer,
        "content": content,
        "stop_reason": stop_reason,
        "usage": {
            **usage,
            "output_tokens_details": {"thinking_tokens": thinking},
            "service_tier": "standard",
            "inference_geo": "global",
            **stated,
            "output_tokens": output,
        },
    }


def _blocks(said: list[Json], body: Json, model: Model, prompt: Prompt) -> list[Json]:
    thinks = body["thinking"]["type"] != "disabled" if "thinking" in body else model.thinks_unasked
    if thinks and said and said[0]["type"] not in ("thinking", "redacted_thinking"):
        said = [{"type": "thinking", "thinking": ""}, *said]
    used = prompt.call_ids()
    blocks = []
    for block in said:
        if block["type"] == "thinking":
            block = {**block, "signature": prompt.signature}
        elif block["type"] == "tool_use":
            call_id = block["id"] if "id" in block and block["id"] not in used else new_id("toolu")
            used.add(call_id)
            block = {**block, "id": call_id, "caller": {"type": "direct"}}
        blocks.append(block)
    return blocks


def _size(block: Json) -> int:
    return tokens(reading(block)) + (THINKING_TOKENS if block["type"] == "thinking" else 0)


def _cut(content: list[Json], room: int) -> list[Json]:
    kept = []
    for block in content:
        if room <= 0:
            break
        if _size(block) > room and block["type"] == "text":
            block = {**block, "text": block["text"].encode(errors="replace")[: room * 4].decode(errors="ignore")}
        elif _size(block) > room and block["type"] == "tool_use":
            block = {**block, "input": {}}
            room = 0
        kept.append(block)
        room -= _size(block)
    return kept


def events(message: Json) -> list[Json]:
    usage = message["usage"]
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    first_usage = {key: value for key, value in usage.items() if key != "output_tokens_details"} | {"output_tokens": 1}
    last_usage = {key: value for key, value in usage.items() if "tokens" in key}
    return [
        {"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": [], "usage": first_usage}},
        {"type": "ping"},
        *(event for index, block in enumerate(message["content"]) for event in _block_events(index, block)),
        {"type": "message_delta", "delta": ending, "usage": last_usage},
        {"type": "message_stop"},
    ]


def _block_events(index: int, block: Json) -> Iterator[Json]:
    empty: Json = {}
    deltas: list[Json] = []
    if block["type"] == "text":
        empty = {"text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
    elif block["type"] == "thinking":
        empty = {"thinking": "", "signature": ""}
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    elif block["type"] == "tool_use":
        empty = {"input": {}}
        pieces = ["", *_pieces(json.dumps(block["input"]))] if block["input"] else [""]
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def _pieces(text: str) -> list[str]:
    step = len(text) // 3 + 1
    return [text[start : start + step] for start in range(0, len(text), step)]


def as_stream(stream: list[Json]) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
