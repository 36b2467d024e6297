"""From a file to grids of cells: one for each sheet of a workbook, or for each way to split a text file."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from ..errors import ForklabError, unknown
from .cells import Cell

MAX_BYTES = 250_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_SHEET_CELLS = 50_000_000

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Grid:
    sheet: str | None
    rows: Callable[[], Iterator[list[Cell]]]
    """Every row from the first, empty ones too, so that counting them gives the spreadsheet's row numbers."""


def grids(path: Path, encoding: str | None, sheet: str | None) -> list[Grid]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1) if path.stat().st_size <= MAX_BYTES else None
    except OSError as error:
        raise ForklabError(f"The file cannot be opened: {error.strerror}.") from None
    if data is None or len(data) > MAX_BYTES:
        raise ForklabError(f"The file is over the limit of {MAX_BYTES // 10**6} MB. Export fewer columns or rows.")
    if data.startswith(_WORKBOOKS):
        return _sheets(data, sheet)
    if sheet is not None:
        raise ForklabError(f"The file is text, so it has no sheet {sheet!r}.")
    text = _decode(data, encoding).removeprefix("\ufeff").removesuffix("\x1a")
    if "\0" in text:
        raise ForklabError("The file is not text or a workbook. Save it as CSV or xlsx, or give its encoding.")
    declared = _SEPARATOR_LINE.match(text)  # Excel hides this line, so it has no row number.
    data = text[declared.end() if declared else 0 :].encode(errors="replace")
    return [Grid(None, partial(_split, data, separator)) for separator in (declared[1] if declared else ",;\t|")]


def _decode(data: bytes, encoding: str | None) -> str:
    if encoding:
        try:
            return data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise ForklabError(f"The file cannot be read with encoding={encoding!r}: {error}.") from None
    # Left to choose from every encoding, the library reads a Danish file's ø as ř.
    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False).best()
    if best is None:
        raise ForklabError("The file is not UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8, or give its encoding.")
    return str(best)


def _split(data: bytes, separator: str) -> Iterator[list[Cell]]:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")  # StringIO takes four bytes a character.
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _sheets(data: bytes, wanted: str | None) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    limit = MAX_UNPACKED_BYTES // 10**6
                    raise ForklabError(f"The workbook unpacks to over the limit of {limit:,} MB. Save it as CSV.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is not None and wanted not in names:
            raise unknown("sheet", wanted, names)
        return [Grid(name, partial(_cells, book.get_sheet_by_name(name))) for name in names if wanted in (None, name)]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ForklabError(f"The file is not a workbook that can be read ({error}). Save it as xlsx or CSV.") from None


def _cells(sheet: Any) -> Iterator[list[Cell]]:
    if sheet.height * sheet.width > MAX_SHEET_CELLS:
        raise ForklabError(f"The sheet {sheet.name!r} spans over the limit of {MAX_SHEET_CELLS:,} cells.")
    for row in sheet.iter_rows() if sheet.height else ():
        yield ["TRUE" if cell is True else "FALSE" if cell is False else cell for cell in row]  # As True == 1.
