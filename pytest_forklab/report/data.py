"""The JSON that a page embeds, as pieces of text. docs/report.md describes it."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from ..errors import ForklabError
from ..records.approvals import approvals
from ..records.call import Json
from ..records.files import dumps
from ..records.run import Run
from ..records.study import Study
from . import wording
from .calls import CallLines
from .estimates import capital
from .format_1 import cause_of
from .outline import outline_of
from .runs import listed_runs
from .verdicts import sentence

MB = 1_000_000
MAX_TRANSCRIPTS = 100 * MB
MAX_RUNS_FILE = 100 * MB
MAX_SAVED_FILES = 20 * MB
LARGE_BLOB = 200_000
LINES_A_PIECE = 1000


class StudyData:
    """One study, read for a page. Its `outline` has the wording. `write_page` describes `large_blobs`."""

    def __init__(self, study: Study, large_blobs: bool) -> None:
        if _size(study.folder / "runs.jsonl") > MAX_RUNS_FILE:
            raise ForklabError(
                f"{study.folder} is too large for one page: runs.jsonl is over {MAX_RUNS_FILE / MB:g} MB."
                " Use `forklab report` with --markdown or --csv."
            )
        self.study, self._large_blobs = study, large_blobs
        self._has_transcripts = _size(study.folder / "calls.jsonl") <= MAX_TRANSCRIPTS
        self._calls = CallLines(study.folder / "calls.jsonl", keep=self._has_transcripts)
        self.outline = outline_of(study, self._calls)

    def pieces(self, extra: Json, notes: list[str]) -> Iterator[str]:
        """The study's JSON, with the keys of `extra` and with `notes` after its own."""
        if self._has_transcripts:
            # Only here does a line start with a bracket. The page finds the calls by that, to parse them when needed.
            texts = self._calls.texts()
            yield '{"calls":\n['
            for start in range(0, len(texts), LINES_A_PIECE):
                yield ",\n" * bool(start) + ",\n".join(texts[start : start + LINES_A_PIECE])
            yield "\n],"
        else:
            yield '{"calls":null,'
        files, outline, hypotheses = _Files(self.study), self.outline, self.study.facts["hypotheses"]
        runs = [_run(run, files) for run in listed_runs(self.study)]
        rest = {
            "runs": runs,
            "reasons": _reasons(runs),
            "blobs": files.blobs(self._large_blobs) if self._has_transcripts else {},
            "plan": self.study.plan,
            "facts": self.study.facts,
            "spend": self._calls.spend,
            "verdicts": [
                hypotheses[one.name] | asdict(one) | {"word": one.word.capitalize()} for one in outline.verdicts
            ],
            "changes": [asdict(table) for table in outline.changes],
            "tables": [asdict(table) for table in outline.tables],
            "fake_warning": outline.fake_warning,
            "answered_by": wording.answered_by(outline.facts),
            "tool_errors": (errors := wording.tool_errors(outline.facts)) and sentence(capital(errors)),
            "headline": outline.headline,
            "overview": outline.overview,
            "notes": [*outline.notes, *notes, *self._left_out()],
        }
        yield dumps(rest | extra)[1:]

    def _left_out(self) -> Iterator[str]:
        if not self._has_transcripts:
            yield f"Transcripts are left out: calls.jsonl is over {MAX_TRANSCRIPTS / MB:g} MB. Read them there."
        if count := self._calls.unreadable:
            yield f"Lines of calls.jsonl that were cut off or cannot be read, and are left out: {count:,}."


def _run(run: Run, files: "_Files") -> Json:
    cause = cause_of(run)
    added = {"label": run.label, "status": wording.status(run, cause), "files": files.saved_by(run)}
    return run.to_json() | added | ({"cause": cause} if cause else {})


def _reasons(runs: list[Json]) -> list[Json]:
    """Why runs have no result, the commonest first. Reasons that differ only in numbers and ids count as one."""
    alike: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for run in runs:
        if run["detail"] and run["outcome"] != "ok":
            alike[run["status"], wording.without_numbers(run["detail"])].append(run["detail"])
    return [
        {"status": status, "count": len(details), "reason": details[0] + " (and the like)" * (len(set(details)) > 1)}
        for (status, _), details in sorted(alike.items(), key=lambda item: -len(item[1]))
    ]


def _as_text(content: bytes) -> str:
    return content.decode(errors="replace").replace("\r\n", "\n")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


class _Files:
    """The content of a study's files, until they fill the room that a page has for them."""

    def __init__(self, study: Study) -> None:
        self._folder = study.folder.resolve()
        self._room = MAX_SAVED_FILES
        self._decisions = {
            file["path"]: {key: file[key] for key in ("state", "who", "at", "note", "edited", "sha256")}
            for file in approvals(study)
        }

    def saved_by(self, run: Run) -> Json:
        """Each saved file with its `text`, or the `problem` that keeps it out, and what a person decided."""
        found = {}
        for name, file in run.files.items():
            content, problem = self._read(self._folder / file["path"])
            shown = {"text": None, "problem": problem} if problem else {"text": _as_text(content)}
            found[name] = {**file, **shown, "decision": self._decisions.get(file["path"])}
        return found

    def blobs(self, large: bool) -> Json:
        """By digest, the attachments and recorded steps' files, each as `text`, `base64` or `problem`."""
        found = {}
        for path in sorted((self._folder / "blobs").glob("[!.]*"), key=_size):
            where = f"it is large. `forklab report` makes a page that holds it, and it is stored as blobs/{path.name}"
            content, problem = self._read(path) if large or _size(path) <= LARGE_BLOB else (b"", where)
            try:
                found[path.name] = {"problem": problem} if problem else {"text": content.decode()}
            except UnicodeDecodeError:
                found[path.name] = {"base64": b64encode(content).decode()}
        return found

    def _read(self, path: Path) -> tuple[bytes, str | None]:
        path = path.resolve()
        if not (path.is_relative_to(self._folder) and path.is_file()):
            return b"", "it is no longer in the study's folder"
        if _size(path) > self._room:
            return b"", f"the study's files are over {MAX_SAVED_FILES / MB:g} MB"
        self._room -= _size(path)
        return path.read_bytes(), None
