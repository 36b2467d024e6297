"""A request as the model reads it: one row of blocks, whose prefixes are counted, cached and signed."""

import base64
import json
import re
from collections.abc import Container
from hashlib import blake2b

from .models import Json
from .rules import blocks_of
from .wire import ApiError

COMPUTER_TOKENS, IMAGE_TOKENS, PAGE_TOKENS = 4_500, 1_600, 3_000
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_THINKING = ("thinking", "redacted_thinking")
_DIFFERENCES = (
    "The `tools` differ from those",
    "The `system` prompt differs from the one",
    "Earlier messages differ from those",
)


def tokens(text: str) -> int:
    return (len(text.encode(errors="replace")) + 3) // 4


def reading(block: Json) -> str:
    """The part of a block that the model reads. Cache marks are no part of it; the order of a schema's keys is."""
    kind = block.get("type")
    if kind in ("text", "thinking"):
        return str(block[kind])
    if kind == "tool_use":
        return f"{block['id']} {block['name']} {_encode(block['input'])}"
    if kind == "tool_result":
        parts = [reading(part) for part in blocks_of(block.get("content", ""))]
        return " ".join([block["tool_use_id"], "error" if block.get("is_error") else "ok", *parts])
    return _encode({key: block[key] for key in sorted(block) if key != "cache_control"})


def _unseen_tokens(block: Json) -> int:
    """What a block costs beyond its bytes, which for base64 data is less: a toolset's prompt, pixels or pages."""
    if str(block.get("type")).startswith("computer_"):
        return COMPUTER_TOKENS
    if block.get("type") == "tool_result":
        return sum(map(_unseen_tokens, blocks_of(block.get("content", ""))))
    source = block.get("source")
    if not (isinstance(source, dict) and source.get("type") == "base64"):
        return 0
    if block["type"] == "image":
        return IMAGE_TOKENS - tokens(source["data"])
    pages = len(re.findall(rb"/Type\s*/Page\b", base64.b64decode(source["data"])))
    return PAGE_TOKENS * max(1, pages) - tokens(source["data"])


class Prompt:
    """`digests[i]` and `sizes[i]` describe the first i blocks; `marks` maps such an i to its cache lifetime."""

    def __init__(self, body: Json) -> None:
        self.digests = [""]
        self.sizes = [0]
        self.marks: dict[int, str] = {}
        self.turns: list[tuple[int, list[Json], str]] = []
        self._hash = blake2b(digest_size=12)
        self._last_cacheable = 0
        self._add("tools", body.get("tools", []))
        tools = self.digests[-1]
        self._add("system", blocks_of(body.get("system", "")))
        self._head = f"{tools}.{self.digests[-1]}"
        for index, message in enumerate(body["messages"]):
            blocks = blocks_of(message["content"])
            if message["role"] == "assistant":
                self.turns.append((index, blocks, self.signature))
            self._add(message["role"], blocks)
        if body.get("cache_control"):
            self._mark(self._last_cacheable, body["cache_control"])
        self._check_marks()

    @property
    def tokens(self) -> int:
        return self.sizes[-1]

    @property
    def signature(self) -> str:
        """What a thinking block that follows this prompt is signed with."""
        return f"{self._head}.{self.digests[-1]}"

    def call_ids(self) -> set[str]:
        return {block["id"] for _, blocks, _ in self.turns for block in blocks if block["type"] == "tool_use"}

    def check_thinking(self, thought_before: Container[tuple[str, str]], recorded: str) -> None:
        """`thought_before` holds (signature, tool call id) of the replies that thought; `recorded`, verbatim text."""
        for index, blocks, expected in self.turns:
            if blocks[0]["type"] not in _THINKING and any(
                (expected, block.get("id", "")) in thought_before for block in blocks
            ):
                raise ApiError(
                    f"messages.{index}.content.0.type: Expected `thinking` or `redacted_thinking`, but found "
                    f"`{blocks[0]['type']}`. Thinking blocks must be passed back unchanged."
                )
            for position, block in enumerate(blocks):
                if block["type"] != "thinking":
                    continue
                given = block["signature"]
                if given != expected and not (given and f'"{given}"' in recorded):
                    raise ApiError(
                        f"messages.{index}.content.{position}: Invalid `signature` in `thinking` block."
                        + _difference(given, expected)
                    )

    def _add(self, role: str, blocks: list[Json]) -> None:
        for block in blocks:
            text = reading(block)
            self._hash.update(f"\0{role}\0{block.get('type')}\0{text}".encode())
            self.digests.append(self._hash.hexdigest())
            self.sizes.append(self.sizes[-1] + tokens(text) + _unseen_tokens(block))
            end = len(self.sizes) - 1
            if block.get("type") not in _THINKING:
                self._last_cacheable = end
            inner = blocks_of(block.get("content", "")) if block.get("type") == "tool_result" else []
            for part in [*inner, block]:
                if part.get("cache_control"):
                    self._mark(end, part["cache_control"])

    def _mark(self, end: int, control: Json) -> None:
        ttl = control.get("ttl", "5m")
        if control.get("type") != "ephemeral" or ttl not in ("5m", "1h"):
            raise ApiError("cache_control: type should be 'ephemeral', and ttl '5m' or '1h'")
        if self.marks.setdefault(end, ttl) != ttl:
            raise ApiError("cache_control: the top-level ttl differs from that of the last block")

    def _check_marks(self) -> None:
        ttls = list(self.marks.values())
        if len(ttls) > 4:
            raise ApiError(f"A maximum of 4 blocks with cache_control may be provided. Found {len(ttls)}.")
        if "5m" in ttls and "1h" in ttls[ttls.index("5m") :]:
            raise ApiError("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")


def _difference(given: str, expected: str) -> str:
    if given.count(".") != 2:
        return ""
    pairs = zip(_DIFFERENCES, given.split("."), expected.split("."), strict=True)
    what = next(words for words, was, now in pairs if was != now)
    return (
        " The block is bound to a different conversation. Remove the block, or set "
        f'`thinking.block_binding.prefix_mismatch_behavior` to "drop_block". {what} this block was created with.'
    )
