"""What OpenAI's two formats share: tools, attachments, usage, errors, and the view of a history."""

import json
from collections.abc import Iterable
from typing import Any

from .neutral import INVALID_JSON, Json, blocks_of, has_usage, text_of

# These formats have no flag for a tool's failure. The mark is in recorded requests, so it never changes.
TOOL_ERROR = "[tool error] "
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}


class OpenAIWire:
    """The methods of `Wire` that are the same in both formats."""

    history: str
    """The request's key for its history."""

    def split(self, request: Json) -> tuple[Json, list[Json]]:
        # System messages at the start count as setup, so that the records hold them once and not for each run.
        items = request.get(self.history) or []
        items = [{"role": "user", "content": items}] if isinstance(items, str) else items
        start = next((at for at, item in enumerate(items) if not is_system(item)), len(items))
        setup = {key: value for key, value in request.items() if key != self.history}
        return setup | ({self.history: items[:start]} if start else {}), items[start:]

    def join(self, setup: Json, items: list[Json]) -> Json:
        return {**setup, self.history: [*setup.get(self.history, ()), *items]}

    def view_reply(self, reply: Json) -> Json:
        raise NotImplementedError

    def _is_readable(self, reply: Json) -> bool:
        """Compatible servers vary, so a body counts as a reply only if it can be read as one."""
        try:
            message = self.view_reply(reply)
            names = [block["name"] for block in message["content"] if block["type"] == "tool_use"]
            return all(isinstance(text, str) for text in (text_of(message["content"]), message["stop_reason"], *names))
        except (AttributeError, LookupError, TypeError):
            return False

    def unstreamed(self, body: Json) -> tuple[Json, bool]:
        request = {key: value for key, value in body.items() if key not in ("stream", "stream_options")}
        return request, bool(body.get("stream"))

    def error_body(self, kind: str, message: str) -> Json:
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def is_system(item: Json) -> bool:
    return item.get("role") in ("system", "developer")


def given(**values: Any) -> Json:
    """The keyword arguments that are not empty."""
    return {key: value for key, value in values.items() if value}


def error_of(error: object) -> Json | None:
    """An `error` value as type, message and status. Compatible servers put an HTTP status in `code`."""
    if not error:
        return None
    fields = error if isinstance(error, dict) else {"message": error}
    code = fields.get("code")
    status = code if isinstance(code, int) else None
    kind = code if isinstance(code, str) else fields.get("type")
    return {"type": kind or "error", "message": str(fields.get("message") or "no message"), "status": status}


# From the neutral view


def function_of(tool: Json) -> Json:
    return {
        "name": tool["name"],
        **given(description=tool.get("description")),
        "parameters": {"properties": {}} | _with_items(tool["input_schema"]),
    }


def _with_items(schema: Any) -> Any:
    """OpenAI refuses an array schema without `items`, which is how pydantic describes a tuple."""
    if isinstance(schema, list):
        return [_with_items(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: _with_items(value) for key, value in schema.items()}
    return {"items": {}} | copy if schema.get("type") == "array" else copy


def data_url(block: Json) -> str:
    return f"data:{block['source']['media_type']};base64,{block['source']['data']}"


def result_text(result: Json) -> str:
    return (TOOL_ERROR if result.get("is_error") else "") + text_of(result["content"])


def attachments_of(result: Json) -> list[Json]:
    return [block for block in blocks_of(result["content"]) if block["type"] != "text"]


def arguments_of(use: Json) -> str:
    return use["input"].get(INVALID_JSON) or json.dumps(use["input"], separators=(",", ":"), ensure_ascii=False)


def refusal_of(message: Json) -> str | None:
    if message["stop_reason"] != "refusal":
        return None
    return (message.get("stop_details") or {}).get("explanation") or "I can't help with that."


def is_cut_off(message: Json) -> bool:
    return message["stop_reason"] in ("max_tokens", "model_context_window_exceeded")


def usage_from(usage: Json, input_key: str, output_key: str) -> Json:
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    tokens_in, tokens_out = usage.get("input_tokens", 0) + read + written, usage.get("output_tokens", 0)
    return {
        input_key: tokens_in,
        f"{input_key}_details": {"cached_tokens": read, "cache_write_tokens": written},
        output_key: tokens_out,
        f"{output_key}_details": {"reasoning_tokens": 0},
        "total_tokens": tokens_in + tokens_out,
    }


# To the neutral view


def with_usage(reply: Json, *keys: str) -> Json:
    return reply if has_usage(reply, *keys) else reply | {"usage": usage_from({}, *keys)}


def view_usage(usage: Json, input_key: str, output_key: str) -> Json:
    details = usage.get(f"{input_key}_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return {
        "input_tokens": max(0, usage[input_key] - read - written),
        "cache_creation_input_tokens": written,
        "cache_read_input_tokens": read,
        # Google bills thinking as output, but counts it only in the total.
        "output_tokens": max(usage[output_key], (usage.get("total_tokens") or 0) - usage[input_key]),
    }


def view_message(reply: Json, content: list[Json], usage: Json, *, refusal: str | None, cut_by: str | None) -> Json:
    """A reply's view. `cut_by` is the API's reason if the reply did not end by itself."""
    if refusal or (cut_by or "").startswith("content_filter"):
        ending: Json = {"stop_reason": "refusal", "stop_details": {"explanation": refusal or f"stopped by {cut_by}"}}
    elif cut_by:
        ending = {"stop_reason": "max_tokens" if cut_by in ("length", "max_output_tokens") else cut_by}
    else:
        ending = {"stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"}
    names = {"id": reply.get("id"), "model": reply.get("model"), "role": "assistant"}
    return {**names, "content": content, **ending, "usage": usage}


def view_content(content: str | list[Json] | None) -> str | list[Json]:
    """A message's content. A kind of part that the neutral view has no block for stays as it is."""
    return content if isinstance(content, str) else [_view_part(part) for part in content or ()]


def _view_part(part: Json) -> Json:
    match part["type"]:
        case "text" | "input_text" | "output_text":
            return {"type": "text", "text": part["text"]}
        case "refusal":
            return {"type": "text", "text": part["refusal"]}
        case "image_url" | "input_image":
            url = part.get("image_url")
            return {"type": "image", "source": _source(url["url"] if isinstance(url, dict) else url, part)}
        case "file" | "input_file":
            file = part.get("file", part)
            source = _source(file.get("file_data") or file.get("file_url"), file)
            return {"type": "document", "source": source, **given(title=file.get("filename"))}
    return part


def _source(url: str | None, part: Json) -> Json:
    if not url:
        return {"type": "file", "file_id": part.get("file_id")}
    if url.startswith(("http://", "https://")):
        return {"type": "url", "url": url}
    head, _, data = url.rpartition(";base64,")
    return {"type": "base64", "media_type": head.removeprefix("data:") or "application/pdf", "data": data}


def view_use(call_id: str, name: str, arguments: str | Json | None) -> Json:
    """A `tool_use` block. These formats pass on arguments that are not a JSON object."""
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) and arguments.strip() else arguments or {}
    except (ValueError, RecursionError):
        parsed = None
    valid = isinstance(parsed, dict)
    return {"type": "tool_use", "id": call_id, "name": name, "input": parsed if valid else {INVALID_JSON: arguments}}


def view_result(call_id: str, output: str | list[Json] | None) -> Json:
    block = {"type": "tool_result", "tool_use_id": call_id, "content": view_content(output)}
    if isinstance(output, str) and output.startswith(TOOL_ERROR):
        return block | {"content": output.removeprefix(TOOL_ERROR), "is_error": True}
    return block


def view_request(
    request: Json, messages: Iterable[Json], *, system: list[str], limit: int | None, effort: str | None, format: Json
) -> Json:
    """A request's view, from its parts. `messages` has one neutral message for each history item."""
    schema = {"type": "object"} if format.get("type") == "json_object" else format.get("schema")
    optional = given(
        system="\n\n".join(filter(None, system)),
        max_tokens=limit,
        tools=[_view_tool(tool) for tool in request.get("tools") or ()],
        tool_choice=_view_choice(request.get("tool_choice")),
        output_config=given(effort=effort, format=schema and {"type": "json_schema", "schema": schema}),
    )
    return {"model": request.get("model"), **optional, "messages": _turns(messages)}


def _turns(messages: Iterable[Json]) -> list[Json]:
    """Join the items of one reply into one message, and tool results with what the user says next."""
    turns: list[Json] = []
    for message in messages:
        last = turns[-1] if turns else {}
        joins = last.get("role") == message["role"] and (
            message["role"] == "assistant" or any(b["type"] == "tool_result" for b in blocks_of(last["content"])[-1:])
        )
        if joins:
            last["content"] = [*blocks_of(last["content"]), *blocks_of(message["content"])]
        else:
            turns.append(message)
    return turns


def _view_tool(tool: Json) -> Json:
    if tool.get("type") != "function":
        return tool
    function = tool.get("function", tool)
    optional = given(description=function.get("description"), strict=function.get("strict"))
    return {"name": function["name"], **optional, "input_schema": function.get("parameters") or {"type": "object"}}


def _view_choice(choice: str | Json | None) -> Json | None:
    if not isinstance(choice, dict):
        return {"type": _CHOICES.get(choice, choice)} if choice else None
    if choice.get("type") == "function":
        return {"type": "tool", "name": choice.get("function", choice)["name"]}
    return {"type": "auto"}
