"""Print every reading of your own Forks against the line, with a plot and the deciding fork. No model is called.

The file is imported, and each top-level variable that holds the result of Forks(...).readings(...) is shown:

    from pytest_forklab import Forks

    def estimate(outliers, average):
        return ...  # the effect under these choices, as a number

    forks = Forks(outliers=["keep", "drop"], average=["mean", "median"])
    readings = forks.readings(estimate, threshold=3)

A reading clears the line when its unrounded effect is at or above the threshold. What the file itself prints goes
to standard error. The exit code is 0 whether or not the readings split, and 2 on an error.
"""

import argparse
import json
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any
from unicodedata import combining, east_asian_width

from ..errors import ForklabError, printable, unknown
from ..toolkit.forks import Readings

PLOT_WIDTH = 31


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE.py", help="the Python file that holds your readings")
    parser.add_argument("name", nargs="?", metavar="NAME", help="the variable to show, if the file has several")
    parser.add_argument(
        "--json",
        action="store_true",
        help="print one JSON object: threshold, forks, readings (choice, effect, clears), split, deciding, tied, flips",
    )


def run(args: argparse.Namespace) -> int:
    found = {name: value for name, value in _variables(args.file).items() if isinstance(value, Readings)}
    if not found:
        raise ForklabError(
            f"{args.file} has no readings. Add a line such as `readings = forks.readings(estimate, threshold=3)` at "
            "its top level, outside any function and any `if __name__` block."
        )
    if args.name:
        if args.name not in found:
            raise unknown("variable of readings named", args.name, found)
        found = {args.name: found[args.name]}
    if args.json and len(found) > 1:
        raise ForklabError(f"{args.file} has several readings: {', '.join(found)}. Name one after the file.")
    if args.json:
        print(json.dumps(next(iter(found.values())).to_json(), indent=2))
    else:
        print("\n\n".join(f"{name}\n" * (len(found) > 1) + _page(readings) for name, readings in found.items()))
    return 0


def _variables(file: Path) -> dict[str, Any]:
    """Import the file so that it finds its neighbours, as a script or as a module of a package."""
    if not file.is_file():
        raise ForklabError(f"There is no file {file}.")
    if file.suffix != ".py":
        raise ForklabError(f"{file} is not a .py file. Give the script that holds your Forks (see --help).")
    path = file.resolve()
    root = next((folder for folder in path.parents if not (folder / "__init__.py").is_file()), path.parent)
    name = ".".join([*path.parent.relative_to(root).parts, "__readings__"])
    loader = SourceFileLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        with _as_script(path, root):
            # Not through cached bytecode, which misses an edit of the same length within the same second.
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise ForklabError(_failure(error, file, path)) from None
    finally:
        del sys.modules[name]
    return vars(module)


@contextmanager
def _as_script(path: Path, root: Path) -> Iterator[None]:
    argv, search = sys.argv, sys.path[:]
    sys.argv, sys.path[:] = [str(path)], [str(root), *search, str(path.parent), str(Path.cwd())]
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.argv, sys.path[:] = argv, search


def _failure(error: BaseException, file: Path, path: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    where = f"{file}, line {lines[-1]}" if lines else str(file)
    if isinstance(error, SystemExit):
        return f"{where}: the file exits when it is imported. Put that under `if __name__ == '__main__':`."
    kind = "" if isinstance(error, ForklabError) else f"{type(error).__name__}: "
    return "\n".join([f"{where}: {kind}{error}", *getattr(error, "__notes__", ())])


def _page(readings: Readings) -> str:
    ranked = sorted(readings, key=lambda reading: reading.effect)
    line = readings.threshold
    low, high = min(line, ranked[0].effect), max(line, ranked[-1].effect)
    form = _format(readings, high / 2 - low / 2)

    def column(value: float) -> int:
        return 1 + round((value / 2 - low / 2) / (high / 2 - low / 2 or 1) * (PLOT_WIDTH - 3))

    bar = column(line)
    rows = [[*map(_one_line, readings.forks), "effect", "", " " * bar + f"| {line:.12g}"]]
    for reading in ranked:
        plot = [" "] * PLOT_WIDTH
        plot[bar] = "|"
        at = column(reading.effect)
        # A near miss stays on its own side of the line.
        plot[bar if reading.effect == line else max(at, bar + 1) if reading.clears else min(at, bar - 1)] = "*"
        verdict = "clears" if reading.clears else "below"
        rows.append([*map(_one_line, reading.choice.values()), format(reading.effect, form), verdict, "".join(plot)])
    flips = ", ".join(f"{fork} {count}" for fork, count in sorted(readings.flips.items(), key=lambda pair: -pair[1]))
    ending = [f"Times that changing one fork alone flips the answer: {flips}."] if readings.deciding else []
    return printable("\n".join([*_aligned(rows, right=len(readings.forks)), "", readings.summary, *ending]))


def _format(readings: Readings, half_range: float) -> str:
    """The fewest decimals that tell the effects apart and show each on its true side of the line."""
    for places in range(0 if half_range > 500 else 1, 10):
        honest = all((round(one.effect, places) >= readings.threshold) == one.clears for one in readings)
        if honest and (half_range or abs(readings.threshold) or 1) * 10**places >= 10 and half_range < 1e15:
            return f"+z,.{places}f"
    return "+"


def _one_line(label: object) -> str:
    return printable(" ".join(str(label).split()))


def _aligned(rows: list[list[str]], right: int) -> Iterator[str]:
    def width(text: str) -> int:
        return sum(0 if combining(letter) else 2 if east_asian_width(letter) in "WF" else 1 for letter in text)

    widths = [max(map(width, set(cells))) for cells in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (room - width(cell)) for cell, room in zip(row, widths, strict=True)]
        yield "  ".join(gaps[at] + cell if at == right else cell + gaps[at] for at, cell in enumerate(row)).rstrip()
