"""Every measure's difference between two studies, and the cases that changed. It needs no hypothesis.

  forklab compare records/triage/main records/triage/candidate
  forklab compare main candidate --measure right --all

The result is exploratory. For a verdict, write a hypothesis on runs.baseline.
"""

import argparse
import gc
import math
import sys

from ..design import Design, run_id
from ..errors import ForklabError, printable, unknown
from ..records.run import BUILT_IN, Run
from ..records.study import Study
from ..report.changes import change_lines
from ..report.columns import figure, in_columns
from ..stats.differences import Difference, differences
from .studies import HELP, study_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", help=HELP)
    parser.add_argument("after", metavar="B", help="the study to set against it")
    parser.add_argument("--measure", action="append", metavar="NAME", help="list the cases of this measure only")
    parser.add_argument("--all", action="store_true", help="list every case that changed, not just 10 each way")


def run(args: argparse.Namespace) -> int:
    before, after = study_named(args.before), study_named(args.after)
    if before.folder.samefile(after.folder):
        raise ForklabError(f"{before.folder} is named twice. Name two different studies.")
    gc.disable()  # It would walk all runs again and again as the figures pile up, and find nothing to free.
    try:
        print(printable("\n".join(_lines(before, after, args))))
    finally:
        gc.enable()
    return 0


def _lines(before: Study, after: Study, args: argparse.Namespace) -> list[str]:
    found, others = differences(_until_stopped(before), _until_stopped(after))
    if not found:
        raise ForklabError("The two studies share no measure that is a number, or yes or no.")
    names = [one.measure for one in found]
    for name in set(args.measure or ()) - set(names):
        raise unknown("measure in both studies named", name, names)
    lines = [_title("A", before), _title("B", after), ""]
    lines += in_columns([["measure", "A", "B", "B - A", "90% interval", ""], *map(_row, found)])
    if others:
        lines.append(f"Not compared, as they are not numbers in both: {', '.join(others)}.")
    for one in found:
        if one.measure in (args.measure or set(names) - set(BUILT_IN)):
            lines += ["", *change_lines(one.changes(), most=sys.maxsize if args.all else 10)]
    return [*lines, "", "Exploratory: nothing here was registered, and among many measures some differ by chance."]


def _until_stopped(study: Study) -> tuple[Design, list[Run]]:
    """The design and its runs, less the looks that the study did not need: their runs are not missing."""
    described, design = study.facts["design"], Design.from_record(study.facts["design"])
    spared = [run for run in study.runs if run.outcome == "not_needed" and design.looks > 1]
    first_spared = min((design.first_look[run.id] for run in spared), default=1)
    if first_spared == 1:
        return design, study.runs
    kept = {run for run, look in design.first_look.items() if look < first_spared}
    repeats = ((cell, sum(run_id(cell, repeat) in kept for repeat in range(count))) for cell, count in design.cells)
    cells = [{"cell": cell, "repeats": count} for cell, count in repeats if count]
    return Design.from_record(described | {"cells": cells, "looks": 1}), [run for run in study.runs if run.id in kept]


def _title(letter: str, study: Study) -> str:
    facts = study.facts
    fake = " A fake gave the replies, so they say nothing about any model." * (facts["mode"] == "fake")
    spared = f", and {count:,} were not needed" if (count := facts["outcomes"].get("not_needed")) else ""
    return f"{letter}: {study.folder}, {facts['finished']:,} of {facts['planned']:,} runs finished{spared}.{fake}"


def _row(one: Difference) -> list[str]:
    figures = [one.before, one.after, one.after - one.before]
    cells = ["-" if math.isnan(number) else figure(round(number, 12)) for number in figures]
    bounded = all(map(math.isfinite, one.interval))
    interval = " to ".join(map(figure, one.interval)) if bounded else "-"
    notes = ["approximate"] * (one.approximate and bounded) + [f"{one.lacking:,} runs lack it"] * bool(one.lacking)
    return [one.measure, *cells, interval, ", ".join(notes)]
