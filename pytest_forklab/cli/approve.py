"""Show the files that wait for a person, and record yes or not yet.

A trial asks for this with recorder.save(name, text, approval=True). An answer goes into the study's approvals.jsonl
with who and when, and holds for that exact text: edit the file and it waits again. A later answer replaces an earlier.

  forklab approve                    list what waits in the records; at a terminal, show each file and ask
  forklab approve FILE --yes         approve one file; FILE may be left out when only one waits, fakes aside
  forklab approve FILE --not-yet --note "Step 3 is out of date."
  forklab approve STUDY --check      for CI: exit with 1 unless every file has a yes
"""

from __future__ import annotations

import argparse
import getpass
import os
import sys
from pathlib import Path

from ..errors import ForklabError, printable
from ..records.approvals import approvals, record_answer
from ..records.call import Json
from ..records.study import Study, find_studies
from .studies import records_folder

Found = list[tuple[Study, Json]]
WORDS = {"pending": "waiting", "yes": "yes", "not_yet": "not yet"}
REPLIES = {"y": "yes", "yes": "yes", "n": "not_yet", "no": "not_yet", "not yet": "not_yet"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=Path, help="a file, a study or a folder")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--yes", dest="answer", action="store_const", const="yes", help="approve the file")
    action.add_argument("--not-yet", dest="answer", action="store_const", const="not_yet", help="hold it back")
    action.add_argument("--list", action="store_true", help="only list, even at a terminal")
    action.add_argument("--check", action="store_true", help="list, and exit with 1 unless every file has a yes")
    parser.add_argument("--by", metavar="NAME", help="who answers (default: your login name)")
    parser.add_argument("--note", default="", help="a remark to keep with the answer")


def run(args: argparse.Namespace) -> int:
    args.path = args.path or records_folder()
    found = _find(args.path)
    if args.answer:
        study, file = _only(found, args.path)
        _list([(study, _record(study, file, args.answer, who(args), args.note))])
        return 0
    _list(found)
    waiting = _waiting(found)
    _say(f"{len(waiting)} of {len(found)} without a yes." if found else f"Nothing waits below {args.path}.")
    if args.check:
        return int(bool(waiting) or not found)
    if waiting and sys.stdin.isatty() and not args.list:
        _ask(waiting, args)
    elif waiting:
        _say("Read a file, then answer with: forklab approve FILE --yes (or --not-yet)")
    return 0


def _find(path: Path) -> Found:
    if not path.exists():
        raise ForklabError(f"There is no {path}. Run this beside your records folder, or name a study or a file.")
    place = path.resolve()
    above = next((folder for folder in place.parents if (folder / "plan.json").is_file()), None)
    studies = [Study(above)] if above and place.is_relative_to(above / "files") else []
    if not studies and place.is_dir():
        studies = find_studies(place)
    found = [(study, file) for study in studies for file in approvals(study)]
    found = [(study, file) for study, file in found if (study.folder / file["path"]).is_relative_to(place)]
    if not found and place.is_file():
        raise ForklabError(f"{path} was not saved for approval. `forklab approve` lists the files that were.")
    return found


def _waiting(found: Found) -> Found:
    return [(study, file) for study, file in found if file["state"] != "yes"]


def _only(found: Found, path: Path) -> tuple[Study, Json]:
    found = [(study, file) for study, file in found if study.plan["mode"] != "fake"] or found
    chosen = found if len(found) == 1 else _waiting(found)
    if len(chosen) != 1:
        _list(chosen)
        raise ForklabError(f"{len(chosen)} files wait below {path}, and an answer is for one. Name the file.")
    return chosen[0]


def _list(found: Found) -> None:
    last = None
    for study, file in found:
        if study is not last:
            _say(_heading(study))
        last = study
        _say(f"  {WORDS[file['state']]:8} {os.path.relpath(study.folder / file['path'])}")
        if file["edited"]:
            _say(f"           {'edited since the run saved it' if file['sha256'] else 'the file is gone'}")
        if file["who"]:
            _say(f"           by {file['who']} at {file['at']}" + (f": {file['note']}" if file["note"] else ""))


def _heading(study: Study) -> str:
    fake = " (FAKE: no model wrote this, and the next fake run replaces it)" if study.plan["mode"] == "fake" else ""
    return f"{study.plan['experiment']}, study {study.plan['study']}{fake}"


def _ask(waiting: Found, args: argparse.Namespace) -> None:
    by = who(args)
    try:
        # Real studies go first, so that nobody pages through a fake's files to reach them.
        for study, file in sorted(waiting, key=lambda pair: pair[0].plan["mode"] == "fake"):
            if file["sha256"] is None:
                continue
            path = study.folder / file["path"]
            _say("\n" + path.read_text(encoding="utf-8", errors="replace") + "\n")
            _list([(study, file)])
            if beside := sorted(other.name for other in path.parent.iterdir() if other != path):
                _say(f"           beside it: {', '.join(beside)}")
            reply = ""
            while reply not in (*REPLIES, "s", "skip", "q", "quit"):
                reply = input(printable(f"Approve as {by}? [y]es, [n]ot yet, [s]kip, [q]uit: ")).strip().lower()
            if reply.startswith("q"):
                return
            if reply in REPLIES:
                note = args.note or input("Note, or Enter for none: ").strip()
                _list([(study, _record(study, file, REPLIES[reply], by, note))])
    except (EOFError, KeyboardInterrupt):
        _say("\nStopped. Nothing was recorded for this file.")


def _record(study: Study, file: Json, state: str, who: str, note: str) -> Json:
    answered = record_answer(study, file, state, who=who, note=note)
    if (study.folder / "report.html").exists():  # It shows the state of each approval.
        from ..report import write_page

        write_page(study)
    return answered


def who(args: argparse.Namespace) -> str:
    if args.by is not None and not args.by.strip():
        raise ForklabError("--by is empty. Give the name of the person who answers.")
    try:
        return str(args.by or getpass.getuser()).strip()
    except (KeyError, OSError):
        raise ForklabError("This account has no login name. Say who answers with --by NAME.") from None


def _say(text: str) -> None:
    print(printable(text))
