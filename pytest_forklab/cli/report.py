"""Write a study as one offline page, or print its verdicts as Markdown or its runs as CSV.

forklab report records/anchoring/claude-sonnet-5-5
forklab report records/anchoring/before records/anchoring/after
forklab report records/anchoring/claude-sonnet-5-5 --markdown >> "$GITHUB_STEP_SUMMARY"
"""

import argparse
import sys
from pathlib import Path

from ..errors import ForklabError, printable
from ..records.files import write_atomic
from ..records.study import Study, reading
from ..report import wording, write_page
from ..report.markdown import as_markdown
from ..report.runs import check_quotes
from ..report.spreadsheet import as_csv
from ..report.views import view_of
from .studies import HELP, study_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", help=HELP)
    parser.add_argument("other", nargs="?", metavar="OTHER", help="a second study, to set beside it")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--markdown", action="store_true", help="print the verdicts as Markdown")
    form.add_argument("--csv", action="store_true", help="print the runs as CSV")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write to this file instead")


def run(args: argparse.Namespace) -> int:
    studies = [study_named(name) for name in (args.study, args.other) if name]
    if args.other and studies[0].folder.samefile(studies[1].folder):
        raise ForklabError(f"{args.study} is named twice. Name two different studies, or one.")
    if args.output:
        _check_output(args.output, studies)
    with reading(*studies):
        if args.markdown or args.csv:
            _export(studies, args)
        else:
            _page(studies, args.output)
    return 0


def _check_output(path: Path, studies: list[Study]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise ForklabError(f"Cannot write {path}: --output takes the name of a file in a folder that exists.")
    if path.suffix in (".json", ".jsonl") and any(path.parent.samefile(study.folder) for study in studies):
        raise ForklabError(f"{path} is named like one of the study's records. Choose another name.")


def _export(studies: list[Study], args: argparse.Namespace) -> None:
    for study in studies:
        check_quotes(study)
    text = as_csv(studies) if args.csv else as_markdown(studies)
    if args.output:
        write_atomic(args.output, text)
    else:
        sys.stdout.buffer.write(text.encode())  # UTF-8, whatever the terminal's encoding.


def _page(studies: list[Study], path: Path | None) -> None:
    if len(studies) > 1 and not path:
        path = studies[0].folder / f"report-beside-{'-'.join(studies[1].folder.resolve().parts[-2:])}.html"
    written = write_page(*studies, path=path)
    for study in studies:
        if warning := wording.fake_warning(study.plan):
            print(printable(f"{study.folder}: {warning}"), file=sys.stderr)
        if not view_of(study):
            why = f"its view {study.plan['view']} was not found" if study.plan["view"] else "it has no view of its own"
            print(printable(f"{study.folder}: {why}, so this is the generic page."), file=sys.stderr)
    print(printable(str(written)))
