"""The JSON that a page embeds, as pieces of text. docs/report.md describes it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..errors import ForklabError
from ..records.approvals import approvals
from ..records.call import Json
from ..records.files import dumps
from ..records.journal import TOKENS
from ..records.run import Run
from ..records.study import Study
from . import wording
from .runs import listed_runs

MB = 1_000_000
MAX_TRANSCRIPTS = 100 * MB
MAX_RUNS_FILE = 100 * MB
MAX_SAVED_FILES = 20 * MB
SHOWN_KINDS = frozenset({"setup", "call", "tool", "error"})

Spend = defaultdict[tuple[str, tuple[tuple[str, object], ...]], list[float]]


def study_json(study: Study, extra: Json, notes: list[str]) -> Iterator[str]:
    """One study. The lines of `calls.jsonl` pass through as they are, one at a time."""
    calls = study.folder / "calls.jsonl"
    spend: Spend = defaultdict(lambda: [0] * (len(TOKENS) + 2))
    notes = [*wording.warnings(study), *notes]
    if _size(calls) > MAX_TRANSCRIPTS:
        notes.append(f"Transcripts are left out: calls.jsonl is over {MAX_TRANSCRIPTS / MB:g} MB. Read them there.")
        for _ in _call_lines(calls, spend, notes):
            pass
        yield '{"calls":null'
    else:
        yield '{"calls":['
        for number, line in enumerate(_call_lines(calls, spend, notes)):
            yield f",\n{line}" if number else line
        yield "]"
    yield ',"runs":['
    files = _SavedFiles(study)
    for number, run in enumerate(listed_runs(study)):
        yield (",\n" if number else "") + dumps({**run.to_json(), "label": run.label, "files": files.of(run)})
    columns = ("calls", "cost_usd", *TOKENS)
    rest = {
        "plan": study.plan,
        "facts": study.facts,
        "spend": [
            {"by": by, "cell": dict(cell), **dict(zip(columns, sums, strict=True))}
            for (by, cell), sums in spend.items()
        ],
        "verdicts": wording.verdicts(study),
        "fake_warning": wording.fake_warning(study),
        "answered_by": wording.answered_by(study),
        "headline": wording.headline(study),
        "overview": wording.overview(study),
        "notes": notes,
    }
    yield "],\n" + dumps(rest | extra)[1:]


def check_size(study: Study) -> None:
    if _size(study.folder / "runs.jsonl") > MAX_RUNS_FILE:
        raise ForklabError(
            f"{study.folder} is too large for one page: runs.jsonl is over {MAX_RUNS_FILE / MB:g} MB."
            " Use `forklab report` with --markdown or --csv."
        )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _call_lines(path: Path, spend: Spend, notes: list[str]) -> Iterator[str]:
    """The lines that transcripts need. On the way, adds every paid line to `spend`."""
    if not path.exists():
        return
    decode = json.JSONDecoder(parse_constant=int).decode  # int("NaN") fails, as a browser would on that line.
    unreadable = 0
    with path.open("rb") as lines:
        for raw in filter(None, map(bytes.strip, lines)):
            try:
                text = raw.decode()
                line = decode(text)
                kind = line["kind"]
                if kind in ("call", "warm"):
                    usage = line["reply"]["usage"]
                    by = "warming" if kind == "warm" else "judge" if line["scorer"] else "trial"
                    sums = spend[by, tuple(line["cell"].items()) if by == "trial" else ()]
                    sums[0] += 1
                    sums[1] += line["cost_usd"]
                    for column, key in enumerate(TOKENS.values(), 2):
                        sums[column] += usage.get(key) or 0
            except (ValueError, KeyError, TypeError):
                unreadable += 1
                continue
            if kind in SHOWN_KINDS:
                yield text
    if unreadable:
        notes.append(f"Lines of calls.jsonl that were cut off or cannot be read, and are left out: {unreadable:,}.")


class _SavedFiles:
    """Adds to each saved file its `text`, or the `problem` that keeps it out, and what a person decided."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._room = MAX_SAVED_FILES
        self._decisions = {
            file["path"]: {key: file[key] for key in ("state", "who", "at", "note", "edited")}
            for file in approvals(study)
        }

    def of(self, run: Run) -> Json:
        return {
            name: {**file, **self._content(file["path"]), "decision": self._decisions.get(file["path"])}
            for name, file in run.files.items()
        }

    def _content(self, relative: str) -> Json:
        folder = self._study.folder.resolve()
        path = (folder / relative).resolve()
        if not (path.is_relative_to(folder) and path.is_file()):
            return {"text": None, "problem": "it is no longer in the study's folder"}
        if _size(path) > self._room:
            return {"text": None, "problem": f"the study's files are over {MAX_SAVED_FILES / MB:g} MB"}
        self._room -= _size(path)
        return {"text": path.read_text(encoding="utf-8", errors="replace")}
