"""`calls.jsonl`: its lines, indexed by run, and their totals."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, KeysView
from pathlib import Path

from ..design import run_id
from ..errors import ForklabError
from ..providers import WIRES
from .call import Call, Json
from .files import WRONG_SHAPE, dumps, with_lf
from .format_1 import upgrade
from .journal_file import JournalFile
from .packing import unpack
from .run import Run
from .shapes import check_shape

TOKENS = {
    "input": "input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}


Origin = tuple[str, str | None, str]
"""Where a reused line was first recorded: the study, when that was registered, and the id of the run there."""


class Journal:
    """Holds offsets and totals in memory, and reads a run's lines when they are asked for. Not for several threads.

    `prefix_digest` is the digest of the first `prefix` lines, to compare with what an earlier invocation left.
    `endpoints` has the latest address of each provider. `models` and `judge_models` count the calls by
    the model that answered. `origins` has those of each run's reused lines, `reused_cost` what they cost there, and
    `reuses` the `reuse` lines.
    """

    def __init__(self, path: Path, *, prefix: int = 0, protected: bool = False) -> None:
        self.path = path
        self.file = JournalFile(path, protected=protected)
        self.setups: dict[str, Json] = {}
        self.open_batches: dict[str, list[Json]] = {}
        self.had_broken_tool: set[str] = set()
        self.endpoints: dict[str, str] = {}
        self.models: Counter[str] = Counter()
        self.judge_models: Counter[str] = Counter()
        self.kinds: Counter[str] = Counter()
        self.tokens = dict.fromkeys(TOKENS, 0)
        self.cost_usd = {"runs": 0.0, "judges": 0.0, "warming": 0.0}
        self.held_usd = 0.0
        """The most that lost replies may have cost."""
        self.estimated = 0
        self.origins: dict[str, set[Origin]] = {}
        self.reused_cost = 0.0
        self.reuses: list[Json] = []
        self.lines = 0
        self.torn = False
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._results: list[tuple[int, int, int]] = []
        self._digest = hashlib.sha256()
        self.prefix_digest = self.digest
        self._size = 0
        self._open_ended = False
        try:
            if path.exists():
                self._scan(prefix)
        except BaseException:
            self.close()
            raise

    @property
    def digest(self) -> str:
        return self._digest.hexdigest()

    @property
    def failure(self) -> OSError | None:
        """Why a line could not be written at once."""
        return self.file.failure

    @property
    def has_data(self) -> bool:
        return bool(self._places or self.open_batches)

    @property
    def runs(self) -> KeysView[str]:
        """The id of each run that has lines, oldest first."""
        return self._places.keys()

    def has_lines(self, run: str) -> bool:
        return run in self._places

    def lines_of(self, run: str) -> list[Json]:
        """A run's calls and recorded steps."""
        found = (self.file.read(offset, size) for offset, size in self._places.get(run, ()))
        return [upgrade(json.loads(raw)) for raw in found if raw]

    def results(self, *, after_line: int = 0) -> Iterator[Run]:
        """Each result that was written as its run ended, oldest first."""
        for number, offset, size in self._results:
            if number >= after_line and (raw := self.file.read(offset, size)):
                yield Run.from_json(json.loads(raw))

    def calls_of(self, run: Run) -> list[Call]:
        try:
            calls = unpack(self.lines_of(run.id), self.setups)
            return [calls[call_id] for call_id in run.call_ids]
        except KeyError:
            raise ForklabError(f"{self.path} lacks a call of the run {run.label}. Restore it from git.") from None

    def check_replies(self) -> None:
        """Raise if a reply lacks what the tool loop reads."""
        for line in (line for run in self.runs for line in self.lines_of(run) if line["kind"] == "call"):
            try:
                check_shape("reply", reply := WIRES[line["wire"]].view_reply(line["reply"]))
                for block in reply["content"]:
                    check_shape(f"{block['type']} block", block)
            except ValueError as error:
                raise ForklabError(
                    f"{self.path} is damaged (the reply of call {line['id']}: {error}). Restore it from git."
                ) from None

    def append(self, lines: Iterable[Json]) -> None:
        """Write the lines, after closing a last line that was cut off. A setup that is there already is left out."""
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
                self._index(upgrade(line), len(chunks[-1]))
                self._count(chunks[-1])
        self.file.append(b"".join(chunks))

    def close(self) -> None:
        self.file.close()

    def _scan(self, prefix: int) -> None:
        unreadable = 0
        with self.path.open("rb") as file:
            for raw in file:
                try:
                    line = json.loads(raw)
                except (ValueError, RecursionError):
                    unreadable = unreadable or (self.lines + 1 if raw.strip() else 0)
                else:
                    try:
                        if unreadable and line["kind"] != "torn":
                            raise self._damaged(unreadable)
                        unreadable = 0
                        line = upgrade(line)
                        check_shape(line["kind"], line)
                        self._index(line, len(raw))
                    except WRONG_SHAPE:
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
        self.kinds[kind] += "copy" not in line
        if kind == "setup":
            self.setups[line["id"]] = line["request"]
        elif kind in ("queued", "batch"):
            self.open_batches.setdefault(line["ticket"], []).append(line)
        elif kind == "collected":
            self.open_batches.pop(line["ticket"], None)
        elif kind in ("call", "step", "tool"):
            run = run_id(line["cell"], line["repeat"])
            self._places[run].append((self._size, size))
            if origin := line.get("origin"):
                there = run_id(origin["cell"], origin["repeat"])
                self.origins.setdefault(run, set()).add((origin["study"], origin["registered_at"], there))
        elif kind == "error":
            self.held_usd += line.get("held_usd", 0.0)
        elif kind == "reuse":
            self.reuses.append(line)
        elif kind == "run":
            self._results.append((self.lines, self._size, size))
            if line["cause"] == "tool":
                self.had_broken_tool.add(run_id(line["cell"], line["repeat"]))
            elif self.had_broken_tool:
                self.had_broken_tool.discard(run_id(line["cell"], line["repeat"]))
        if kind in ("call", "queued", "moved") and line.get("endpoint"):
            self.endpoints[line["provider"]] = line["endpoint"]
        if kind in ("call", "warm") and "copy" not in line:
            if "origin" in line:
                self.reused_cost += line["cost_usd"]
            else:
                purse = "warming" if kind == "warm" else "judges" if line["scorer"] else "runs"
                self.cost_usd[purse] += line["cost_usd"]
                self.estimated += "estimated" in line
            message = WIRES[line["wire"]].view_reply(line["reply"])
            for name, key in TOKENS.items():
                self.tokens[name] += message["usage"].get(key) or 0
            if kind == "call":
                models = self.judge_models if line["scorer"] else self.models
                models[message.get("model") or self.setups[line["setup"]]["model"]] += 1
