"""The cases that changed since a baseline, as plain text."""

from ..records.call import Json
from .columns import figure, in_columns, one_line


def change_lines(change: Json, most: int = 10) -> list[str]:
    """One entry of `facts["baseline"]["changes"]`. Each direction lists `most` cases, and all that are beyond noise."""
    words = ("got worse", "got better") if change["better"] else ("fell", "rose")
    lists = (change["worse"], change["better_cases"])
    counts = [_counted(cases, word) for cases, word in zip(lists, words, strict=True)]
    lines = [f"{one_line(change['measure'], 60)}, over {_cases(change['cases'])}: {counts[0]}, {counts[1]}."]
    rows = []
    for cases, word in zip(lists, words, strict=True):
        shown = cases[: max(most, sum(case["beyond_noise"] for case in cases))]
        for case in shown:
            mark = f"beyond noise (p = {case['p']:.2g})" if case["beyond_noise"] else ""
            rows.append([word.removeprefix("got "), case["label"], _moved(case, change["kind"]), mark])
        if rest := len(cases) - len(shown):
            rows.append([word.removeprefix("got "), f"and {rest:,} more", "", ""])
    lines += [f"  {line}" for line in in_columns(rows)]
    if rows and all(case["before_runs"] + case["after_runs"] < 8 for cases in lists for case in cases):
        lines.append("  It takes about 5 repeats to tell a case that changed from noise.")
    if unmeasured := [one_line(case["label"], 60) for case in change["unmeasured"]]:
        names = ", ".join(unmeasured[:most]) + (", ..." if unmeasured[most:] else ".")
        lines.append(f"  No run has the measure any more in {_cases(len(unmeasured))}: {names}")
    if change["only_before"] or change["only_after"]:
        lines.append(f"  Left out: {_cases(change['only_after'])} added and {change['only_before']:,} removed.")
    return lines


def _cases(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"


def _counted(cases: list[Json], word: str) -> str:
    beyond = sum(case["beyond_noise"] for case in cases)
    return f"{len(cases):,} {word} ({beyond:,} beyond noise)" if cases else f"none {word}"


def _moved(case: Json, kind: str) -> str:
    if kind == "rate":
        return " -> ".join(
            f"{round(case[at] * case[f'{at}_runs'])} of {case[f'{at}_runs']}" for at in ("before", "after")
        )
    digits = next((n for n in range(3, 13) if figure(case["before"], n) != figure(case["after"], n)), 13)
    return f"{figure(case['before'], digits)} -> {figure(case['after'], digits)}"
