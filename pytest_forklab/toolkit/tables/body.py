"""The rows under the header, as columns. A row that is not part of the table is never left out in silence."""

import csv
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, compress, islice, pairwise

from .cells import Cell, as_text, shown
from .faults import Fault, Kind
from .header import Header
from .totals import sums

MOST_SUSPECTS = 2_000
CHUNK = 200  # Rows handled at a time: few enough to stay in the processor's cache.

_A_SUM = "a total, as it is the sum of other rows (if it is data, move it in between them)"
_TOTAL_WORD = r"(?:grand |sub-?)?(?:totals?|totalt|sum|summe|i ?alt|hovedtotal|gesamt|average|gennemsnit)"
_TOTAL = re.compile(rf"{_TOTAL_WORD} ?(?:[:(].*)?", re.IGNORECASE)
_AGGREGATE = re.compile(r"sum|count|avg|average|min|max|antal", re.IGNORECASE)
_SUBTOTAL = re.compile(rf"{_TOTAL_WORD}\b.{{0,40}}|.{{0,40}} {_TOTAL_WORD}:?", re.IGNORECASE)
_AMOUNT = re.compile(r"[^\d]{0,5}\d[\d.,'\s]*[^\d]{0,5}")


@dataclass(slots=True)
class Body:
    numbers: list[int]
    """Each row's number in the user's spreadsheet."""
    columns: dict[int, list[Cell]]
    """The wanted columns, by their place."""
    misfits: dict[tuple[Kind, str], list[tuple[int, str]]] = field(default_factory=dict)
    """The rows that are not data, by what they are: each one's number and a sentence about it."""
    figures_only: dict[int, str] = field(default_factory=dict)
    """The first cell of each row that has blanks, and only figures after that cell, by the row's number."""
    merged: dict[int, list[int]] = field(default_factory=dict)
    """By the place of a column, the numbers of the rows that got their value from a merged cell."""

    def indexes(self, numbers: range) -> range:
        return range(bisect_left(self.numbers, numbers.start), bisect_left(self.numbers, numbers.stop))

    def keep(self, kept: list[bool]) -> None:
        self.numbers = list(compress(self.numbers, kept))
        self.columns = {place: list(compress(cells, kept)) for place, cells in self.columns.items()}

    def note(self, kind: Kind, number: int, row: list[Cell], what: str) -> None:
        sentence = f"Row {number} ({shown(_filled(row)[0])}) looks like {what}."
        self.misfits.setdefault((kind, what), []).append((number, sentence))

    def take(self, kind: Kind) -> list[int]:
        """The numbers of the misfits of one kind, which are then no longer faults."""
        return sorted(number for key in list(self.misfits) if key[0] == kind for number, _ in self.misfits.pop(key))

    def faults(self) -> Iterator[Fault]:
        for (kind, _), rows in self.misfits.items():
            numbers, advice = sorted(number for number, _ in rows), "Delete it, or leave it out with {}."
            choices = [numbers] if kind in ("total", "footer", "stray") and len(numbers) <= 50 else []
            yield Fault(kind, min(rows)[1], numbers, option="skip_rows", choices=choices, advice=advice)


def read_body(header: Header, wanted: Mapping[int, bool], skip: Collection[int], padded: bool) -> Body:
    """The columns at the places of `wanted`, which says of each whether a row may lack it."""
    body = Body([], {place: [] for place in wanted})
    distinct: dict[int, dict[Cell, Cell]] = {place: {} for place in wanted}  # Equal cells share one object.
    _note_data_above(header, skip, body)
    rows = _rows(header, {place for place, optional in wanted.items() if optional}, skip, padded, body)
    first: list[Cell] = []
    last: list[list[Cell]] = []
    while chunk := list(islice(rows, CHUNK)):
        first, last = first or chunk[0], [*last[-CHUNK:], *chunk]
        for place, column in body.columns.items():
            cells = [row[place] for row in chunk]
            column += map(distinct[place].setdefault, cells, cells)
    _fill_merged(header, body)
    _cut_end(body, last)
    if len(body.numbers) > 2:
        _cut_sums(body, {0: first, len(body.numbers) - 1: last[-1]})
    return body


def hidden_cells(header: Header, body: Body, numeric: Mapping[int, bool]) -> Iterator[Fault]:
    """The cells whose value the workbook leaves open. `numeric` says of each column to be read if it has numbers."""
    found: dict[tuple[int, str], list[int]] = {}

    def add(place: int, numbers: Iterable[int], what: str) -> None:
        kept = (number for number in numbers if body.indexes(range(number, number + 1)))
        found.setdefault((place, what), []).extend(kept if place in numeric else ())

    for place in filter(numeric.get, body.merged):
        add(place, body.merged[place], "is merged with the one above, and its number may count once or in each row")
    if header.grid.sheet and any("" in body.columns[place] for place in numeric):
        for numbers, places, value in header.grid.merges():
            for place in numeric if numbers.start > header.number and value != "" else ():
                if place in places[1:]:
                    add(place, (body.numbers[at] for at in body.indexes(numbers)), "is merged with the one to its left")
        for number, place in header.grid.formulas_without_result():
            add(place, [number], "is a formula with no saved result")
    for (place, what), rows in found.items():
        if rows:
            where = f"Row {min(rows)}, column {shown(header.cells[place])}"
            yield Fault("damaged", f"{where}: the cell {what}. Give it a value of its own.", sorted(rows))


def fill_groups(body: Body, totals: Collection[int]) -> None:
    """A grouped report writes each group's label once, in its leftmost columns. Give it to all rows of the group."""
    subtotals = set(totals)
    after = (subtotals.intersection(range(one, other)) for one, other in pairwise(body.numbers))
    starts = {0} | {index for index, between in enumerate(after, 1) if between}
    labels, complete = [], 0
    for place in sorted(body.columns):
        filled = {index for index, cell in enumerate(body.columns[place]) if cell != ""}
        if not (0 in filled and filled <= starts):
            break
        labels.append(place)
        complete = len(labels) if filled == starts else complete
    for place in labels[:complete] if len(totals) > 1 else ():
        body.columns[place] = list(accumulate(body.columns[place], lambda above, cell: above if cell == "" else cell))


def _rows(header: Header, optional: set[int], skip: Collection[int], padded: bool, body: Body) -> Iterator[list[Cell]]:
    """The rows that hold data, each as wide as the header. Their numbers and all other rows are noted in `body`."""
    width = len(header.cells)
    titles = list(map(as_text, header.cells))
    named = [place for place, title in enumerate(titles) if title]
    shortest = 1 + max((place for place in named if place not in optional), default=0)
    first, title = named[0], titles[named[0]]
    number, notes = header.number, []
    try:
        for number, row in enumerate(islice(header.grid.rows(padded), header.number, None), header.number + 1):
            if number in skip:
                continue
            if len(row) != width or "" in row or as_text(row[first]) in ("", title):
                filled = _filled(row)
                if not filled or (width > 1 and list(map(as_text, row)) == titles):
                    continue
                if _is_subtotal(filled, len(named), body, number):
                    body.note("total", number, row, "a total")
                    continue
                if len(row) == 1 < shortest:
                    notes.append((number, row))
                    continue
                if len(row) < shortest or any(map(as_text, row[width:])):
                    _note_ragged(number, row, width, body)
                    continue
                if len(filled) < len(named) and len(body.figures_only) < MOST_SUSPECTS and _has_figures_only(row):
                    body.figures_only[number] = filled[0]
                row += [""] * (width - len(row))
            body.numbers.append(number)
            yield row
    except csv.Error as error:
        problem = f'cannot be split into cells ({error}). Look for a " that is not closed or not doubled.'
        body.misfits["shape", "split"] = [(number + 1, f"Row {number + 1} {problem}")]
    end = body.numbers[-1] if body.numbers else 0
    in_words = any(" " in as_text(row[0]) for number, row in notes if number > end)
    for number, row in notes:
        kind: Kind = "footer" if number > end and in_words else "stray"
        body.note(kind, number, row, f"a note, as it has one cell and the header has {width}")


def _filled(row: list[Cell]) -> list[str]:
    return [text for text in map(as_text, row) if text]


def _amounts(texts: list[str]) -> bool:
    return bool(texts) and all(map(_AMOUNT.fullmatch, texts))


def _has_figures_only(row: list[Cell]) -> bool:
    """Whether a row is a label, or none, and then figures. A dash is as good as a blank."""
    texts = [text for text in _filled(row) if text not in ("-", "–", "—")]
    return _amounts(texts[1:] or texts[: not as_text(row[0])])


def _is_subtotal(filled: list[str], named: int, body: Body, number: int) -> bool:
    if _SUBTOTAL.fullmatch(filled[0]):
        if filled[1:] and _AGGREGATE.fullmatch(filled[1]):  # "Subtotal, Sum, 1200"
            return _amounts(filled[2:])
        return len(filled) <= named / 2 and _amounts(filled[1:])
    totals = body.misfits.get(("total", "a total"))  # A total may go on in the next row: "Count, 30".
    return bool(totals and totals[-1][0] == number - 1 and _AGGREGATE.fullmatch(filled[0]) and _amounts(filled[1:]))


def _note_data_above(header: Header, skip: Collection[int], body: Body) -> None:
    for number, row in enumerate(header.above, 1):
        filled = _filled(row)
        wide = len(filled) >= max(2, len(_filled(header.cells)) - 1)
        if number not in skip and wide and any(re.fullmatch(r"-?[\d.,]+", text) for text in filled):
            body.note("stray", number, row, f"data above the header in row {header.number}")


def _note_ragged(number: int, row: list[Cell], width: int, body: Body) -> None:
    fix = "Put quotes around a cell that holds the separator." if len(row) > width else "Is the row cut short?"
    sentence = f"Row {number} has {len(row)} cells, and the header has {width}. {fix}"
    body.misfits.setdefault(("shape", fix), []).append((number, sentence))


def _fill_merged(header: Header, body: Body) -> None:
    """A cell that is merged downwards stands for each of its rows."""
    for numbers, places, value in header.grid.merges():
        if numbers.start > header.number and value != "" and (column := body.columns.get(places.start)):
            for index in body.indexes(numbers[1:]):
                column[index] = value
                body.merged.setdefault(places.start, []).append(body.numbers[index])


def _cut_sums(body: Body, ends: dict[int, list[Cell]]) -> None:
    """Take out the rows that add up others. `ends` has the first and the last row, whole, by index."""
    labels = {index: _filled(row)[0] for index, row in ends.items() if _has_figures_only(row)}
    odd = {at: label for number, label in body.figures_only.items() for at in body.indexes(range(number, number + 1))}
    columns = [column for place, column in body.columns.items() if place]  # The first has labels or ids.
    found = sums(columns, odd, stand_out=True) if len(body.figures_only) < MOST_SUSPECTS else set()
    for index in () if found else labels:
        found |= sums(columns, [index], stand_out=False)
    for index in sorted(found):
        body.note("total", body.numbers[index], [odd.get(index) or labels[index]], _A_SUM)
    if found:
        body.keep([index not in found for index in range(len(body.numbers))])


def _cut_end(body: Body, last: list[list[Cell]]) -> None:
    """A footer or a total may fit the row model, and would then pass as data. `last` are the last rows, whole."""

    def cut(count: int, kind: Kind) -> None:
        for _ in range(count):
            body.note(kind, body.numbers.pop(), last.pop(), f"a {kind}")
            for cells in body.columns.values():
                cells.pop()

    def ends() -> list[int]:
        """Where each column ends that is filled in every row but the last few."""
        open_ended = (cells for cells in body.columns.values() if cells[-1] == "")
        return [end for cells in open_ended if (end := cells.index("")) > 1 and set(cells[end:]) == {""}]

    if len(body.numbers) > 2 and len(last[-1]) > 2 and (found := ends()):
        lone = next((count for count, row in enumerate(reversed(last)) if len(_filled(row)) > 1), 0)
        lone = min(lone, len(body.numbers) - min(found))
        if lone and any(" " in _filled(row)[0] for row in last[-lone:]):
            cut(lone, "footer")
    if len(body.numbers) > 2 and (filled := _filled(last[-1])):
        unlabelled = not as_text(last[-1][0]) and _amounts(filled) and len(body.numbers) - 1 in ends()
        if unlabelled or (_TOTAL.fullmatch(filled[0]) and _amounts(filled[1:])):
            cut(1, "total")
