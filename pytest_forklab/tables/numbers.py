"""A column of numbers. Its decimal mark is the one that fits every cell."""

import math
import re
from decimal import Decimal
from typing import Any

from .cells import Cell, ColumnError, as_text, settle, shown

_CURRENCY = (
    r"(?:[A-Z]{1,2})?[$€£¥₹₩₽₺₪]|(?i:d?kr\.?|kroner|zł|kč|"
    r"aud|brl|cad|chf|cny|czk|dkk|eur|gbp|hkd|huf|inr|isk|jpy|krw|mxn|nok|nzd|pln|sek|sgd|usd|zar)"
)
_DRESSED = re.compile(
    rf"(?P<a>[-+(]?) ?(?P<before>{_CURRENCY})? ?(?P<b>[-+(]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?:[.,]-{1,2}|\.)?(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf" ?(?P<c>[-)]?) ?(?P<after>{_CURRENCY}|%)? ?(?P<d>\)?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_DIGITS = {
    point: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:([{group}' ])[0-9]{{3}})(?:\1[0-9]{{3}})*|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}})"
        rf"(?:[{point}][0-9]+)?"
    )
    for point, group in ((".", ","), (",", "."))
}
_BARE = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009’", "--   '")
_PLAIN = {".": re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,2})?"), ",": re.compile(r"-?[0-9]{1,30}(?:,[0-9]{1,2})?")}


def read_numbers(cells: list[Cell], kind: type, decimal: str | None) -> dict[Cell, Any]:
    """Each cell as an int, float or Decimal."""
    marks = [decimal] if decimal else [".", ","]
    for mark in marks if kind is not int else ():
        if all(isinstance(cell, str) and _PLAIN[mark].fullmatch(cell) for cell in cells):
            return {cell: kind(cell.replace(",", ".")) for cell in cells}
    if kind is int and all(isinstance(cell, str) and len(cell) < 30 and cell.isdecimal() for cell in cells):
        return {cell: int(cell) for cell in cells}
    units: dict[str, Cell] = {}

    def forms(cell: Cell) -> dict[str, Any]:
        if isinstance(cell, int | float):
            spellings = dict.fromkeys(marks, as_text(cell) if kind is not float else repr(cell))
        else:
            spellings, unit = _spellings(cell, marks)
            units.setdefault(unit, cell)
        values = {mark: value for mark, text in spellings.items() if (value := _value(text, kind)) is not None}
        if not values:
            wanted = "a whole number" if spellings and kind is int else "a number"
            raise ColumnError(cell, f"is not {wanted}{f' with decimal={decimal!r}' if decimal else ''}.")
        return values

    numbers = settle(cells, forms, "decimal")
    if "%" not in units:
        units.pop("", None)
    if len(units) > 1:
        first, second, *_ = units.values()
        raise ColumnError(second, f"is in another unit than {shown(first)} in row {{}}. Convert them to one.", first)
    return numbers


def _spellings(cell: Cell, marks: list[str]) -> tuple[dict[str, str], str]:
    """The cell as Python would spell it, under each decimal mark that fits, and its currency or percent sign."""
    text = as_text(cell)
    match = _DRESSED.fullmatch(" ".join(text.translate(_TYPOGRAPHY).lstrip("'").split())) if len(text) < 80 else None
    if not match or (sign := _SIGNS.get("".join(match.group("a", "b", "c", "d")))) is None:
        return {}, ""
    unit = f"{match['before'] or ''}{match['after'] or ''}".lower().rstrip(".")
    power = f"e{int((match['power'] or 'e0')[1:]) - 2}" if unit == "%" else match["power"] or ""
    digits = match["digits"]
    fitting = {mark: sign + digits.translate(_BARE[mark]) + power for mark in marks if _DIGITS[mark].fullmatch(digits)}
    if digits.count(",") > 1:
        fitting.pop(",", None)
    return fitting, {"€": "eur", "£": "gbp", "$": "usd", "us$": "usd", "dkk": "kr", "kroner": "kr"}.get(unit, unit)


def _value(text: str, kind: type) -> Any:
    if kind is float:
        return number if math.isfinite(number := float(text)) else None
    exact = Decimal(text)
    if kind is int:
        return int(exact) if exact == exact.to_integral_value() else None
    return exact
