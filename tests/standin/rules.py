"""What the Messages API refuses in a request's shape. Signatures and cache marks are checked in prompt.py."""

import re
from collections.abc import Set
from itertools import groupby
from typing import Any

from .models import Json, Model
from .wire import ApiError

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
PROPERTY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COUNT_FIELDS = _names("model messages system tools tool_choice thinking output_config cache_control speed")
FIELDS = COUNT_FIELDS | _names(
    "max_tokens stream stop_sequences metadata service_tier container diagnostics inference_geo"
)
BETA_FIELDS = _names("context_management mcp_servers compaction fallbacks billing_policy resumption thread")
_TOOL_FIELDS = _names(
    "name description input_schema type strict cache_control defer_loading allowed_callers input_examples "
    "eager_input_streaming"
)
# For each kind of block: the fields that it must have, and those that it may have.
_BLOCKS = {
    kind: (_names(required), _names(f"type {required} {optional}"))
    for kind, required, optional in [
        ("text", "text", "citations cache_control"),
        ("thinking", "thinking signature", ""),
        ("redacted_thinking", "data", ""),
        ("tool_use", "id name input", "caller toolset_name cache_control"),
        ("tool_result", "tool_use_id", "content is_error status toolset_name cache_control"),
    ]
}
_UNCHECKED_BLOCKS = _names("image document search_result server_tool_use tool_reference tool_addition tool_removal")
_NOT_STRICT = _names("minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems")


def check_fields(value: Any, where: str, required: Set[str], allowed: Set[str]) -> None:
    if not isinstance(value, dict):
        raise ApiError(f"{where.rstrip('.')}: Input should be a valid dictionary")
    if not value.keys() <= allowed:
        raise ApiError(f"{where}{min(value.keys() - allowed)}: Extra inputs are not permitted")
    if not value.keys() >= required:
        raise ApiError(f"{where}{min(required - value.keys())}: Field required")


def blocks_of(content: Any) -> list[Json]:
    """A string is short for one text block."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    if not isinstance(content, list):
        raise ApiError("content: Input should be a valid list")
    return content


def check(body: Json, model: Model) -> None:
    _check_options(body, model)
    _check_tools(body.get("tools", []))
    for index, block in enumerate(blocks_of(body.get("system", ""))):
        _check_block(block, f"system.{index}")
    messages = body["messages"]
    if not isinstance(messages, list) or not messages:
        raise ApiError("messages: at least one message is required")
    for index, message in enumerate(messages):
        _check_message(message, f"messages.{index}")
    paused = any(block["type"] == "server_tool_use" for block in blocks_of(messages[-1]["content"]))
    if messages[-1]["role"] == "assistant" and not (model.prefill or paused):
        raise ApiError(
            "This model does not support assistant message prefill. The conversation must end with a user message."
        )
    _check_tool_results(messages)


def _check_options(body: Json, model: Model) -> None:
    max_tokens = body.get("max_tokens", 1)
    if type(max_tokens) is not int or not 0 <= max_tokens <= 128_000:
        raise ApiError("max_tokens: Input should be an integer from 0 to 128000")

    choice = body.get("tool_choice", {"type": "auto"})
    check_fields(choice, "tool_choice.", {"type"}, {"type", "name", "disable_parallel_tool_use"})
    forced = choice["type"] in ("any", "tool")
    if forced and not model.forced_choice:
        raise ApiError('tool_choice: type "tool" and "any" are not supported for this model.')

    if "thinking" in body:
        check_fields(body["thinking"], "thinking.", {"type"}, {"type", "budget_tokens", "display", "block_binding"})
        if body["thinking"]["type"] not in model.thinking:
            raise ApiError(f'"thinking.type.{body["thinking"]["type"]}" is not supported for this model.')

    config = body.get("output_config", {})
    check_fields(config, "output_config.", set(), {"effort", "format", "task_budget"})
    if config.get("effort") is not None:
        if not model.effort:
            raise ApiError("This model does not support the effort parameter.")
        if config["effort"] == "xhigh" and not model.xhigh_effort:
            raise ApiError("This model does not support effort level 'xhigh'.")
        if config["effort"] not in ("low", "medium", "high", "xhigh", "max"):
            raise ApiError("output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'")
    if config.get("format"):
        _check_strict(config["format"].get("schema"), "output_config.format.schema")

    if max_tokens == 0 and (body.get("stream") or forced or config.get("format")):
        raise ApiError("max_tokens: 0 cannot be used with stream, a forced tool_choice or output_config.format")


def _check_tools(tools: list[Json]) -> None:
    for index, tool in enumerate(tools):
        if tool.get("type") not in (None, "custom"):
            continue
        where = f"tools.{index}.custom."
        check_fields(tool, where, {"name", "input_schema"}, _TOOL_FIELDS)
        if not NAME.fullmatch(tool["name"]):
            raise ApiError(f"{where}name: String should match pattern '^{NAME.pattern}$'")
        if tool["input_schema"].get("type") != "object":
            raise ApiError(f"{where}input_schema.type: Input should be 'object'")
        if not all(PROPERTY.fullmatch(key) for key in tool["input_schema"].get("properties", ())):
            raise ApiError(f"{where}input_schema.properties: Property keys should match pattern '^{PROPERTY.pattern}$'")
        if not isinstance(tool.get("description", ""), str):
            raise ApiError(f"{where}description: Input should be a valid string")
        if tool.get("strict"):
            _check_strict(tool["input_schema"], f"{where}input_schema")
    if len({tool.get("name") for tool in tools}) < len(tools):
        raise ApiError("tools: Tool names must be unique.")


def _check_strict(schema: Any, where: str) -> None:
    if not isinstance(schema, dict):
        return
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        raise ApiError(f"{where}: For 'object' type, 'additionalProperties' must be explicitly set to false")
    if bounds := schema.keys() & _NOT_STRICT:
        raise ApiError(f"{where}: property '{min(bounds)}' is not supported")
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for part in [*named, *schema.get("anyOf", []), schema.get("items")]:
        _check_strict(part, where)


def _check_message(message: Json, where: str) -> None:
    # Claude Code sets the effort of the turns that follow in a system message.
    is_system = isinstance(message, dict) and message.get("role") == "system"
    check_fields(message, f"{where}.", {"role", "content"}, {"role", "content", *(["output_config"] * is_system)})
    if message["role"] not in ("user", "assistant", "system"):
        raise ApiError(f"{where}.role: Input should be 'user' or 'assistant'")
    blocks = blocks_of(message["content"])
    if not blocks:
        raise ApiError(f"{where}: all messages must have non-empty content")
    for index, block in enumerate(blocks):
        _check_block(block, f"{where}.content.{index}")
        if block["type"] in ("tool_use", "thinking") and message["role"] != "assistant":
            raise ApiError(f"{where}: `{block['type']}` blocks can only be in `assistant` messages")
    if blocks[-1]["type"] in ("thinking", "redacted_thinking"):
        raise ApiError(f"{where}: The final block in an assistant message cannot be `thinking`.")


def _check_block(block: Any, where: str) -> None:
    kind = block.get("type", "") if isinstance(block, dict) else ""
    if kind not in _BLOCKS:
        if kind in _UNCHECKED_BLOCKS or kind.endswith("_tool_result"):
            return
        raise ApiError(f"{where}: Input tag '{kind}' found using 'type' does not match any of the expected tags")
    check_fields(block, f"{where}.{kind}.", *_BLOCKS[kind])
    if kind == "text" and (not isinstance(block["text"], str) or not block["text"].strip()):
        raise ApiError(f"{where}: text content blocks must be non-empty and contain non-whitespace text")
    if kind == "tool_use" and not isinstance(block["input"], dict):
        raise ApiError(f"{where}.tool_use.input: Input should be a valid dictionary")
    if kind == "tool_result":
        parts = blocks_of(block.get("content", ""))
        if block.get("is_error") and not parts:
            raise ApiError(f"{where}.tool_result: content cannot be empty if `is_error` is true")
        for index, part in enumerate(parts):
            _check_block(part, f"{where}.tool_result.content.{index}")


def _check_tool_results(messages: list[Json]) -> None:
    """Messages in a row from one role make one turn."""
    used: set[str] = set()
    waiting: list[str] = []
    index = 0
    for _, group in groupby(messages, lambda message: message["role"]):
        turn = list(group)
        blocks = [block for message in turn for block in blocks_of(message["content"])]
        for position, block in enumerate(blocks):
            if block["type"] != "tool_result":
                continue
            if block["tool_use_id"] not in waiting:
                raise ApiError(
                    f"messages.{index}.content.{position}: unexpected `tool_use_id` found in `tool_result` blocks: "
                    f"{block['tool_use_id']}. Each `tool_result` block must have a corresponding `tool_use` block "
                    "in the previous message."
                )
            if position and blocks[position - 1]["type"] != "tool_result":
                break
            waiting.remove(block["tool_use_id"])
        if waiting:
            raise ApiError(
                f"messages.{index - 1}: `tool_use` ids were found without `tool_result` blocks immediately after: "
                f"{', '.join(waiting)}. Each `tool_use` block must have a corresponding `tool_result` block in the "
                "next message."
            )
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for call_id in waiting:
            if call_id in used:
                raise ApiError(f"messages.{index}: `tool_use` ids must be unique")
            used.add(call_id)
        index += len(turn)
