"""A workbook's cells that read as blank and are not: parts of a merged cell, and formulas with no saved result."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from typing import Any
from xml.etree import ElementTree

from .cells import Cell

Merge = tuple[range, range, Cell]
"""The numbers of a merged cell's rows, the places of its columns, and its value."""

# An empty text is a result, and has the type "str".
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]{1,3})(\d+)"(?![^<>]*t="str")[^<>]*><f(?:[^<>]*/>|[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def column_number(letters: str) -> int:
    return reduce(lambda left, letter: left * 26 + ord(letter) - ord("@"), letters, 0)


def sheet_with_merges(book: Any, name: str) -> Any:
    from python_calamine import MergedCellsNotSupported

    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument.
        return book.get_sheet_by_name(name, load_merged_cells=False)


def merges(sheet: Any) -> list[Merge]:
    from python_calamine import MergedCellsNotSupported

    ranges: list[tuple[tuple[int, int], tuple[int, int]]] = []
    with suppress(MergedCellsNotSupported):
        ranges = sheet.merged_cell_ranges if sheet.height else []
    if not ranges:
        return []
    first, tops = sheet.start[1], {top for (top, _), _ in ranges}
    rows = {index: row for index, row in zip(range(max(tops) + 1), sheet.iter_rows(), strict=False) if index in tops}
    return [
        (range(top + 1, bottom + 2), range(left - first, right - first + 1), rows[top][left - first])
        for (top, left), (bottom, right) in ranges
        if top in rows and 0 <= left - first < len(rows[top])
    ]


def formulas_without_result(data: bytes, sheet: Any) -> Iterator[tuple[int, int]]:
    """The row's number and the column's place of each. A program that writes a workbook does not work them out."""
    with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        listed = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        keys = {one.get("name"): value for one in listed for key, value in one.items() if key.endswith("}id")}
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = {link.get("Id"): link.get("Target", "") for link in links}[keys[sheet.name]]
        with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as member:
            rest = b""
            while more := member.read(1 << 20):
                rows, _, rest = (rest + more).rpartition(b"</row>")
                for letters, number in _NO_RESULT.findall(rows) if b"<f" in rows else ():
                    yield int(number), column_number(letters.decode()) - 1 - sheet.start[1]
