"""Request bodies for the stand-in's own tests."""

from typing import Any

from .models import Json

MARK = {"type": "ephemeral"}
LONG_MARK = {"type": "ephemeral", "ttl": "1h"}
SCHEMA = {"type": "object", "properties": {"price": {"type": "number"}}, "required": ["price"]}
TOOLS = [{"name": "look", "input_schema": SCHEMA}, {"name": "submit_quote", "input_schema": SCHEMA}]


def body(**changes: Any) -> Json:
    return {"model": "claude-sonnet-5-5", "max_tokens": 100, "messages": [user("Quote it.")], **changes}


def user(*content: Any) -> Json:
    return {"role": "user", "content": content[0] if isinstance(content[0], str) else list(content)}


def assistant(*content: Any) -> Json:
    return user(*content) | {"role": "assistant"}


def text(words: str, mark: Json | None = None) -> Json:
    return {"type": "text", "text": words} | ({"cache_control": mark} if mark else {})


def filler(tokens: int, mark: Json | None = None) -> Json:
    return text("word" * tokens, mark)


def use(call_id: str) -> Json:
    return {"type": "tool_use", "id": call_id, "name": "look", "input": {}}


def result(call_id: str) -> Json:
    return {"type": "tool_result", "tool_use_id": call_id, "content": "100"}


def continued(request: Json, reply: Json) -> Json:
    turn = [assistant(*reply["content"]), user(result(reply["content"][-1]["id"]))]
    return request | {"messages": request["messages"] + turn}
