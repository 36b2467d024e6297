"""`labels.jsonl`: the right answers for a sample of runs, against which a judge's answers are checked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..design import run_id, shuffled
from ..errors import ForklabError
from .call import Json
from .files import append_lines, now, read_lines
from .run import Run

LOG = "labels.jsonl"
SAMPLE = 50


def read_labels(folder: Path) -> dict[str, dict[str, Json]]:
    """The latest line for each measure and run id."""
    labels: dict[str, dict[str, Json]] = defaultdict(dict)
    kinds: dict[str, Any] = {"measure": str, "cell": dict, "repeat": int, "label": bool | None, "by": str}
    for number, line in enumerate(read_lines(folder / LOG), 1):
        if not (isinstance(line, dict) and all(isinstance(line.get(key, ...), kinds[key]) for key in kinds)):
            raise ForklabError(f"Entry {number} of {folder / LOG} is no label. Restore the file, or delete that line.")
        labels[line["measure"]][run_id(line["cell"], line["repeat"])] = line
    return dict(labels)


def record_labels(folder: Path, measure: str, labels: Iterable[tuple[Run, bool | None, str]], source: str) -> None:
    """Add labels, each with its run and who gave it. `source` is `terminal`, or the name of the file that held them."""
    common = {"at": now(), "source": source}
    lines = [
        {"measure": measure, "cell": run.cell, "repeat": run.repeat, "label": label, "by": by, **common}
        for run, label, by in labels
    ]
    append_lines(folder / LOG, lines)


def sample_order(runs: Sequence[Run]) -> list[Run]:
    """A fixed random order. Any start of it holds each run with the same chance, and is spread over the cells."""
    by_id = {run.id: run for run in runs}
    cells = defaultdict(list)
    for key in shuffled(by_id, seed="sample"):
        cells[run_id(by_id[key].cell, 0)].append(by_id[key])
    offsets = {cell: (place + 0.5) / len(cells) for place, cell in enumerate(shuffled(cells, seed="cells"))}
    placed = [((rank + offsets[cell]) / len(own), run) for cell, own in cells.items() for rank, run in enumerate(own)]
    return [run for _, run in sorted(placed, key=lambda pair: pair[0])]
