"""`calls.jsonl`: append-only, indexed by run, and safe against a kill or a full disk."""

import hashlib
import json
import os
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from ..design import run_id
from ..errors import ForklabError
from .call import Call, Json
from .files import dumps, with_lf
from .packing import unpack
from .run import Run

TOKENS = {
    "input": "input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}
SPARE_BYTES = 8 << 20


class Journal:
    """Holds offsets and totals in memory, and reads a run's lines when they are asked for.

    `prefix_digest` is the digest of the first `prefix` lines, to compare with what an earlier invocation left.
    """

    def __init__(self, path: Path, *, prefix: int = 0) -> None:
        self.path = path
        self.setups: dict[str, Json] = {}
        self.open_batches: dict[str, list[Json]] = {}
        self.kinds: Counter[str] = Counter()
        self.tool_errors: Counter[str] = Counter()
        self.tokens = dict.fromkeys(TOKENS, 0)
        self.cost_usd = {"runs": 0.0, "judges": 0.0, "warming": 0.0}
        self.lines = 0
        self.torn = False
        self.failure: OSError | None = None
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._digest = hashlib.sha256()
        self.prefix_digest = self.digest
        self._size = 0
        self._open_ended = False
        self._unwritten = b""
        self._reader: IO[bytes] | None = None
        self._writer: IO[bytes] | None = None
        self._spare: IO[bytes] | None = None
        self._lock = threading.RLock()
        if path.exists():
            self._scan(prefix)

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def has_data(self) -> bool:
        return bool(self._places or self.open_batches)

    @property
    def lost_lines(self) -> int:
        return self._unwritten.count(b"\n")

    def has_calls(self, run: str) -> bool:
        return run in self._places

    def lines_of(self, run: str) -> list[Json]:
        with self._lock:
            places = self._places.get(run)
            if not places:
                return []
            self._reader = self._reader or self.path.open("rb", buffering=0)
            lines = []
            for offset, size in places:
                if offset + size <= self._size - len(self._unwritten):
                    self._reader.seek(offset)
                    lines.append(json.loads(self._reader.read(size)))
            return lines

    def calls_of(self, run: Run) -> list[Call]:
        try:
            calls = unpack(self.lines_of(run.id), self.setups)
            return [calls[call_id] for call_id in run.call_ids]
        except KeyError:
            raise ForklabError(f"{self.path} lacks a call of the run {run.label}. Restore it from git.") from None

    def keep_spare_room(self) -> None:
        """Hold some of the disk back, to be given up for the replies that are in flight when it fills."""
        if self._spare is None:
            self._spare = tempfile.TemporaryFile(dir=self.path.parent, buffering=0)  # noqa: SIM115
            with suppress(OSError):
                self._spare.write(bytes(SPARE_BYTES))

    def append(self, lines: Iterable[Json]) -> None:
        """Write through to the system at once. Where that fails, `failure` is set and the next write tries again."""
        with self._lock:
            chunks = []
            if self._open_ended:
                self._open_ended = False
                self._size += 1
                self._digest.update(b"\n")
                chunks.append(b"\n")
            if self.torn:
                self.torn = False
                lines = [{"kind": "torn"}, *lines]
            for line in lines:
                if line["kind"] != "setup" or line["id"] not in self.setups:
                    chunks.append(dumps(line).encode() + b"\n")
                    self._index(line, len(chunks[-1]))
                    self._count(chunks[-1])
            self._unwritten += b"".join(chunks)
            self._flush()

    def close(self) -> None:
        with self._lock:
            if self._writer:
                self._flush()
                with suppress(OSError):
                    os.fsync(self._writer.fileno())
            for file in filter(None, (self._reader, self._writer, self._spare)):
                file.close()
            self._reader = self._writer = self._spare = None

    def _flush(self) -> None:
        try:
            self._writer = self._writer or self.path.open("ab", buffering=0)
            while self._unwritten:
                self._unwritten = self._unwritten[self._writer.write(self._unwritten) :]
        except OSError as error:
            self.failure = error
            if self._spare and not self._spare.closed:
                self._spare.close()
                self._flush()

    def _scan(self, prefix: int) -> None:
        unreadable = 0
        with self.path.open("rb") as file:
            for raw in file:
                try:
                    line = json.loads(raw)
                except ValueError:
                    unreadable = unreadable or (self.lines + 1 if raw.strip() else 0)
                else:
                    try:
                        if unreadable and line["kind"] != "torn":
                            raise self._damaged(unreadable)
                        unreadable = 0
                        self._index(line, len(raw))
                    except (KeyError, TypeError, AttributeError):
                        raise self._damaged(self.lines + 1) from None
                self._count(raw)
                self._open_ended = not raw.endswith(b"\n")
                if self.lines == prefix:
                    whole = self._digest.copy()
                    whole.update(b"\n" if self._open_ended else b"")
                    self.prefix_digest = whole.hexdigest()
        self.torn = bool(unreadable)

    def _damaged(self, number: int) -> ForklabError:
        return ForklabError(f"Line {number} of {self.path} is damaged. Restore the file from git; nothing was changed.")

    def _count(self, raw: bytes) -> None:
        self.lines += 1
        self._size += len(raw)
        self._digest.update(with_lf(raw))

    def _index(self, line: Json, size: int) -> None:
        kind = line["kind"]
        self.kinds[kind] += 1
        if kind == "setup":
            self.setups[line["id"]] = line["request"]
        elif kind in ("queued", "batch"):
            self.open_batches.setdefault(line["ticket"], []).append(line)
        elif kind == "collected":
            self.open_batches.pop(line["ticket"], None)
        elif kind in ("call", "tool"):
            self._places[run_id(line["cell"], line["repeat"])].append((self._size, size))
            if kind == "tool" and line["is_error"]:
                self.tool_errors[line["name"]] += 1
        if kind in ("call", "warm"):
            self.cost_usd["warming" if kind == "warm" else "judges" if line["scorer"] else "runs"] += line["cost_usd"]
            for name, key in TOKENS.items():
                self.tokens[name] += line["reply"]["usage"].get(key) or 0
