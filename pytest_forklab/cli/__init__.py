"""The `forklab` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import ForklabError, printable

COMMANDS = {
    "init": "write a first experiment, or copy one of the three studies",
    "plan": "runs, cost and power of an experiment, before any money is spent",
    "readings": "every reading of a file's Forks against the line",
    "report": "a study as one offline page, as Markdown or as CSV",
    "show": "a study's runs, or one transcript, in the terminal",
    "compare": "every measure's difference between two studies, and the cases that changed",
    "label": "check a judge: give the right answer for a blind sample of runs",
    "verify": "recompute a study's facts from its records",
    "approve": "show what waits for a person, and record yes or not yet",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    parser = argparse.ArgumentParser(prog="forklab", description="Experiments on AI agents. Run them with pytest.")
    if argv[:1] == ["--version"]:
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=version("pytest-forklab"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if argv[:1] == [name]:  # The others stay unimported, which keeps every command quick to start.
            module = import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    args, rest = parser.parse_known_args(argv)
    if "pytest_args" in args:
        args.pytest_args = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(args.run(args))
    except BrokenPipeError:  # As in `forklab show STUDY | head`. Python would complain again as it flushes.
        sys.stdout = io.StringIO()
        return 0
    except (ForklabError, OSError) as error:
        print(f"forklab {argv[0]}: {printable(str(error))}", file=sys.stderr)
        return 2
