"""A message to server-sent events and back. The records hold whole messages, however they travelled."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .neutral import Json

_TEXT_DELTAS = {"text": ["text"], "thinking": ["thinking", "signature"]}


def assemble(events: Iterable[Json]) -> Json | None:
    """The message that a stream spells out, or None if it ended early."""
    message: Json = {}
    inputs: dict[int, list[str]] = {}
    texts: dict[tuple[int, str], list[str]] = {}
    for event in events:
        match event.get("type"):
            case "message_start":
                message = {**event["message"], "content": []}
            case "content_block_start":
                message["content"].append(dict(event["content_block"]))
            case "content_block_delta" if event["delta"]["type"] == "input_json_delta":
                inputs.setdefault(event["index"], []).append(event["delta"]["partial_json"])
            case "content_block_delta" if (key := event["delta"]["type"].removesuffix("_delta")) in _TEXT_DELTAS:
                texts.setdefault((event["index"], key), []).append(event["delta"][key])
                _extend(message["content"][event["index"]], event["delta"] | {key: ""})
            case "content_block_delta":
                _extend(message["content"][event["index"]], event["delta"])
            case "message_delta":
                message |= {key: value for key, value in event.items() if key not in ("type", "delta", "usage")}
                message |= event["delta"]
                message["usage"] |= {key: value for key, value in event["usage"].items() if value is not None}
            case "message_stop":
                for (index, key), parts in texts.items():
                    message["content"][index][key] += "".join(parts)
                for index, parts in inputs.items():
                    with suppress(ValueError):  # Empty, or cut off by max_tokens, which stop_reason then says.
                        message["content"][index]["input"] = json.loads("".join(parts))
                return message
    return None


def spell_out(message: Json) -> str:
    """The body of a streamed response that holds `message`."""
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(message))


def _extend(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif key != "type":
            block[key] = (block.get(key) or "") + value if isinstance(value, str) else value


def _events(message: Json) -> Iterator[Json]:
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details") if key in message}
    yield {"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": []}}
    for index, block in enumerate(message["content"]):
        keys = [key for key in _TEXT_DELTAS.get(block["type"], ()) if key in block]
        start = {**block, **dict.fromkeys(keys, "")}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
        if block["type"] == "tool_use":
            start["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
