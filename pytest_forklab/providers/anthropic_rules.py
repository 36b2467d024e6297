"""What the Messages API refuses, so that a fake refuses it too."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from .neutral import Json, blocks_of, tool_name_fault

FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "metadata"}
FIELDS |= {"cache_control", "container", "diagnostics", "inference_geo", "service_tier", "speed", "stop_sequences"}
THINKING = ("thinking", "redacted_thinking")
MAX_REQUEST_BYTES = 32 * 2**20

# The models that refuse each option. A model that no pattern names is taken to accept it.
_WITHOUT_EFFORT = r"3|haiku-4|sonnet-4(-[05]|-2025|$)|opus-4(-[01]|-2025|$)"
_ALWAYS_THINKING = r"(sonnet|opus)-5-[5-9]|fable-5-[1-9]"
_REFUSE_EFFORT = {"xhigh": r"(sonnet|opus)-4-[56]", "max": r"opus-4-5"}
_REFUSE_THINKING = {
    "adaptive": rf"{_WITHOUT_EFFORT}|opus-4-5",
    "enabled": r"opus-4-[78]|(sonnet|opus|haiku|fable)-5",
    "disabled": _ALWAYS_THINKING,
    "between_tools": r"sonnet-5-6",
}
_TAKES_NO_EFFORT = re.compile(f"claude-({_WITHOUT_EFFORT})")  # Compiled here, since every lane needs it.


def takes_effort(model: str) -> bool:
    return not _TAKES_NO_EFFORT.search(model)


def faults_in(request: Json) -> Iterator[str]:
    """The reasons why the API would answer 400."""
    yield from _in_options(request)
    yield from _in_tools(request)
    yield from _in_messages(request)


@lru_cache(maxsize=256)
def _is(model: str, pattern: str | None) -> bool:
    return bool(pattern and re.search(f"claude-({pattern})", model))


def _in_options(request: Json) -> Iterator[str]:
    model, max_tokens = request.get("model"), request.get("max_tokens")
    if not (isinstance(model, str) and type(max_tokens) is int and max_tokens >= 0):
        yield "model and max_tokens are required"
        return
    # Each beta brings fields of its own, so with a beta only the fields that were removed are known to be wrong.
    extra = request.keys() & {"temperature", "top_p", "top_k"} if "betas" in request else request.keys() - FIELDS
    yield from (f"{field}: extra inputs are not permitted" for field in sorted(extra))
    if effort := (request.get("output_config") or {}).get("effort"):
        known = effort in ("low", "medium", "high", "xhigh", "max")
        if not (known and takes_effort(model)) or _is(model, _REFUSE_EFFORT.get(effort)):
            yield f"{model} does not take the effort {effort!r}"
    if _is(model, _ALWAYS_THINKING) and (request.get("tool_choice") or {}).get("type") in ("any", "tool"):
        yield f"{model} does not take a forced tool_choice"
    thinking = (request.get("thinking") or {}).get("type", "")
    if _is(model, _REFUSE_THINKING.get(thinking)):
        yield f"{model} does not take thinking of the type {thinking!r}"


def _in_tools(request: Json) -> Iterator[str]:
    tools = [tool for tool in request.get("tools") or () if "name" in tool]
    yield from filter(None, (tool_name_fault(tool["name"]) for tool in tools))
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tool names must be unique"
    for tool in tools:
        for key in tool.get("input_schema", {}).get("properties", ()):
            if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", key):
                yield f"the argument {key!r} of {tool['name']} needs a name of 1 to 64 ASCII letters, digits, _, . or -"


def _in_messages(request: Json) -> Iterator[str]:
    messages = request["messages"]
    if not messages:
        yield "at least one message is required"
        return
    for index, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            yield f"messages.{index}: content must not be empty"
        elif blocks[-1]["type"] in THINKING:
            yield f"messages.{index}: an assistant message must not end in a thinking block"
    yield from _in_tool_results(messages)
    blocks = [block for message in messages for block in blocks_of(message["content"])]
    marked = [request, *(request.get("tools") or ()), *blocks_of(request.get("system")), *blocks]
    if sum(bool(part.get("cache_control")) for part in marked) > 4:
        yield "at most 4 blocks may have cache_control"
    attached = [block["source"] for block in blocks if block["type"] in ("image", "document")]
    if sum(len(source.get("data", "")) for source in attached) > MAX_REQUEST_BYTES:
        yield "a request may have 32 MB, which is 24 MB of attachments"
    last = messages[-1]
    prefilled = last["role"] == "assistant" and all(block["type"] == "text" for block in blocks_of(last["content"]))
    if prefilled and _is(request["model"], _ALWAYS_THINKING):
        yield "the conversation must end with a user message"


def _in_tool_results(messages: list[Json]) -> Iterator[str]:
    """Messages in a row from one role count as one turn."""
    asked: set[str] = set()
    for _, group in groupby(enumerate(messages), lambda numbered: numbered[1]["role"]):
        turn = list(group)
        index, blocks = turn[0][0], [block for _, message in turn for block in blocks_of(message["content"])]
        answered = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
        if answered != asked:
            yield f"messages.{index}: each tool_use needs a tool_result in the next message, and the other way round"
        if any(block["type"] != "tool_result" for block in blocks[: len(answered)]):
            yield f"messages.{index}: tool_result blocks must come first"
        asked = {block["id"] for block in blocks if block["type"] == "tool_use"}
    if asked:
        yield "the conversation must end with a user message"
