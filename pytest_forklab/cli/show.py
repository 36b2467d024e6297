"""List a study's runs, or print one run with its whole transcript.

forklab show records/triage/main            every run, with its outcome and measures
forklab show records/triage/main t07        the runs that have this level
forklab show records/triage/main t07-2      one run, named as in the list
"""

import argparse
import json
from collections import Counter
from typing import Any

from ..errors import printable, unknown, usd
from ..records.run import Run
from ..records.study import reading
from ..report.columns import figure, in_columns
from ..report.transcript import transcript
from .studies import HELP, study_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help=HELP)
    parser.add_argument("name", nargs="?", metavar="RUN", help="a run as the list names it, or a level")


def run(args: argparse.Namespace) -> int:
    study = study_named(args.study)
    runs = study.runs if args.name is None else _named(study.runs, args.name)
    if study.plan["mode"] == "fake":
        print("A fake gave these replies. They say nothing about any model.")
    if args.name is not None and all(one.label == args.name for one in runs):
        with reading(study):
            print("\n\n".join(map(_in_full, runs)))
    else:
        outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in Counter(r.outcome for r in runs).items())
        print(*_table(runs), f"{len(runs):,} runs: {outcomes or 'none yet'}", sep="\n")
    return 0


def _named(runs: list[Run], name: str) -> list[Run]:
    found = [run for run in runs if run.label == name] or [
        run for run in runs if name in map(str, run.cell.values()) or run.label.startswith(f"{name}-")
    ]
    if not found:
        raise unknown("run", name, (run.label for run in runs))
    return found


def _table(runs: list[Run]) -> list[str]:
    measures = list(dict.fromkeys(name for run in runs for name in run.measures))
    rows = [[run.outcome, *(_brief(run.measures.get(name)) for name in measures)] for run in runs]
    labels = ["run", *(printable(" ".join(run.label.splitlines())) for run in runs)]
    width = max(map(len, labels))
    lines = in_columns([["outcome", *measures], *rows], widest=30)
    return [f"{label:{width}}  {line}" for label, line in zip(labels, lines, strict=True)]


def _brief(value: Any) -> str:
    return "-" if value is None else figure(value, 4) if isinstance(value, float) else str(value)


def _in_full(run: Run) -> str:
    lines = [f"{run.label}: {run.outcome}, {usd(run.cost_usd + run.judge_cost_usd)}"]
    lines += [f"  {line}" for line in run.detail.splitlines()]
    lines += [f"  {name} = {json.dumps(value, ensure_ascii=False)}" for name, value in run.measures.items()]
    lines += [f"  saved {file['path']}" for file in run.files.values()]
    return printable("\n".join(lines)) + "\n\n" + (transcript([*run.calls, *run.judge_calls]) or "It made no call.")
