"""Time one job on pytest-forklab and its peers against the loopback stand-in, and print a Markdown table.

The peers need a virtual environment of their own:

    python -m venv /tmp/forklab-peers && /tmp/forklab-peers/bin/python -m pip install -U pip
    /tmp/forklab-peers/bin/python -m pip install --group benchmark
    python -m tests.benchmarks --peers /tmp/forklab-peers/bin/python

Nothing is spent. The exit code is 2 if a command failed or the tools' calls differed.
"""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from .bench import CONCURRENCIES, Bench
from .processes import BenchmarkError
from .rows import INSPECT, PYDANTIC, ROWS, TOOLS, US, WITH_PEERS, Line


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS, help="default: all")
    parser.add_argument("--peers", metavar="PYTHON", help=f"the Python that has {PYDANTIC} and {INSPECT}")
    parser.add_argument("--earlier", metavar="PYTHON", help="a Python with an earlier forklab, to time beside this one")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="timings for each median (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the timed runs")
    parser.add_argument(
        "--concurrency",
        type=int,
        metavar="N",
        help=f"the peers' runs at once with no latency (default: the fastest of {CONCURRENCIES} on a short trial)",
    )
    options = parser.parse_args()
    if options.repeats < 1 or options.scale <= 0:
        parser.error("--repeats and --scale must be above 0")
    if US not in options.tools:
        options.rows = [row for row in options.rows if row in WITH_PEERS]
    needs_peers = {PYDANTIC, INSPECT} & {*options.tools} and {"throughput", "latency", "replay"} & {*options.rows}
    if needs_peers and not shutil.which(options.peers or ""):
        parser.error("name the peers' Python with --peers (see --help), or leave them out: --tools forklab by-hand")
    return options


def markdown(line: Line) -> str:
    seconds = f"{line.timing.seconds:.2f}" if line.timing else ""
    # A process can end before its memory is first sampled.
    memory = f"{line.timing.megabytes:.0f}" if line.timing and line.timing.megabytes else ""
    return f"| {' | '.join([line.job, line.tool, seconds, memory, line.result])} |"


def main() -> int:
    options = parse()
    peers = str(Path(shutil.which(options.peers or "") or "").absolute())
    machine = f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores"
    print(f"Whole process, median of {options.repeats}. {machine}.\n")
    print("| job | tool | seconds | peak MB | result |\n|---|---|--:|--:|---|", flush=True)
    code = 0
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(
            Path(folder), peers, options.earlier, options.tools, options.repeats, options.scale, options.concurrency
        )
        for row in options.rows:
            try:
                for line in ROWS[row](bench):
                    print(markdown(line), flush=True)
            except BenchmarkError as error:
                print(f"The row {row} has no result. {error}", file=sys.stderr)
                code = 2
    return code


if __name__ == "__main__":
    sys.exit(main())
