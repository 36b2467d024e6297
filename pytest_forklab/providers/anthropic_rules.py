"""What the Messages API refuses, so that a fake refuses it too."""

import re

from .neutral import Json, blocks_of

FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "metadata"}
FIELDS |= {"cache_control", "container", "diagnostics", "inference_geo", "service_tier", "speed", "stop_sequences"}
_WITHOUT_EFFORT = re.compile(r"claude-(3|haiku-4|sonnet-4(-[05]|-2025|$)|opus-4(-[01]|-2025|$))")
_ALWAYS_THINKING = re.compile(r"claude-((sonnet|opus)-5-[5-9]|fable-5-[2-9])")


def takes_effort(model: str) -> bool:
    return not _WITHOUT_EFFORT.search(model)


def fault_in(request: Json) -> str | None:
    """Why the API would answer 400, or None."""
    return _in_options(request) or _in_tools(request) or _in_messages(request)


def _in_options(request: Json) -> str | None:
    model, max_tokens = request.get("model"), request.get("max_tokens")
    if not (isinstance(model, str) and type(max_tokens) is int and max_tokens >= 0):
        return "model and max_tokens are required"
    # Each beta brings fields of its own, so only the ones that are gone for good can be told there.
    for field in request.keys() & {"temperature", "top_p", "top_k"} if "betas" in request else request.keys() - FIELDS:
        return f"{field}: extra inputs are not permitted"
    effort = (request.get("output_config") or {}).get("effort")
    if effort and not (takes_effort(model) and effort in ("low", "medium", "high", "xhigh", "max")):
        return f"{model} does not take the effort {effort!r}"
    if _ALWAYS_THINKING.search(model):
        if (request.get("tool_choice") or {}).get("type") in ("any", "tool"):
            return f"{model} does not take a forced tool_choice"
        if (request.get("thinking") or {}).get("type") in ("enabled", "disabled"):
            return f"{model} takes neither a thinking budget nor disabled thinking"
    return None


def _in_tools(request: Json) -> str | None:
    names = [tool["name"] for tool in request.get("tools") or () if "name" in tool]
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            return f"the tool name {name!r} must be 1 to 64 letters, digits, _ or -"
    return "tool names must be unique" if len(set(names)) < len(names) else None


def _in_messages(request: Json) -> str | None:
    messages = request["messages"]
    if not messages:
        return "at least one message is required"
    asked: set[str] = set()
    marked = [request, *(request.get("tools") or ()), *blocks_of(request.get("system"))]
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        marked += blocks
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return f"messages.{index}: content must not be empty"
        answered = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
        if answered != asked:
            return f"messages.{index}: each tool_use needs a tool_result in the next message, and the other way round"
        if any(block["type"] != "tool_result" for block in blocks[: len(answered)]):
            return f"messages.{index}: tool_result blocks must come first"
        asked = {block["id"] for block in blocks if block["type"] == "tool_use"}
    if sum(bool(part.get("cache_control")) for part in marked) > 4:
        return "at most 4 blocks may have cache_control"
    last = messages[-1]
    prefilled = last["role"] == "assistant" and all(block["type"] == "text" for block in blocks_of(last["content"]))
    if asked or (prefilled and _ALWAYS_THINKING.search(request["model"])):
        return "the conversation must end with a user message"
    return None
