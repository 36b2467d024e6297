"""The cases that changed since a baseline."""

from ..records.call import Json
from .columns import figure, in_columns, one_line
from .tables import Table


def change_tables(facts: Json) -> list[Table]:
    """For each measure that a claim reads from the baseline, the cases that got worse and those that got better."""
    baseline = facts.get("baseline") or {}
    return [
        Table(
            None,
            f"Against the baseline {baseline['study']}: {_heading(change)}",
            ["change", "case", "before -> now", ""],
            [_row(case, word, change["kind"]) for word, cases in _directions(change) for case in cases],
            " ".join(_notes(change, 10)),
        )
        for change in baseline.get("changes", [])
    ]


def change_lines(change: Json, most: int = 10) -> list[str]:
    """One entry of `facts["baseline"]["changes"]`. Each direction lists `most` cases, and all that are beyond noise."""
    rows = []
    for word, cases in _directions(change):
        shown = cases[: max(most, sum(case["beyond_noise"] for case in cases))]
        rows += [_row(case, word, change["kind"]) for case in shown]
        if rest := len(cases) - len(shown):
            rows.append([word.removeprefix("got "), f"and {rest:,} more", "", ""])
    return [_heading(change), *(f"  {line}" for line in [*in_columns(rows), *_notes(change, most)])]


def _directions(change: Json) -> list[tuple[str, list[Json]]]:
    down, up = ("got worse", "got better") if change["better"] else ("fell", "rose")
    return [(down, change["worse"]), (up, change["better_cases"])]


def _heading(change: Json) -> str:
    counts = ", ".join(_counted(cases, word) for word, cases in _directions(change))
    return f"{one_line(change['measure'], 60)}, over {_cases(change['cases'])}: {counts}."


def _row(case: Json, word: str, kind: str) -> list[str]:
    mark = f"beyond noise (p = {case['p']:.2g})" if case["beyond_noise"] else ""
    return [word.removeprefix("got "), case["label"], _moved(case, kind), mark]


def _notes(change: Json, most: int) -> list[str]:
    notes, changed = [], change["worse"] + change["better_cases"]
    if changed and all(case["before_runs"] + case["after_runs"] < 8 for case in changed):
        notes.append("It takes about 5 repeats to tell a case that changed from noise.")
    if change["unmeasured"]:
        notes.append(f"No run has the measure any more in {_named(change['unmeasured'], most)}")
    if edited := change["edited"]:
        notes.append(f"The row itself was edited, so the two sides may not be alike, in {_named(edited, most)}")
    if change["only_before"] or change["only_after"]:
        notes.append(f"Left out: {_cases(change['only_after'])} added and {change['only_before']:,} removed.")
    return notes


def _named(cases: list[Json], most: int) -> str:
    names = ", ".join(one_line(case["label"], 60) for case in cases[:most])
    return f"{_cases(len(cases))}: {names}{', ...' if cases[most:] else '.'}"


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
