"""What the layout of a text says about a number: the headings of its table cell, or that it numbers a section."""

import re
from bisect import bisect_right

_ROW = re.compile(r"^[^|\n]*\|.*", re.MULTILINE)
_RULE = re.compile(r"[ |:]*-[-|: \r]*")
_LINE_START = re.compile(r"(?:\A|\n)[ \t*_#>]*\Z")
_TITLE = re.compile(r"[.)]?[*_]*[ \t]+[*_]*[A-ZÆØÅ]")
_LONGEST_HEADING = 90


class Tables:
    """The cells of a text's Markdown tables."""

    def __init__(self, text: str) -> None:
        self._cells: list[tuple[int, int, tuple[str, str]]] = []
        header: list[str] = []
        above: list[str] = []
        end = 0
        for row in _ROW.finditer(text):
            if row.start() != end + 1:
                header, above = [], []
            end = row.end()
            cells = list(re.finditer(r"(?:^\s*\||)([^|]*)(?:\||$)", row[0]))
            texts = [cell[1].strip()[:_LONGEST_HEADING] for cell in cells]
            if _RULE.fullmatch(row[0]):
                header = above
            for column, (cell, heading) in enumerate(zip(cells, header, strict=False)):
                labels = (heading, texts[0] if column else "")
                self._cells.append((row.start() + cell.start(), row.start() + cell.end(), labels))
            above = texts

    def headings(self, place: int) -> tuple[str, ...]:
        """The headings of the column and the row of the cell at `place`. Empty outside a table."""
        index = bisect_right(self._cells, place, key=lambda cell: cell[0]) - 1
        return self._cells[index][2] if index >= 0 and place < self._cells[index][1] else ()


def numbers_a_section(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` opens a line and a title or sentence follows it, as in "4.1 Results"."""
    return bool(_LINE_START.search(text, max(0, start - 12), start) and _TITLE.match(text, end))
