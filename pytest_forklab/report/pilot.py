"""What a pilot measured in each arm, beside what the last one did."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ..design import Cell, Design
from ..records.run import FINISHED, Run
from .columns import figure, in_columns

MOST_ARMS = 6
"""A factor with more levels than this holds cases, and gets no rows of its own."""


def pilot_lines(design: Design, runs: Sequence[Run], last: Sequence[Run]) -> list[str]:
    """A table of each measure by arm, with no verdict. `last` are the runs of the pilot before, if there was one."""
    factors = [name for name, levels in design.levels.items() if 1 < len(levels) <= MOST_ARMS and name != design.unit]
    arms: list[Cell] = [{name: level} for name in factors for level in design.levels[name]] or [{}]
    pilots = [[run for run in pilot if run.outcome in FINISHED] for pilot in (runs, last) if pilot]
    rows = [["measure", "arm", "this pilot", "last pilot"][: 2 + len(pilots)]]
    for measure in dict.fromkeys(name for run in runs for name in run.measures):
        if not _can_be_summed([run.measures.get(measure) for pilot in pilots for run in pilot]):
            continue
        for index, arm in enumerate(arms):
            values = ([r.measures.get(measure) for r in pilot if arm.items() <= r.cell.items()] for pilot in pilots)
            name = ", ".join(f"{factor}={level}" for factor, level in arm.items()) or "all"
            rows.append(["" if index else measure, name, *map(_summed, values)])
    return in_columns(rows) if rows[1:] else []


def _can_be_summed(values: list[Any]) -> bool:
    """Numbers, yes or no, or a few short labels."""
    given = [value for value in values if value is not None]
    if all(isinstance(value, str) for value in given):
        return bool(given) and len(set(given)) <= 4 and max(map(len, given)) <= 20
    return all(isinstance(value, int | float) for value in given)


def _summed(values: list[Any]) -> str:
    given = [value for value in values if value is not None]
    if not given:
        text = "-"
    elif all(isinstance(value, bool) for value in given):
        text = f"{sum(given)} of {len(given)}"
    elif isinstance(given[0], str):
        text = ", ".join(f"{count} {label}" for label, count in Counter(given).most_common())
    else:
        text = f"mean {figure(fmean(given))} of {len(given)}"
    return text + (f" ({len(values) - len(given)} without it)" if len(given) < len(values) else "")
