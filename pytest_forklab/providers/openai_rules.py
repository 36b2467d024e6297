"""What OpenAI's API refuses in both of its formats, so that a fake refuses it too.

Compatible servers accept more, so most rules apply only to a model with one of OpenAI's own names.
"""

import re
from collections.abc import Iterator

from .neutral import Json, blocks_of, tool_name_fault

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def version(model: str) -> float:
    """5.4 for gpt-5.4-mini, and 0 for a model that is not OpenAI's. The o-series has the rules of gpt-5."""
    if re.match(r"o[1-9](-|$)", model):
        return 5.0
    number = re.match(r"gpt-(\d(\.\d)?)(?!\d)", model)
    return float(number[1]) if number else 0.0


def reasons(model: str) -> bool:
    """Whether `model` is one of OpenAI's reasoning models, with an effort that can be set."""
    return version(model) >= 5 and "-chat" not in model


def effort_for(model: str, stated: str | None) -> str | None:
    """The stated effort, unless the model is known to take none."""
    return stated if reasons(model) or not version(model) else None


def is_reasoning(view: Json) -> bool:
    """Whether the model would reason on this request. gpt-5.1 to gpt-5.4 do so only when asked."""
    effort = view.get("output_config", {}).get("effort")
    return reasons(view["model"]) and (effort != "none" if effort else not 5.1 <= version(view["model"]) <= 5.4)


def faults_in(request: Json, view: Json) -> Iterator[str]:
    """The reasons to refuse `request`, whose neutral view is `view`."""
    model, tools = view["model"], [tool for tool in view.get("tools", ()) if "input_schema" in tool]
    if not (isinstance(model, str) and model):
        yield "model is required"
    if not (view["messages"] or view.get("system")):
        yield "at least one message is required"
    yield from filter(None, (tool_name_fault(tool["name"]) for tool in tools))
    yield from _in_history(view["messages"])
    if not version(model):
        return
    effort = view.get("output_config", {}).get("effort")
    if effort and (version(model) < 5 or effort not in EFFORTS):
        yield f"{model} does not take the effort {effort!r}"
    if is_reasoning(view) and request.get("temperature") not in (None, 1):
        yield f"{model} does not take a temperature while it reasons"
    for tool in tools:
        schema = tool["input_schema"]
        if schema.get("type", "object") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
            yield f"the parameters of {tool['name']} must be a plain object at the top level"
        yield from (f"the parameters of {tool['name']}: {why}" for why in _in_schema(schema, tool.get("strict", False)))


def _in_history(messages: list[Json]) -> Iterator[str]:
    waiting: set[str] = set()
    for block in (block for message in messages for block in blocks_of(message["content"])):
        if block["type"] == "tool_use":
            waiting.add(block["id"])
        elif block["type"] == "tool_result":
            if block["tool_use_id"] not in waiting:
                yield f"the tool result {block['tool_use_id']!r} answers no tool call"
            waiting.discard(block["tool_use_id"])
    yield from (f"the tool call {call_id!r} has no result" for call_id in sorted(waiting))


def _in_schema(schema: object, strict: bool) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    properties = schema.get("properties", {})
    if schema.get("type") == "array" and "items" not in schema:
        yield "an array schema needs `items`"
    closed = schema.get("additionalProperties") is False and properties.keys() <= {*schema.get("required", ())}
    if strict and schema.get("type") == "object" and not closed:
        yield "with `strict`, an object needs `additionalProperties: false` and every property in `required`"
    for part in (
        *properties.values(),
        *schema.get("$defs", {}).values(),
        *schema.get("anyOf", ()),
        schema.get("items"),
    ):
        yield from _in_schema(part, strict)
