"""Time each feature at its usual size and at ten times that, and print a Markdown table.

Each figure is of one whole command and its child processes. Live runs go to the loopback stand-in, whose own work is
in the wall time but not in the CPU time. The page's rows give the time of Chromium's main thread and its script's heap.
Nothing is spent. The exit code is 2 if a command failed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from ..processes import BenchmarkError, stand_in
from .project import Figure, Project
from .rows import GROUPS


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.features", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="NAME", help=f"any of {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder and keep it, to profile")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"There are no rows named {', '.join(sorted(unknown))}.")
    return options


def cells(figure: Figure) -> str:
    return f"{figure.size} | {figure.cpu:.2f} | {figure.seconds:.2f} | {figure.megabytes:.0f}"


def main() -> int:
    options, code = parse(), 0
    print(f"| feature{' | size | CPU s | wall s | peak MB' * 2} |\n|---{'|---|--:|--:|--:' * 2}|", flush=True)
    with tempfile.TemporaryDirectory() as scratch, stand_in(f"--answer={__package__}.replies:answer") as server:
        for name in options.groups or GROUPS:
            projects = [Project(Path(options.keep or scratch, f"{name}-{scale}"), server, scale) for scale in (1, 10)]
            try:
                for usual, tenfold in zip(*map(GROUPS[name], projects), strict=True):
                    print(f"| {usual.feature} | {cells(usual)} | {cells(tenfold)} |", flush=True)
            except BenchmarkError as error:
                print(f"The rows {name} are incomplete. {error}", file=sys.stderr)
                code = 2
    return code


if __name__ == "__main__":
    sys.exit(main())
