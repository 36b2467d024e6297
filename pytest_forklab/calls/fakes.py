"""Turns what a fake returns into the reply that the API would give."""

from __future__ import annotations

import json
from base64 import b64decode
from functools import lru_cache
from io import BytesIO
from random import Random

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from ..errors import ForklabError
from ..experiment import Fake
from ..providers import Wire
from ..providers.neutral import blocks_of, submit_name
from ..records.call import Json, Request, ToolUse
from ..records.files import dumps
from ..records.packing import map_texts

BYTES_PER_TOKEN = 4
IMAGE_TOKENS = 1_600  # About the most that an image takes.
PAGE_TOKENS = 2_400  # A PDF's page is billed as an image and as its text: Anthropic gives 7,000 for three.


def tool_call(name: str, /, **input: object) -> ToolUse:
    """What a fake returns to call a tool. Return a list of them for several calls in one turn.

    :param name: The tool's name.
    :param input: Its arguments.
    """
    return ToolUse(name, to_jsonable_python(input))


def fake_reply(fake: Fake, wire: Wire, request: Json, rng: Random) -> Json:
    """What `fake` says to `request`, as a reply in the format of `wire`. Its token counts are estimates."""
    view = Request.of(wire, request)
    said = fake(view, rng)
    if isinstance(said, BaseModel) and submit_name(type(said)) not in view.tools:
        raise ForklabError(
            f"The fake submits a {type(said).__name__}, but the call has no submit={type(said).__name__}."
        )
    given = json.loads(dumps(said)) if isinstance(said, dict) else {"content": _content(said, rng)}
    if not isinstance(given.get("content"), list):
        raise ForklabError(f"A fake's dict is a whole message, with a list as its 'content', not {said!r}.")
    written = len(dumps(given["content"])) // BYTES_PER_TOKEN
    reason = "tool_use" if any(block["type"] == "tool_use" for block in given["content"]) else "end_turn"
    limit = wire.max_output(request)
    allowed = written if limit is None else min(written, limit)
    message = {
        "id": f"msg_fake_{rng.getrandbits(64):016x}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "stop_reason": "max_tokens" if written > allowed else reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": _tokens_in(view),
            "output_tokens": allowed,
        },
        **given,
    }
    return wire.reply_from(message, request)


def _tokens_in(request: Request) -> int:
    blocks = [block for message in request["messages"] for block in blocks_of(message["content"])]
    blocks += [part for block in blocks if block["type"] == "tool_result" for part in blocks_of(block.get("content"))]
    sources = [block["source"] for block in blocks if block["type"] in ("image", "document")]
    files = [source for source in sources if source["type"] == "base64"]
    data = [file["data"] for file in files]
    rest = map_texts(request, lambda text: "" if text in data else text) if files else request
    pdfs = [file["data"] for file in files if file.get("media_type") == "application/pdf"]
    attached = PAGE_TOKENS * sum(map(_pages, pdfs)) + IMAGE_TOKENS * (len(files) - len(pdfs))
    return len(dumps(rest)) // BYTES_PER_TOKEN + attached


@lru_cache(maxsize=4)
def _pages(pdf: str) -> int:
    """The pages of a PDF in base64. One that cannot be read counts as one, since only a provider may refuse it."""
    from pypdf import PdfReader

    try:
        return len(PdfReader(BytesIO(b64decode(pdf))).pages)
    except Exception:  # pypdf lets many kinds of error out of a damaged file.
        return 1


def _content(said: object, rng: Random) -> list[Json]:
    if isinstance(said, list | tuple):
        return [block for part in said for block in _content(part, rng)]
    if isinstance(said, str):
        return [{"type": "text", "text": said}] if said else []
    if isinstance(said, BaseModel):
        said = ToolUse(submit_name(type(said)), said.model_dump(mode="json", by_alias=True, round_trip=True))
    if not isinstance(said, ToolUse):
        raise ForklabError(f"A fake returns text, a pydantic instance, tool_call(...) or a list of them, not {said!r}.")
    return [{"type": "tool_use", "id": f"toolu_{rng.getrandbits(64):016x}", "name": said.name, "input": said.input}]
