"""`calls.jsonl` as a report reads it: in one pass, and with every provider's calls in the Messages API's shape."""

import json
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

from ..design import run_id
from ..providers import WIRES
from ..records.call import Json
from ..records.files import WRONG_SHAPE, dumps
from ..records.format_1 import upgrade
from ..records.journal import TOKENS
from ..records.packing import TEXT_REFERENCE
from .neutral import NeutralLines

SHOWN_KINDS = frozenset({"setup", "call", "tool", "error", "step"})
NEUTRAL_WIRE = "anthropic"

Levels = tuple[tuple[str, object], ...]


class CallLines:
    """What was paid and who answered, and with `keep` the lines that transcripts need.

    `models` and `judge_models` count the calls that each model answered. `unreadable` counts the lines left out.
    """

    def __init__(self, path: Path, *, keep: bool = False) -> None:
        self.models: Counter[str] = Counter()
        self.judge_models: Counter[str] = Counter()
        self.unreadable = 0
        self._keep = keep
        self._texts: list[str] = []
        self._setups: dict[str, Json] = {}
        self._spend: defaultdict[tuple[str, Levels], list[float]] = defaultdict(lambda: [0] * (len(TOKENS) + 2))
        self._runs: defaultdict[tuple[Levels, int], list[tuple[int, str | None]]] = defaultdict(list)
        self._to_convert: dict[tuple[Levels, int], None] = {}
        if path.exists():
            self._read(path)

    @property
    def spend(self) -> list[Json]:
        """Calls, cost and tokens for each cell, for the judges, for warming, and for calls that were reused."""
        columns = ("calls", "cost_usd", *TOKENS)
        return [
            {"by": by, "cell": dict(cell), **dict(zip(columns, sums, strict=True))}
            for (by, cell), sums in self._spend.items()
        ]

    @cached_property
    def models_by_run(self) -> dict[str, set[str]]:
        """By run id, the models that answered its trial."""
        found: defaultdict[str, set[str]] = defaultdict(set)
        for (cell, repeat), calls in self._runs.items():
            found[run_id(dict(cell), repeat)].update(model for _, model in calls if model)  # type: ignore[arg-type]
        return found

    def texts(self) -> list[str]:
        """The kept lines as JSON. Those that are in the Messages API's shape already pass through as they are."""
        texts, neutral = list(self._texts), NeutralLines(self._setups)
        for run in self._to_convert:
            lines = {place: upgrade(json.loads(texts[place])) for place, _ in self._runs[run]}
            calls = [place for place, line in lines.items() if line["kind"] == "call"]
            try:
                converted = list(neutral.of_run(list(lines.values())))
            except KeyError:  # A line that these build on could not be read.
                self.unreadable += len(calls)
                for place in calls:
                    texts[place] = ""
                continue
            for place, line in zip(calls, converted, strict=True):
                texts[place] = dumps(line)
        setups = ((key, setup) for key, setup in neutral.setups.items() if key not in self._setups)
        return [*(dumps({"kind": "setup", "id": key, "request": setup}) for key, setup in setups), *filter(None, texts)]

    def _read(self, path: Path) -> None:
        decode = json.JSONDecoder(parse_constant=int).decode  # int("NaN") fails, as a browser would on that line.
        with path.open("rb") as lines:
            for raw in filter(None, map(bytes.strip, lines)):
                if raw.startswith(b'{"kind":"run",'):  # A quarter of the lines, and runs.jsonl has the same.
                    continue
                try:
                    text = raw.decode()
                    line = decode(text)
                    if line["kind"] in ("call", "warm"):
                        self._add_paid(line, text)
                    elif line["kind"] == "step":
                        self._runs[tuple(line["cell"].items()), line["repeat"]].append((len(self._texts), None))
                    elif line["kind"] == "setup":
                        self._setups[line["id"]] = line["request"]
                except WRONG_SHAPE:
                    self.unreadable += 1
                    continue
                if self._keep and line["kind"] in SHOWN_KINDS:
                    self._texts.append(text)

    def _add_paid(self, line: Json, text: str) -> None:
        wire = line.get("wire", NEUTRAL_WIRE)
        reply = line["reply"] if wire == NEUTRAL_WIRE else WIRES[wire].view_reply(line["reply"])
        usage, cost = reply["usage"], line["cost_usd"]
        model = reply.get("model") or self._setups[line["setup"]]["model"]
        if line["kind"] == "warm":
            sums = self._spend["warming", ()]
        else:
            judge, cell = line["scorer"], tuple(line["cell"].items())
            sums = self._spend[("reused", ()) if "origin" in line else ("judge", ()) if judge else ("trial", cell)]
            (self.judge_models if judge else self.models)[model] += 1
            self._runs[cell, line["repeat"]].append((len(self._texts), None if judge else model))
            if wire != NEUTRAL_WIRE or TEXT_REFERENCE in text:
                self._to_convert[cell, line["repeat"]] = None
        sums[0] += 1
        sums[1] += cost
        for column, key in enumerate(TOKENS.values(), 2):
            sums[column] += usage.get(key) or 0
