"""The stand-in's side of jobs/memo_forklab.py: an overview, four estimates at once, then the memo."""

from ..standin.answers import tool_turns
from ..standin.models import Json

_TURNS: list[tuple[int, list[tuple[str, Json]]]] = [
    (100, [("data_overview", {})]),
    (550, [("estimate", {"reading": reading}) for reading in range(4)]),
    (920, [("submit_memo", {"memo": "data" * 500})]),
]


def answer(body: Json) -> Json:
    thinking_tokens, calls = _TURNS[tool_turns(body)]
    thinking = {"type": "thinking", "thinking": "data" * thinking_tokens}
    return {"content": [thinking, *({"type": "tool_use", "name": name, "input": given} for name, given in calls)]}
