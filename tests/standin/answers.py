"""What the stand-in says when a test gives it nothing to say."""

import json
from typing import Any

from .models import Json
from .rules import blocks_of


def tool_loop(body: Json) -> Json:
    """Three calls: two tool calls, then the submission or a text. With no tools to call first, it ends at once."""
    tools = [tool for tool in body.get("tools", []) if "input_schema" in tool]
    submit = [tool for tool in tools if tool["name"].startswith(("submit", "final_result"))]
    others = [tool for tool in tools if tool not in submit]
    done = tool_turns(body)
    if others and done < 2:
        return _call(others[done % len(others)])
    sent_back = any(block.get("is_error") for block in blocks_of(body["messages"][-1]["content"]))
    if submit and (sent_back or done <= (2 if others else 0)):
        return _call(submit[0])
    if wanted := body.get("output_config", {}).get("format"):
        return {"content": [{"type": "text", "text": json.dumps(_fill(wanted["schema"], wanted["schema"]))}]}
    return {"content": [{"type": "text", "text": "Done."}]}


def tool_turns(body: Json) -> int:
    """How many turns of tool results have passed since the user last spoke."""
    count = 0
    for message in body["messages"]:
        if message["role"] == "user":
            only_results = all(block["type"] == "tool_result" for block in blocks_of(message["content"]))
            count = count + 1 if only_results else 0
    return count


def _call(tool: Json) -> Json:
    schema = tool["input_schema"]
    return {"content": [{"type": "tool_use", "name": tool["name"], "input": _fill(schema, schema)}]}


def _fill(schema: Json, root: Json) -> Any:
    if "$ref" in schema:
        return _fill(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return _fill(schema["anyOf"][0], root)
    if "const" in schema or "enum" in schema:
        return schema["enum"][0] if "enum" in schema else schema["const"]
    match schema.get("type"):
        case "object":
            return {name: _fill(schema["properties"][name], root) for name in schema.get("required", [])}
        case "array":
            return [_fill(schema.get("items", {}), root)] * schema.get("minItems", 0)
        case "integer" | "number":
            return min(max(1, schema.get("minimum", 1)), schema.get("maximum", float("inf")))
        case "boolean":
            return True
        case "null":
            return None
    return "text"
