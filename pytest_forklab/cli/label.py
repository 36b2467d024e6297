"""Check a judge: give the right answer for a random sample of runs, without seeing the cell or the judge's answer.

Each label goes into the study's labels.jsonl at once, with who gave it. Stop when you like, and the same command goes
on from there. A hypothesis uses the labels through runs.rate(MEASURE, checked=True). They make nothing post-hoc.

  forklab label records/triage/main polite                         label 50 runs in the terminal
  forklab label records/triage/main polite --export sample.csv     write the sample, for someone else to fill in
  forklab label records/triage/main polite --from sample.csv --by Kim

You see what the judge was given. For a run without a judge's call (a scorer's, or one with role="judge") you see its
first conversation, less the system prompt and the model's name.
"""

from __future__ import annotations

import argparse
import csv
import hashlib
import json
from collections import Counter, defaultdict
from pathlib import Path

from ..errors import ForklabError, printable, unknown
from ..records.labels import SAMPLE, read_labels, record_labels, sample_order
from ..records.run import FINISHED, Run
from ..records.study import Study
from ..report.transcript import blind_transcript
from .approve import who
from .plan import count
from .studies import HELP, study_named

_LABELS: dict[str, bool | None] = {
    **dict.fromkeys(["y", "yes", "true", "1"], True),
    **dict.fromkeys(["n", "no", "false", "0"], False),
    **dict.fromkeys(["u", "unsure"]),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help=HELP)
    parser.add_argument("measure", metavar="MEASURE", help="the judge's answer: a measure that is True or False")
    parser.add_argument(
        "--count", type=count, default=SAMPLE, metavar="N", help="the size of the sample (default: %(default)s)"
    )
    parser.add_argument("--show", action="append", metavar="MEASURE", help="show this measure in place of the calls")
    parser.add_argument("--by", metavar="NAME", help="who gives the labels (default: your login name)")
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--export", type=Path, metavar="FILE", help="write the sample's unlabelled runs as CSV")
    files.add_argument("--from", dest="file", type=Path, metavar="FILE", help="a table with the columns run and label")


def run(args: argparse.Namespace) -> int:
    study = study_named(args.study)
    judged = _judged(study, args.measure, args.show or [])
    done = read_labels(study.folder).get(args.measure, {})
    due = [run for run in sample_order(judged)[: args.count] if run.id not in done]
    if args.export:
        _export(due, args)
        return 0
    if args.file:
        record_labels(study.folder, args.measure, _read(args.file, judged, args), args.file.name)
    elif not _ask(study, due, args):
        print("\nStopped. Your labels are saved, and the same command goes on from here.")
        return 0
    _report(study, judged, args.measure)
    return 0


def _judged(study: Study, measure: str, shown: list[str]) -> list[Run]:
    runs = [run for run in study.runs if run.outcome in FINISHED]
    known = sorted({name for run in runs for name in run.measures})
    for name in (measure, *shown):
        if name not in known:
            raise unknown("measure", name, known)
    if measure in shown:
        raise ForklabError(f"--show {measure} would give away the judge's answer.")
    judged = [run for run in runs if run.measures.get(measure) is not None]
    for one in judged:
        if not isinstance(value := one.measures[measure], bool):
            raise ForklabError(f"Labels check a yes or no, and the run {one.label} has {measure} = {value!r:.80}.")
    return judged


def _code(run: Run) -> str:
    """A name for a run that does not give away its cell, and that no spreadsheet takes for a number."""
    return "run-" + hashlib.sha256(run.id.encode()).hexdigest()[:12]


def _text(run: Run, shown: list[str] | None) -> str:
    if shown:
        values = {name: run.measures.get(name) for name in shown}
        texts = {name: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for name, v in values.items()}
        return printable("\n".join(f"{name}: {text}" for name, text in texts.items()))
    if text := blind_transcript([*run.calls, *run.judge_calls]):
        return text
    raise ForklabError("These runs made no call to show. Name a measure to show with --show.")


def _ask(study: Study, due: list[Run], args: argparse.Namespace) -> bool:
    """Whether the sample was finished."""
    by = who(args)
    try:
        for number, one in enumerate(due):
            print(f"\n{'=' * 20} {_code(one)}, {len(due) - number} left\n{_text(one, args.show)}\n")
            reply = ""
            while reply not in (*_LABELS, "q", "quit"):
                reply = input(printable(f"{args.measure}? [y]es, [n]o, [u]nsure, [q]uit: ")).strip().lower()
            if reply not in _LABELS:
                return False
            record_labels(study.folder, args.measure, [(one, _LABELS[reply], by)], "terminal")
    except (EOFError, KeyboardInterrupt):
        return False
    return True


def _export(due: list[Run], args: argparse.Namespace) -> None:
    rows = [[_code(one), "", f" {_text(one, args.show)}"] for one in due]  # The space keeps a formula from running.
    if args.export.exists():
        raise ForklabError(f"{args.export} exists, and may hold labels. Read it with --from, or name another file.")
    with args.export.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([["run", "label", "text"], *rows])
    print(printable(f"Wrote {len(rows)} runs to {args.export}. Fill in yes, no or unsure, then read it with --from."))


def _read(path: Path, judged: list[Run], args: argparse.Namespace) -> list[tuple[Run, bool | None, str]]:
    """Every label of the file, or an error before any is recorded."""
    from ..toolkit.tables import read_table

    named = defaultdict(list)
    for one in judged:
        named[_code(one)].append(one)
        named[one.label].append(one)
    table = read_table(path)
    found: dict[str, tuple[Run, bool | None, str]] = {}
    for row in table:
        fields = {key.strip().lower(): str(value).strip() for key, value in row.items() if value is not None}
        if not {"run", "label"} <= {key.strip().lower() for key in row}:
            raise ForklabError(f"{path} needs the columns run and label, and has {', '.join(row)}.")
        name, word, place = fields.get("run", ""), fields.get("label", ""), f"Row {table.number_of(row)} of {path}"
        if not word:
            continue
        if len(runs := named.get(name, [])) != 1:
            how_many = "several runs" if runs else f"no run of this study that has {args.measure}"
            raise ForklabError(f"{place} labels {name!r}, which names {how_many}. Nothing was recorded.")
        if word.lower() not in _LABELS:
            raise ForklabError(f"{place} has the label {word!r:.80}. Write yes, no or unsure. Nothing was recorded.")
        label = runs[0], _LABELS[word.lower()], fields.get("by") or who(args)
        if found.setdefault(runs[0].id, label)[1] != label[1]:
            raise ForklabError(f"{place} gives {name!r} a second, different label. Nothing was recorded.")
    if not found:
        raise ForklabError(f"{path} holds no label. Fill in its column label with yes, no or unsure.")
    return list(found.values())


def _report(study: Study, judged: list[Run], measure: str) -> None:
    labels = read_labels(study.folder).get(measure, {})
    counts = Counter((one.measures[measure], labels[one.id]["label"]) for one in judged if one.id in labels)
    sure = counts.total() - counts[True, None] - counts[False, None]
    print(printable(f"\n{counts.total()} of {len(judged)} runs have a label for {measure}."))
    print(f"The judge agrees with {counts[True, True] + counts[False, False]} of the {sure} that say yes or no.")
    print(f"{'':14}{'label yes':>11}{'label no':>11}{'unsure':>11}")
    for answer, name in ((True, "judge says yes"), (False, "judge says no")):
        print(f"{name:14}" + "".join(f"{counts[answer, label]:11}" for label in (True, False, None)))
    replay = f"pytest -m replay --forklab-rescore --forklab-study={study.folder.resolve().name}"
    again = "pytest -m fake" if study.plan["mode"] == "fake" else replay
    print(f"To bring the verdicts up to date, at no cost: {again}")
