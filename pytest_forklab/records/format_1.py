"""The migration from format 1. It happens on reading: no stored line or plan is ever rewritten."""

from collections.abc import Iterable

from .call import Json

_CALL_DEFAULTS = {"provider": "anthropic", "wire": "anthropic", "endpoint": None, "seconds": None}


def upgrade(line: Json) -> Json:
    """A line of `calls.jsonl` in today's format. Format 1 spoke only to Anthropic, and kept no address or duration."""
    return _CALL_DEFAULTS | line if line["kind"] in ("call", "queued", "warm") and "wire" not in line else line


def as_stored(line: Json) -> Json:
    """Undo `upgrade`, for a line that is copied to another study."""
    is_old = line.items() >= _CALL_DEFAULTS.items()
    return {key: value for key, value in line.items() if key not in _CALL_DEFAULTS} if is_old else line


def tool_results(lines: Iterable[Json]) -> dict[tuple[str, str], Json]:
    """Format 1's tool results, by call and tool use. Their tools were written to run once, so they do not run again."""
    return {(line["call"], line["tool_use_id"]): line for line in lines if line["kind"] == "tool"}


def old_calls(lines: Iterable[Json]) -> dict[str, bool]:
    """The ids of the calls that format 1 stored, each with whether a later one of them builds on its history."""
    calls = [line for line in lines if line["kind"] == "call" and line.get("seconds", 0) is None]
    continued = {line["after"] for line in calls}
    return {line["id"]: line["id"] in continued for line in calls}


def resent(reply: Json) -> list[Json]:
    """A reply as the tool loop sent it back in format 1, which kept a thinking block at its end."""
    content = [block for block in reply["content"] if block["type"] != "text" or block["text"].strip()]
    return [{"role": "assistant", "content": content}] if content else []
