"""What OpenAI's two APIs refuse, and a request in the Messages shape, which is what `api.answer` reads."""

import json
import re
from dataclasses import dataclass
from typing import Any

from .models import Json
from .wire import ApiError


@dataclass(frozen=True)
class OpenAIModel:
    """Prices are USD per million tokens. `maker` is "openai", "google", or "local" for one that needs no key."""

    input: float
    output: float
    cache_read: float
    cache_write: float | None = None
    default_effort: str | None = None
    """None for a model that does not reason."""
    reasons_with_chat_tools: bool = True
    maker: str = "openai"


OPENAI_MODELS = {
    "gpt-6.2-sol": OpenAIModel(2, 10, 0.1, 2.5, "medium", reasons_with_chat_tools=False),
    "gpt-5.4-mini": OpenAIModel(0.75, 4.5, 0.075, None, "none", reasons_with_chat_tools=False),
    "gpt-5": OpenAIModel(1.25, 10, 0.125, None, "medium"),
    "gpt-5-mini": OpenAIModel(0.25, 2, 0.025, None, "medium"),
    "gpt-4.1": OpenAIModel(2, 8, 0.5),
    "gpt-4.1-mini": OpenAIModel(0.4, 1.6, 0.1),
    "gpt-4o": OpenAIModel(2.5, 10, 1.25),
    "gpt-4o-mini": OpenAIModel(0.15, 0.6, 0.075),
    "gemini-2.5-flash": OpenAIModel(0.3, 2.5, 0.03, None, "medium", maker="google"),
    "llama3.2": OpenAIModel(0, 0, 0, maker="local"),
}

_SHARED = """model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options prompt_cache_retention
    safety_identifier service_tier store stream stream_options temperature tool_choice tools top_logprobs top_p user"""
_CHAT = f"""{_SHARED} messages frequency_penalty logit_bias logprobs max_completion_tokens max_tokens modalities n
    prediction presence_penalty reasoning_effort response_format seed stop verbosity web_search_options"""
_RESPONSES = f"""{_SHARED} input background context_management conversation include instructions max_output_tokens
    max_tool_calls previous_response_id prompt reasoning text truncation"""
_DATA_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp)|application/pdf);base64,([A-Za-z0-9+/]+=*)")


def effort_of(body: Json, model: OpenAIModel) -> str | None:
    effort = body.get("reasoning_effort") or (body.get("reasoning") or {}).get("effort") or model.default_effort
    return None if effort == "none" else effort


def read_chat(body: Json, model: OpenAIModel) -> Json:
    """The request in the Messages shape, or an ApiError."""
    _check_options(body, model, _CHAT, body.get("reasoning_effort"))
    if model.maker == "openai" and model.default_effort and body.get("max_tokens") is not None:
        raise ApiError("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if body.get("tools") and effort_of(body, model) and not model.reasons_with_chat_tools:
        raise ApiError("Function tools with reasoning_effort are not supported in /v1/chat/completions.")
    history = _History()
    for message in body.get("messages") or ():
        role = message.get("role")
        if role == "tool":
            if not isinstance(message["content"], str) and any(p["type"] != "text" for p in message["content"]):
                raise ApiError("Image URLs are only allowed for messages with role 'user'.")
            history.result(message.get("tool_call_id"), _content(message["content"], "text"))
            continue
        history.require_results()
        calls = message.get("tool_calls")
        if calls == [] or (message.get("content") is None and not calls):
            raise ApiError("Invalid value for 'content': expected a string, got null, and no 'tool_calls'.")
        history.say(role, _content(message.get("content") or "", "text"))
        for call in calls or ():
            history.call(call.get("id"), call["function"])
        if calls and model.maker == "google" and "extra_content" not in message:
            raise ApiError("Function call is missing a thought_signature.")
    if any("function" not in tool for tool in body.get("tools") or ()):
        raise ApiError("Missing required parameter: 'tools[0].function'.")
    functions = [tool["function"] for tool in body.get("tools") or ()]
    schema = ((body.get("response_format") or {}).get("json_schema") or {}).get("schema")
    return history.body(body, functions, body.get("max_completion_tokens") or body.get("max_tokens"), schema)


def read_responses(body: Json, model: OpenAIModel, reasoning: dict[str, str]) -> Json:
    """The same for the Responses API. `reasoning` has the encrypted content of each reasoning item that was sold."""
    _check_options(body, model, _RESPONSES, (body.get("reasoning") or {}).get("effort"))
    limit = body.get("max_output_tokens")
    if limit is not None and limit < 16:
        raise ApiError("Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16.")
    if body.get("previous_response_id"):
        raise ApiError("Previous response not found.")
    history = _History()
    history.say("system", body.get("instructions") or "")
    items = body.get("input") or []
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    for before, item, after in zip([{}, *items], items, [*items[1:], {"role": "user"}], strict=False):
        match item.get("type", "message"):
            case "message":
                text = "output_text" if item["role"] == "assistant" else "input_text"
                history.say(item["role"], _content(item["content"], text))
            case "function_call":
                history.call(item.get("call_id"), item)
            case "function_call_output":
                history.result(item.get("call_id"), _content(item["output"], "input_text"))
            case "reasoning":
                if after.get("role") == "user":
                    raise ApiError("Item of type 'reasoning' was provided without its required following item.")
                needs_content = body.get("store") is False or item.get("encrypted_content")
                if needs_content and item.get("encrypted_content") != reasoning.get(item["id"], ""):
                    raise ApiError(f"The encrypted content for item {item['id']} could not be verified.")
            case other:
                raise ApiError(f"Invalid value: '{other}'.")
        # The stand-in gives the first item after some reasoning an id with the same ending.
        its_reasoning = "rs_" + (item.get("id") or "").partition("_")[2]
        if item.get("type") != "reasoning" and its_reasoning in reasoning and before.get("id") != its_reasoning:
            raise ApiError(f"Item '{item['id']}' was provided without its required 'reasoning' item.")
    functions = [tool for tool in body.get("tools") or () if tool.get("type") == "function"]
    return history.body(body, functions, limit, ((body.get("text") or {}).get("format") or {}).get("schema"))


def _check_options(body: Json, model: OpenAIModel, fields: str, effort: str | None) -> None:
    if model.maker != "local" and (extra := body.keys() - fields.split()):
        raise ApiError(f"Unknown parameter: '{min(extra)}'.")
    if body.get("stream_options") and not body.get("stream"):
        raise ApiError("The 'stream_options' parameter is only allowed when 'stream' is enabled.")
    if effort and not (model.default_effort and effort in ("none", "minimal", "low", "medium", "high", "xhigh", "max")):
        raise ApiError(f"Unsupported value: this model does not support the effort '{effort}'.")
    if model.maker == "openai" and effort_of(body, model) and body.get("temperature") not in (None, 1):
        raise ApiError("Unsupported value: 'temperature' only supports the default (1) with this model.")


def _content(content: Any, text_type: str) -> str | list[Json]:
    if isinstance(content, str):
        return content
    image, file = ("image_url", "file") if text_type == "text" else ("input_image", "input_file")
    blocks = []
    for part in content:
        if part["type"] in (text_type, "refusal"):
            blocks.append({"type": "text", "text": part.get("text", part.get("refusal"))})
        elif part["type"] == image:
            blocks.append(_attachment("image", part["image_url"]["url"] if image == "image_url" else part["image_url"]))
        elif part["type"] == file and (fields := part.get("file", part)).get("filename"):
            blocks.append(_attachment("document", fields["file_data"]))
        else:
            raise ApiError(f"Invalid value: '{part['type']}', or a file without a filename.")
    return blocks


def _attachment(kind: str, url: str) -> Json:
    match = _DATA_URL.fullmatch(url)
    if not match or match[1].startswith("image") != (kind == "image"):
        raise ApiError(f"Invalid {kind}: expected a base64 data URL with a supported MIME type.")
    return {"type": kind, "source": {"type": "base64", "media_type": match[1], "data": match[2]}}


def _check_schema(schema: Any, strict: bool) -> None:
    if not isinstance(schema, dict):
        return
    if schema.get("type") == "array" and "items" not in schema:
        raise ApiError("Invalid schema for function: array schema missing items.")
    if strict and schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            raise ApiError("Invalid schema for function: 'additionalProperties' is required to be false.")
        if set(schema.get("properties", ())) - set(schema.get("required", ())):
            raise ApiError("Invalid schema for function: 'required' must include every key in properties.")
    for group in (schema.get("properties", {}).values(), schema.get("$defs", {}).values(), schema.get("anyOf", ())):
        for part in group:
            _check_schema(part, strict)
    _check_schema(schema.get("items"), strict)


class _History:
    """A history as Messages turns, with the check that each tool call gets one result."""

    def __init__(self) -> None:
        self.system: list[str] = []
        self.messages: list[Json] = []
        self.waiting: list[str] = []

    def say(self, role: str, content: str | list[Json]) -> None:
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if role in ("system", "developer"):
            self.system += [block["text"] for block in blocks if block["text"]]
        elif role not in ("user", "assistant"):
            raise ApiError(f"Invalid value: '{role}' is not a role.")
        elif role == "user" and not (self.messages and self.messages[-1]["role"] == "user"):
            self.messages.append({"role": role, "content": content})
        elif content:
            self._add(role, blocks)

    def call(self, call_id: str | None, function: Json) -> None:
        if not call_id or not isinstance(function.get("arguments"), str):
            raise ApiError("A tool call needs an id, and its arguments as a string.")
        self.waiting.append(call_id)
        try:
            arguments = json.loads(function["arguments"])
        except ValueError:
            arguments = {}
        self._add("assistant", [{"type": "tool_use", "id": call_id, "name": function["name"], "input": arguments}])

    def result(self, call_id: str | None, content: str | list[Json]) -> None:
        if call_id not in self.waiting:
            raise ApiError(f"No tool call found for the tool output with id {call_id}.")
        self.waiting.remove(call_id)
        self._add("user", [{"type": "tool_result", "tool_use_id": call_id, "content": content}])

    def require_results(self) -> None:
        if self.waiting:
            raise ApiError(f"No tool output found for the tool call {self.waiting[0]}.")

    def body(self, raw: Json, functions: list[Json], limit: int | None, schema: Json | None) -> Json:
        self.require_results()
        if not self.messages:
            raise ApiError("Invalid input: expected at least one message.")
        tools = []
        for function in functions:
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", function.get("name", "")):
                raise ApiError("Invalid 'tools.name': string does not match pattern '^[a-zA-Z0-9_-]+$'.")
            parameters = function.get("parameters") or {"type": "object"}
            if parameters.get("type", "object") != "object" or "anyOf" in parameters:
                raise ApiError("Invalid schema for function: it must have type 'object' at the top level.")
            _check_schema(parameters, bool(function.get("strict")))
            tools.append({"name": function["name"], "input_schema": parameters})
        optional = {
            "system": "\n\n".join(self.system),
            "tools": tools,
            "output_config": schema and {"format": {"type": "json_schema", "schema": schema}},
        }
        request = {"model": raw["model"], "max_tokens": limit or 128_000}
        return request | {key: value for key, value in optional.items() if value} | {"messages": self.messages}

    def _add(self, role: str, blocks: list[Json]) -> None:
        if not (self.messages and self.messages[-1]["role"] == role):
            self.messages.append({"role": role, "content": []})
        last = self.messages[-1]
        earlier = [{"type": "text", "text": last["content"]}] if isinstance(last["content"], str) else last["content"]
        last["content"] = earlier + blocks
