"""A person's yes or not yet to a saved file. An answer holds for one exact text, so an edit calls for a new one."""

from __future__ import annotations

from ..errors import ForklabError
from .call import Json
from .files import append_lines, file_digest, now, read_lines
from .study import Study

ANSWERS = ("yes", "not_yet")
LOG = "approvals.jsonl"


def approvals(study: Study) -> list[Json]:
    """The current state of each file that a run saved with `approval=True`.

    Each is `{cell, repeat, name, path, sha256, edited, state, who, at, note}`. `sha256` is the digest of the file as it
    is now, or None if it is gone, and `edited` says that this is not what the run saved. `state` is `pending` or the
    latest answer to that digest.
    """
    answers = {(line["path"], line["sha256"]): line for line in _answers(study)}
    found = []
    for run in study.runs:
        for name, saved in run.files.items():
            if not saved["approval"]:
                continue
            path = study.folder / saved["path"]
            if not path.resolve().is_relative_to(study.folder.resolve()):
                raise ForklabError(f"{study.folder / 'runs.jsonl'} names a file outside its study: {saved['path']}.")
            digest = file_digest(path) if path.is_file() else None
            answer = answers.get((saved["path"], digest), {"state": "pending"})
            found.append(
                {"cell": run.cell, "repeat": run.repeat, "name": name, "path": saved["path"], "sha256": digest}
                | {"edited": digest != saved["sha256"]}
                | {key: answer.get(key) for key in ("state", "who", "at", "note")}
            )
    return found


def record_answer(study: Study, file: Json, state: str, *, who: str, note: str = "") -> Json:
    """Add an answer to a file from `approvals`, unless its text has changed since. Returns its new state."""
    path = study.folder / file["path"]
    if not path.is_file():
        raise ForklabError(f"{path} is gone. Restore it, or run the study again to write it from the records.")
    if file_digest(path) != file["sha256"]:
        raise ForklabError(f"{path} has changed since it was shown, so nothing was recorded. Read it again.")
    answer = {"state": state, "who": who, "at": now(), "note": note}
    append_lines(
        study.folder / LOG, [{key: file[key] for key in ("cell", "repeat", "name", "path", "sha256")} | answer]
    )
    return file | answer


def _answers(study: Study) -> list[Json]:
    log = study.folder / LOG
    lines = read_lines(log)
    for number, line in enumerate(lines, 1):
        whole = isinstance(line, dict) and all(
            isinstance(line.get(key), str) for key in ("path", "sha256", "who", "at")
        )
        if not whole or line.get("state") not in ANSWERS:
            raise ForklabError(f"Entry {number} of {log} is no answer. Restore the file, or delete that line.")
    return lines
