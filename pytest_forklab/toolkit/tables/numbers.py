"""A column of numbers. Its decimal mark is the one that fits every cell."""

import math
import re
from collections import defaultdict
from decimal import Decimal
from itertools import combinations
from typing import Any, NamedTuple

from .cells import Cell, ColumnError, as_text, settle, shown
from .faults import Fault

_CURRENCY = (
    r"(?:[A-Z]{1,2})?[$€£¥₹₩₽₺₪]|(?i:d?kr\.?|kroner|zł|kč|"
    r"aud|brl|cad|chf|cny|czk|dkk|eur|gbp|hkd|huf|inr|isk|jpy|krw|mxn|nok|nzd|pln|sek|sgd|usd|zar)"
)
_DRESSED = re.compile(
    rf"\s*+'?(?P<a>[-+(]?)\s*+(?P<before>{_CURRENCY})?\s*+(?P<b>[-+(]?)\s*+"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?:[.,]-{1,2}|\.)?(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf"\s*+(?P<c>[-)]?)\s*+(?P<after>{_CURRENCY}|%)?\s*+(?P<d>\)?)\s*+"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_DIGITS = {
    ".": re.compile(rf"(?:[0-9]*|[1-9][0-9]{{0,2}}([,' ])[0-9]{{3}}(?:\1[0-9]{{3}})*|{_LAKHS})(?:\.[0-9]+)?"),
    ",": re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}([.' ])[0-9]{3}(?:\1[0-9]{3})*)(?:,[0-9]+)?"),
}
_TYPOGRAPHY = str.maketrans("−–\u00a0\u202f\u2009’０１２３４５６７８９", "--   '0123456789")
_SAME_UNIT = {"€": "eur", "£": "gbp", "$": "usd", "us$": "usd", "dkk": "kr", "nok": "kr", "sek": "kr", "kroner": "kr"}
_POWER = re.compile(rb"[eE][-+]?[01]")
_SHAPE = bytes.maketrans(b"23456789", b"11111111")


class _Layout(NamedTuple):
    """Where the number is in a cell, and so in every cell that differs from it only in digits other than 0."""

    sign: str
    digits: slice
    power: str
    unit: str
    separators: frozenset[str]
    marks: list[str]
    """The decimal marks that the digits fit."""

    def spelt(self, cell: str, mark: str) -> str:
        digits = cell[self.digits]
        for separator in self.separators:
            if separator != mark:
                digits = digits.replace(separator, "")
        return self.sign + digits.replace(",", ".") + self.power


def read_numbers(cells: list[Cell], kind: type, decimal: str | None, any_currency: bool) -> dict[Cell, Any]:
    """Each cell as an int, float or Decimal."""
    parse = {int: _whole, float: _finite}.get(kind, Decimal)
    unreadable = []
    numbers = {}
    shapes: dict[bytes | str, list[str]] = defaultdict(list)
    for cell in cells:
        if not isinstance(cell, str):
            numbers[cell] = (
                parse(repr(cell) if kind is float else as_text(cell)) if type(cell) in (int, float) else None
            )
            if numbers[cell] is None:
                unreadable.append(cell)
        else:  # Cells of one shape fit the same marks, so only the first of each is taken apart.
            shapes[_shape(cell)].append(cell)
    layouts, fits = {}, {}
    for alike in shapes.values():
        first = alike[0]
        layout = _layout(first)
        values = {mark: parse(layout.spelt(first, mark)) for mark in layout.marks} if layout else {}
        fits[first] = {mark: value for mark, value in values.items() if value is not None and decimal in (None, mark)}
        if layout and fits[first]:
            layouts[first] = layout
        else:
            unreadable += alike
    if unreadable:
        how = f" with the decimal mark {decimal!r}" if decimal else ""
        raise ColumnError(unreadable, Fault("unreadable", f"is not a {'whole ' * (kind is int)}number{how}."))
    _check_units(layouts, any_currency)
    mark = settle(fits, "decimal")
    for alike in shapes.values():
        spelt = layouts[alike[0]].spelt
        numbers.update({cell: parse(spelt(cell, mark)) for cell in alike})
    return numbers


def currency_of(cell: Cell) -> str:
    """The sign or code that is written in an amount's cell, such as "USD", "€" or "kr". Empty if there is none."""
    layout = _layout(cell) if isinstance(cell, str) else None
    unit = layout.unit if layout and layout.unit != "%" else ""
    return {"kr": "kr", "kroner": "kr", "dkr": "DKK"}.get(unit, unit.upper())


def value_of(cell: Cell, mark: str) -> float:
    """One cell with this decimal mark, or 0 if it is no number."""
    if not isinstance(cell, str):
        return float(cell) if type(cell) in (int, float) else 0.0
    layout = _layout(cell)
    return float(layout.spelt(cell, mark)) if layout and mark in layout.marks else 0.0


def _shape(cell: str) -> bytes | str:
    shape = cell.encode().translate(_SHAPE)
    return cell if _POWER.search(shape) else shape


def _layout(cell: str) -> _Layout | None:
    match = _DRESSED.fullmatch(cell.translate(_TYPOGRAPHY)) if len(cell.strip()) < 60 else None
    if not match or (sign := _SIGNS.get("".join(match.group("a", "b", "c", "d")))) is None:
        return None
    unit = (match["before"] or match["after"] or "").lower().rstrip(".")
    power = f"e{int((match['power'] or 'e0')[1:]) - 2}" if unit == "%" else match["power"] or ""
    digits = slice(*match.span("digits"))
    separators = frozenset(letter for letter in cell[digits] if not letter.isdigit())
    marks = [mark for mark, form in _DIGITS.items() if form.fullmatch(match["digits"])]
    return _Layout(sign, digits, power, unit, separators, marks)


def _check_units(layouts: dict[str, _Layout], any_currency: bool) -> None:
    """Amounts in two currencies cannot be added, and 12 beside 12% may be either. A bare 12 beside $12 is fine."""
    units: dict[str, str] = {}
    for cell, layout in layouts.items():
        units.setdefault(layout.unit, cell)
    if "%" not in units:
        units.pop("", None)
        if any_currency:
            return
    for (unit, cell), (other, later) in combinations(units.items(), 2):
        if _SAME_UNIT.get(unit) != other and _SAME_UNIT.get(other) != unit:
            reason = f"is in another unit than {shown(cell)} in row {{}}. Convert them to one."
            raise ColumnError([later], Fault("mixed", reason), cell)


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


def _whole(text: str) -> int | None:
    if text.isdecimal():
        return int(text)
    exact = Decimal(text)
    return int(exact) if exact == exact.to_integral_value() else None
