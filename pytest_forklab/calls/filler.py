"""The default fake: it fills the tools' schemas with seeded values and ignores the prompt."""

import math
import uuid
from random import Random
from typing import Any

from ..providers.neutral import referenced
from ..records.call import Json, Request, ToolUse
from ..records.files import dumps

WORDS = ("amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath")
FORMATS = {
    "date": "2026-01-{:02}",
    "date-time": "2026-01-{:02}T12:00:00Z",
    "time": "12:{:02}:00",
    "duration": "P{}D",
    "email": "fake{}@example.com",
    "uri": "https://example.com/{}",
}
MAX_DEPTH = 8


def filler(request: Request, rng: Random) -> object:
    """Call each tool once, then submit or write a sentence."""
    tools = {name: tool["input_schema"] for name, tool in request.tools.items() if "input_schema" in tool}
    submits = [name for name in tools if name.startswith(("submit_", "final_result"))][-1:]
    choice = request.get("tool_choice") or {}
    if choice.get("type") == "tool":
        names = [choice["name"]]
    elif choice.get("type") == "none":
        names = []
    else:
        names = [] if request.tool_uses else [name for name in tools if name not in submits]
        names = names or submits
    if names:
        return [ToolUse(name, _fill(tools[name], tools[name], rng)) for name in names]
    if schema := ((request.get("output_config") or {}).get("format") or {}).get("schema"):
        return dumps(_fill(schema, schema, rng))
    return f"A fake reply: {' '.join(rng.choices(WORDS, k=5))}."


def _fill(schema: Json | bool, root: Json, rng: Random, depth: int = 0) -> Any:
    if isinstance(schema, bool) or depth > 2 * MAX_DEPTH:
        return None
    if "$ref" in schema:
        return _fill(referenced(schema["$ref"], root) or {}, root, rng, depth + 1)
    if "const" in schema:
        return schema["const"]
    if values := schema.get("enum") or schema.get("examples"):
        return rng.choice(values)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        wanted = [option for option in options if (option.get("type") == "null") == (depth > MAX_DEPTH)]
        return _fill(rng.choice(wanted or options), root, rng, depth + 1)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            fields = schema.get("properties", {})
            names = fields if depth <= MAX_DEPTH else schema.get("required", ())
            return {name: _fill(fields[name], root, rng, depth + 1) for name in names}
        case "array":
            count = max(schema.get("minItems", 0), min(2 if depth <= MAX_DEPTH else 0, schema.get("maxItems", 2)))
            items = schema.get("prefixItems") or [schema.get("items", {})] * count
            return [_fill(item, root, rng, depth + 1) for item in items]
        case "integer" | "number":
            return _number(schema, rng)
        case "boolean":
            return rng.random() < 0.5
        case "null":
            return None
    return _string(schema, rng)


def _number(schema: Json, rng: Random) -> float:
    above, below = schema.get("exclusiveMinimum"), schema.get("exclusiveMaximum")
    low, high = schema.get("minimum", above), schema.get("maximum", below)
    if low is None:
        low = 0 if high is None or high > 0 else high - 200
    if high is None:
        high = low + 200
    step = schema.get("multipleOf") or (1 if "integer" in schema["type"] else None)
    if step is None:
        value = low + (high - low) * rng.uniform(0.01, 0.99)
        return float(round(value, 2) if high - low >= 1 else value)
    first = math.ceil(low / step) if above is None else math.floor(above / step) + 1
    last = math.floor(high / step) if below is None else math.ceil(below / step) - 1
    return rng.randint(first, max(first, last)) * step


def _string(schema: Json, rng: Random) -> str:
    if schema.get("format") in FORMATS:
        return FORMATS[schema["format"]].format(rng.randint(1, 28))
    if schema.get("format", "").startswith("uuid"):
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))
    text = " ".join(["fake", *rng.choices(WORDS, k=2)])
    return text.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
