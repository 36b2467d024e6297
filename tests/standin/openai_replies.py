"""What a test wants said, as a reply or a stream in each of OpenAI's formats."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from .models import Json
from .wire import new_id


@dataclass
class Said:
    """One reply, before it has a format. `calls` are names with arguments as text."""

    model: str
    text: str
    calls: list[tuple[str, str]]
    refusal: str | None
    cut_off: bool
    tokens_in: int
    cached: int
    written: int
    tokens_out: int
    reasoning_tokens: int

    def usage(self, tokens_in: str, tokens_out: str) -> Json:
        return {
            tokens_in: self.tokens_in,
            f"{tokens_in}_details": {"cached_tokens": self.cached, "cache_write_tokens": self.written},
            tokens_out: self.tokens_out,
            f"{tokens_out}_details": {"reasoning_tokens": self.reasoning_tokens},
            "total_tokens": self.tokens_in + self.tokens_out,
        }


def chat_reply(said: Said, *, like_google: bool) -> Json:
    """Google signs its thoughts, may leave ids empty, and counts thinking only in the total."""
    message: Json = {"role": "assistant", "content": said.text or None, "refusal": said.refusal, "annotations": []}
    if said.calls:
        message["tool_calls"] = [
            {"id": "" if like_google else new_id("call"), "type": "function", "function": {"name": n, "arguments": a}}
            for n, a in said.calls
        ]
    usage = said.usage("prompt_tokens", "completion_tokens")
    if like_google:
        message["extra_content"] = {"google": {"thought_signature": new_id("signature")}}
        usage["completion_tokens"] -= usage.pop("completion_tokens_details")["reasoning_tokens"]
    reason = "length" if said.cut_off else "tool_calls" if said.calls else "stop"
    return {
        "id": new_id("chatcmpl"),
        "object": "chat.completion",
        "created": 1_798_900_000,
        "model": said.model,
        "service_tier": "default",
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
        "usage": usage,
    }


def chat_stream(reply: Json, body: Json) -> list[str]:
    [choice] = reply["choices"]
    message = choice["message"]
    deltas: list[Json] = [{key: message[key] for key in ("role", "extra_content") if key in message}]
    deltas += [{key: piece} for key in ("content", "refusal") for piece in _pieces(message[key] or "")]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    head = reply | {"object": "chat.completion.chunk", "usage": None}
    chunks = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    if (body.get("stream_options") or {}).get("include_usage"):
        chunks.append(head | {"choices": [], "usage": reply["usage"]})
    return [*(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"]


def responses_reply(said: Said, body: Json) -> Json:
    parts: list[Json] = [{"type": "output_text", "text": said.text, "annotations": []}] if said.text else []
    parts += [{"type": "refusal", "refusal": said.refusal}] if said.refusal else []
    output: list[Json] = []
    if parts:
        output.append({"id": new_id("msg"), "type": "message", "role": "assistant", "content": parts})
    for name, arguments in said.calls:
        call = {"call_id": new_id("call"), "name": name, "arguments": arguments}
        output.append({"id": new_id("fc"), "type": "function_call", **call})
    output = [item | {"status": "incomplete" if said.cut_off else "completed"} for item in output]
    if said.reasoning_tokens:
        item_id = "rs_" + (output[0]["id"] if output else new_id("rs")).partition("_")[2]
        output.insert(0, {"id": item_id, "type": "reasoning", "summary": [], "encrypted_content": new_id("gAAAA")})
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": 1_798_900_000,
        "status": "incomplete" if said.cut_off else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if said.cut_off else None,
        "model": said.model,
        "output": output,
        "parallel_tool_calls": True,
        "service_tier": "default",
        "tool_choice": "auto",
        "tools": body.get("tools") or [],
        "instructions": body.get("instructions"),
        "usage": said.usage("input_tokens", "output_tokens"),
    }


def responses_stream(reply: Json) -> list[str]:
    events = [
        {"type": "response.created", "response": reply | {"status": "in_progress", "output": [], "usage": None}},
        *(event for index, item in enumerate(reply["output"]) for event in _item_events(index, item)),
        {"type": f"response.{reply['status']}", "response": reply},
    ]
    return [f"event: {e['type']}\ndata: {json.dumps(e | {'sequence_number': n})}\n\n" for n, e in enumerate(events)]


def _item_events(index: int, item: Json) -> Iterator[Json]:
    empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
    yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
    place: Json = {"item_id": item["id"], "output_index": index}
    for piece in _pieces(item.get("arguments", "")):
        yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
    for number, part in enumerate(item.get("content", ())):
        key, place["content_index"] = "refusal" if "refusal" in part else "text", number
        yield {"type": "response.content_part.added", **place, "part": part | {key: ""}}
        for piece in _pieces(part[key]):
            yield {"type": f"response.{part['type']}.delta", **place, "delta": piece, "logprobs": []}
        yield {"type": "response.content_part.done", **place, "part": part}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _pieces(text: str) -> list[str]:
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]
