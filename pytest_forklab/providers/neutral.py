"""The neutral view of requests and replies, which has the shape of Anthropic's Messages API."""

import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

INVALID_JSON = "INVALID_JSON"
"""The only key of a `tool_use` block's input when the model's arguments were not a JSON object."""


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    """A message's content as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Json] | None) -> str:
    """The text blocks of a message's content, joined by line breaks."""
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


def has_usage(reply: Json, input_key: str, output_key: str) -> bool:
    """Whether a reply in any format has both counts of tokens."""
    usage = reply.get("usage")
    return isinstance(usage, dict) and all(isinstance(usage.get(key), int) for key in (input_key, output_key))


def is_counted(message: Json) -> bool:
    """Whether the server reported the reply's tokens. No request takes none."""
    return any(count for key, count in message["usage"].items() if key.endswith("_tokens"))


def referenced(ref: str, root: Json) -> Any:
    """The part of the JSON schema `root` that a `$ref` points at, or None if it is not there."""
    target: Any = root if ref.startswith("#") else None
    for step in ref.split("/")[1:]:
        target = target.get(step) if isinstance(target, dict) else None
    return target


def tool_name_fault(name: str) -> str | None:
    """Why no API takes `name` for a tool, or None."""
    valid = re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
    return None if valid else f"the tool name {name!r} must be 1 to 64 letters, digits, _ or -"


def first_fault(faults: Iterator[str]) -> str | None:
    """The first fault that a check of a request finds. A request too malformed to check has that as its fault."""
    try:
        return next(faults, None)
    except KeyError as error:
        return f"the field {error} is required"
    except (AttributeError, TypeError) as error:
        return f"a field has the wrong type ({error})"


def submit_name(form: type) -> str:
    """The name of the tool by which a model submits an instance of the class `form`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", form.__name__)
    return "submit_" + re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")[:57]
