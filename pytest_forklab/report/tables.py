"""Tables among a study's figures, and the cases that changed against its baseline."""

from dataclasses import dataclass

from ..records.call import Json
from .estimates import capital, words
from .numbers import as_text, counted, decimals_apart, decimals_for, fixed


@dataclass(frozen=True, slots=True)
class Table:
    """A table as text. `key` is its name among the figures, or None if it is not one of them."""

    key: str | None
    name: str
    headings: list[str]
    rows: list[list[str]]
    note: str


def figure_tables(facts: Json) -> list[Table]:
    """Each figure of the form `{"table": [row, ...], "note": text}`, where a row maps headings to values."""
    found = []
    for key, figure in facts["figures"].items():
        rows = figure.get("table") if isinstance(figure, dict) and figure.keys() <= {"table", "note"} else None
        if isinstance(rows, list) and rows and all(isinstance(row, dict) and row for row in rows):
            headings = list(dict.fromkeys(heading for row in rows for heading in row))
            cells = [[as_text(row.get(heading)) for heading in headings] for row in rows]
            found.append(Table(key, capital(words(key)), headings, cells, str(figure.get("note") or "")))
    return found


def change_tables(facts: Json) -> list[Table]:
    """For each measure that a claim reads from the baseline, the cases that got worse and those that got better."""
    baseline = facts.get("baseline") or {}
    return [_changes(change, baseline["study"]) for change in baseline.get("changes", [])]


def _changes(change: Json, baseline: str) -> Table:
    down, up = ("worse", "better") if change["better"] else ("lower", "higher")
    rows = [
        [case["label"], *_before_and_after(case, change["kind"]), word + ", beyond noise" * case["beyond_noise"]]
        for word, cases in ((down, change["worse"]), (up, change["better_cases"]))
        for case in cases
    ]
    name = (
        f"Against the baseline {baseline}, {words(change['measure'])} is {down} in {len(change['worse']):,} of "
        f"{counted(change['cases'], 'case')} and {up} in {len(change['better_cases']):,}"
    )
    unshared = change["only_before"] + change["only_after"]
    note = "A change that is not beyond noise may be chance. " * any(row[-1] in (down, up) for row in rows)
    note += f"Left out, since only one study has them: {counted(unshared, 'case')}." * bool(unshared)
    return Table(None, name, ["case", "before", "now", "change"], rows, note.strip())


def _before_and_after(case: Json, kind: str) -> list[str]:
    before, after = case["before"], case["after"]
    if kind == "rate":
        return [f"{round(case[side] * case[f'{side}_runs'])} of {case[f'{side}_runs']}" for side in ("before", "after")]
    decimals = decimals_apart([(before, after)], decimals_for(max(abs(before), abs(after))))
    return [fixed(before, decimals), fixed(after, decimals)]
