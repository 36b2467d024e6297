"""A column of dates. The order of day, month and year is the one that fits every cell."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

from .cells import Cell, ColumnError, as_text, settle
from .faults import Fault

ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = {
    name[:length]: number
    for names in (
        "january february march april may june july august september october november december",
        "januar februar marts april maj juni juli august september oktober november december",
        "januar februar märz april mai juni juli august september oktober november dezember",
    )
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|(?:man|tirs?|ons|tors?|fre|lør|søn)(?:dag)?"
    r"|the|of|at|den|d|kl)\b\.?|(?<=\d)(?:st|nd|rd|th)\b"
)
_DATE = re.compile(
    r"[ ,']*(\d{1,4}|[^\W\d]{3,9})([-/., ]{1,3}|(?<=\d)(?=\D))(\d{1,2}|[^\W\d]{3,9})"
    r"(?:[-/., ]{1,3}|(?<=\D))(\d{1,4})[., ]*"
)
_CLOCK = re.compile(
    r"[t ](\d\d?)[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?\s?(?:([ap])\.?m\.?)? ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d|(?:19|20)\d{6}$")
_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")  # Excel's count of days, from 1954 to 2119.
_EXCEL_EPOCH = datetime(1899, 12, 30)


def read_dates(cells: list[Cell], kind: type, order: str | None) -> dict[Cell, Any]:
    """Each cell as a date or datetime. A date field takes the day as written, and leaves out the time."""
    unreadable = []
    dates: dict[Cell, Any] = {}
    days: dict[str, list[Cell]] = defaultdict(list)  # A million timestamps fall on a few hundred days.
    clocks: dict[Cell, time] = {}
    read_time = cache(_time)
    for cell in cells:
        if moment := _unmistakable(cell):
            dates[cell] = moment if kind is datetime else moment.date()
            continue
        text = as_text(cell).lower()
        if clock := _CLOCK.search(text, 6):
            text = text[: clock.start()]
            try:
                clocks[cell] = read_time(clock.groups())
            except ValueError:
                unreadable.append(cell)
                continue
        days[text].append(cell)
    fits = {}
    for text, alike in days.items():
        fits[alike[0]] = _days(text, order)
        if not fits[alike[0]]:
            unreadable += alike
    if unreadable:
        how = f" in the order {order}" if order else ""
        raise ColumnError(unreadable, Fault("unreadable", f"is not a date{how}. Write it like 2026-04-23."))
    chosen = settle(fits, "date_order")
    _check_not_half_converted(dates, {cell: forms[chosen] for cell, forms in fits.items()})
    for alike in days.values():
        day = fits[alike[0]][chosen]
        if kind is datetime:
            dates.update({cell: datetime.combine(day, clocks.get(cell, time())) for cell in alike})
        else:
            dates.update(dict.fromkeys(alike, day))
    return dates


def _unmistakable(cell: Cell) -> datetime | None:
    if isinstance(cell, date):
        return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    text = as_text(cell)
    if _ISO.match(text):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return None
    if _SERIAL.fullmatch(text):
        return _EXCEL_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
    return None


def _days(text: str, order: str | None) -> dict[str, date]:
    """The date in each order that it fits."""
    match = _DATE.fullmatch(" ".join(_FILLER.sub("", text).split())) if len(text) < 80 else None
    if not match:
        return {}
    a, separator, b, c = match.groups()
    layouts = {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}
    orders = [order] if order else list(ORDERS)
    if len(a) == 4 and a.isdigit():
        layouts = dict.fromkeys(orders, layouts["ymd"])
    elif not (a + b).isdigit():
        layouts = dict.fromkeys(orders, layouts["dmy" if a.isdigit() else "mdy"])
    elif not order and separator != "-":  # A two-digit year is taken to come first only in ISO's style.
        orders.remove("ymd")
    days = {}
    for form in orders:
        year, month, day = layouts[form]
        if len(year) in (2, 4) and len(day) <= 2:
            with suppress(ValueError):
                century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
                days[form] = date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    return days


def _time(parts: tuple[str, ...]) -> time:
    hour, minute, second, half, zone = parts
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    return time.fromisoformat(f"{hours:02}:{minute}:{second or '00'}{'Z' if zone and zone.isalpha() else zone or ''}")


def _check_not_half_converted(plain: Iterable[Cell], typed: dict[Cell, date]) -> None:
    """Excel, opening day-first dates as month-first, swaps those that it can and leaves the rest as text."""
    converted = [cell for cell in plain if isinstance(cell, date)]
    if not (typed and converted) or any(cell.day > 12 for cell in converted):
        return
    swappable = [cell for cell in converted if cell.day != cell.month]
    if swappable and all(day.day > 12 and re.match(r"\d\d?\D\d\d?\D", as_text(cell)) for cell, day in typed.items()):
        reason = (
            "is text, while the dates up to the 12th, as in row {}, are stored as dates. Excel does that when it "
            "swaps day and month on opening a file. Read the original export instead."
        )
        raise ColumnError(list(typed), Fault("damaged", reason), swappable[0])
