"""The neutral view of requests and replies, which has the shape of Anthropic's Messages API."""

import re
from typing import Any

Json = dict[str, Any]


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    """A message's content as a list of blocks."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: str | list[Json] | None) -> str:
    """The text blocks of a message's content, joined by line breaks."""
    return "\n".join(block["text"] for block in blocks_of(content) if block["type"] == "text")


def submit_name(form: type) -> str:
    """The name of the tool by which a model submits an instance of the class `form`."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", form.__name__)
    return "submit_" + re.sub(r"[^a-z0-9]+", "_", words.lower()).strip("_")[:57]
