"""A run's conversations as plain text."""

import json
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ..errors import printable
from ..records.call import Call, Json, blocks_of

_Turn = tuple[str, str]  # Who speaks, and what they say.


class _Conversation(NamedTuple):
    title: str
    turns: list[_Turn]


def transcript(calls: Sequence[Call]) -> str:
    """All that was sent and answered in `calls`. A history that was sent again is shown once."""
    conversations = _conversations(calls)
    return "\n\n".join("\n".join([f"== {title}", *map(_shown, turns)]) for title, turns in conversations)


def transcript_end(calls: Sequence[Call], turns: int = 4, characters: int = 600) -> str:
    """The last `turns` of the last conversation, each cut in its middle to about `characters`."""
    if not calls:
        return ""
    every = [turn for turn in _turns(calls[-1]) if turn[0] not in ("tools", "thinking")]
    lines = [_shown((speaker, _cut(text, characters))) for speaker, text in every[-turns:]]
    earlier = len(every) - len(lines)
    return "\n".join([f"({earlier} earlier turn{'s' * (earlier > 1)})"] * bool(earlier) + lines)


def blind_transcript(calls: Sequence[Call]) -> str:
    """What a run's judges were given, or else its first conversation. No judge's answer or model's name is in it."""
    judges = _conversations([call for call in calls if call.scorer or "judge" in (call.role or "").lower()])
    if not judges:
        first = [turn for _, turns in _conversations(calls)[:1] for turn in turns]
        return "\n".join(_shown(turn) for turn in first if turn[0] not in ("system", "tools", "thinking"))
    given = (takewhile(lambda turn: turn[0] not in ("assistant", "thinking"), turns) for _, turns in judges)
    return "\n\n".join(
        dict.fromkeys("\n".join(_shown(turn) for turn in turns if turn[0] != "tools") for turns in given)
    )


def _conversations(calls: Sequence[Call]) -> list[_Conversation]:
    found: list[_Conversation] = []
    for call in calls:
        role = f"judge in {call.scorer}" if call.scorer else call.role
        title = printable(f"{role}, {call.request.get('model')}" if role else str(call.request.get("model")))
        turns = list(_turns(call))
        continued = (one for one in reversed(found) if one.title == title and _starts_with(turns, one.turns))
        if earlier := next(continued, None):
            earlier.turns.extend(turns[len(earlier.turns) :])
        else:
            found.append(_Conversation(title, turns))
    return found


def _starts_with(turns: list[_Turn], start: list[_Turn]) -> bool:
    return len(turns) > len(start) and turns[: len(start)] == start


def _turns(call: Call) -> Iterator[_Turn]:
    request = call.request
    if request.system:
        yield "system", request.system
    if request.tools:
        yield "tools", ", ".join(request.tools)
    for message in [*request["messages"], {"role": "assistant", "content": call.message["content"]}]:
        for block in blocks_of(message["content"]):
            if (turn := _turn(message["role"], block))[1] or turn[0] != "thinking":
                yield turn
    if (reason := call.message.get("stop_reason")) in ("refusal", "max_tokens"):
        yield "stopped", reason


def _turn(role: str, block: Json) -> _Turn:
    kind = block["type"]
    if kind == "tool_use":
        return role, f"{block['name']}({json.dumps(block['input'], ensure_ascii=False, sort_keys=True)})"
    if kind == "tool_result":
        text = "\n".join(_turn(role, part)[1] for part in blocks_of(block.get("content")))
        return "tool error" if block.get("is_error") else "tool", text
    if kind == "thinking":
        return "thinking", block.get("thinking", "")
    return role, block["text"] if kind == "text" else f"[{kind}]"


def _cut(text: str, characters: int) -> str:
    half, gone = characters // 2, len(text) - characters
    return text if gone < 50 else f"{text[:half]} [{gone:,} characters left out] {text[-half:]}"


def _shown(turn: _Turn) -> str:
    """Later lines are indented, so that no text can pass for a turn of its own."""
    return f"{turn[0] + ':':<11} " + f"\n{'':12}".join(printable(turn[1].replace("\r\n", "\n")).splitlines())
