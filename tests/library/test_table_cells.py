"""How a column's text becomes numbers, dates and labels."""

from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BeforeValidator, PositiveFloat, create_model

from pytest_forklab import ForklabError

seeded = settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


class Stage(Enum):
    BEST = "best_case"


@pytest.fixture
def column(read):
    """Read the cells, given as "a|b|c", as one field."""

    def values(kind, cells, **options):
        text = "id;x\n" + "".join(f"r{n};{cell}\n" for n, cell in enumerate(cells.split("|")))
        return [row.x for row in read(text, create_model("Row", x=kind), **options)]

    return values


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        (float, "1.234|12,5", [1234, 12.5]),
        (float, "1.234|12.5", [1.234, 12.5]),
        (float, "1.234|0.125", [1.234, 0.125]),
        (float, "1,234|1,234,567", [1234, 1234567]),
        (float, "1 234,5|1\u00a0234,5|1\u202f234", [1234.5, 1234.5, 1234]),
        (float, "1'234.50|1’234|1,23,456.5", [1234.5, 1234, 123456.5]),
        (float, "kr. 1.200,-|DKK 5,25|7 kr|8", [1200, 5.25, 7, 8]),
        (float, "($1,200.50)|-$3|$-4|−5|6-|+7| 8 |.5", [-1200.5, -3, -4, -5, -6, 7, 8, 0.5]),
        (float, "1,5E+3|2,5E+2|１２", [1500, 250, 12]),
        (float, "12,5%|7 %", [0.125, 0.07]),
        (int, "1.234|2.000|17", [1234, 2000, 17]),
        (int, "12.0|9007199254740993", [12, 9007199254740993]),
        (Decimal, "1.234,10", [Decimal("1234.10")]),
        (PositiveFloat | None, "1,5||n/a|-", [1.5, None, None, None]),
        ((int, 7), "|3", [7, 3]),
        (str | None, "|NA| x ", [None, "NA", "x"]),
        (str, '007||="008"|1.10', ["007", "", "008", "1.10"]),
        (str, '="008"|9', ["008", "9"]),
        (str, "a |b", ["a", "b"]),
        (bool, "yes|No|JA|nej|TRUE|falsk|1|0|Yes.", [True, False] * 4 + [True]),
        (Literal["won", "lost"], "WON| Lost", ["won", "lost"]),
        (Literal["A", "A-", "A+", -1, 1], "a|a-|a+|-1|1", ["A", "A-", "A+", -1, 1]),
        (Literal["none", "some"] | None, "None|", ["none", None]),
        (Stage, "Best case|BEST-CASE", [Stage.BEST, Stage.BEST]),
        (Annotated[int, BeforeValidator(lambda text: text.removesuffix(" days"))], "3 days|4", [3, 4]),
        (date, "03/04/2026|13/04/2026", [date(2026, 4, 3), date(2026, 4, 13)]),
        (date, "03/04/26|4/13/26", [date(2026, 3, 4), date(2026, 4, 13)]),
        (date, "04.04.2026|05.05.2026", [date(2026, 4, 4), date(2026, 5, 5)]),
        (
            datetime,
            "13/4/2026 12:05 AM|13/4/2026 1:05:09 pm",
            [datetime(2026, 4, 13, 0, 5), datetime(2026, 4, 13, 13, 5, 9)],
        ),
        (datetime, "2026-04-13T10:00Z|13 Apr 2026 10:00 UTC", [datetime(2026, 4, 13, 10, tzinfo=UTC)] * 2),
    ],
)
def test_a_column_is_read(column, kind, cells, expected):
    assert column(kind, cells) == expected


def test_every_spelling_of_one_day(column):
    spellings = (
        "2026-05-03|2026/5/3|20260503|46145|2026-05-03 23:59:00|2026-05-03T23:30:00-05:00|3 May 2026|03-MAY-26|"
        "May 3rd, 2026|Sunday, May 3, 2026|3. maj 2026|søndag den 3. maj 2026 kl. 14.30|03May2026|2026-May-03"
    )
    assert set(column(date, spellings)) == {date(2026, 5, 3)}


@pytest.mark.parametrize(
    ("kind", "cells", "message"),
    [
        (float, "17|1.234", r"Row 3, column 'x': '1.234' may be 1.234 or 1234.0, .* Give decimal='.' or decimal=','"),
        (int, "1,000|2,000", "Give decimal"),
        (
            date,
            "03/04/2026|05/06/2026",
            r"column 'x': .* 2026-04-03 or 2026-03-04, .* Give date_order='dmy' or date_order='mdy'",
        ),
        (date, "26-04-13", "2013-04-26 or 2026-04-13"),
        (float, "1,5|2|2.5", "Row 4, .* does not fit '1,5' in row 2"),
        (date, "13/04/2026|04/13/2026", "Row 3, .* does not fit '13/04/2026' in row 2"),
        (float, "€5|$5", "Row 3, .* another unit than '€5' in row 2"),
        (float, "5 DKK|5 SEK", "another unit"),
        (float, "5%|5", "another unit"),
        *[
            (float, f"1|{cell}", "Row 3, .* not a number")
            for cell in ("nan", "1e999", "5k", "1 2", "1.2.3", "(5", "1_0")
        ],
        (int, "2.5", "not a whole number"),
        (float, "1|", "Row 3, column 'x': the cell is blank"),
        *[(date, cell, "not a date") for cell in ("2026-02-30", "May 2026", "3/4", "2026", "13/4/2026 25:00", "5")],
        (bool, "yes|Closed Won", r"not yes or no.*values=\{'x': \{'Closed Won': ...\}\}"),
        (Literal["won", "lost"], "open", "not one of 'won', 'lost'"),
        (Literal["ab", "AB"], "Ab", "not one of"),
        (PositiveFloat, "1|-2", r"Row 3, column 'x' \('-2'\): Input should be greater than 0"),
    ],
)
def test_a_column_is_refused(column, kind, cells, message):
    with pytest.raises(ForklabError, match=message):
        column(kind, cells)


def test_options_settle_a_column(column):
    assert column(float, "1.234", decimal=",") == [1234]
    assert column(float, "1.234", decimal=".") == [1.234]
    assert column(date, "03/04/2026|2026-01-02", date_order="mdy") == [date(2026, 3, 4), date(2026, 1, 2)]
    assert column(date, "26-04-13", date_order="ymd") == [date(2026, 4, 13)]
    assert column(bool, "closed won||no", values={"x": {"Closed Won": True, "": False}}) == [True, False, False]
    with pytest.raises(ForklabError, match="not a number with the decimal mark ','"):
        column(float, "1.5", decimal=",")


@seeded
@given(
    st.lists(st.integers(-(10**9), 10**9) | st.integers(-2000, 2000), min_size=1, max_size=5),
    st.integers(0, 4),
    st.sampled_from([".", ".,", ". ", ",", ",.", ",\u00a0", ".'"]),
    st.sampled_from(["{}", "{} kr.", "€{}"]),
)
def test_numbers_are_right_or_called_ambiguous(column, units, places, marks, frame):
    numbers = [Decimal(unit).scaleb(-places) for unit in units]
    local = str.maketrans({".": marks[0], ",": marks[1:]})
    cells = "|".join(frame.format(f"{number:,f}".translate(local)) for number in numbers)
    assert column(Decimal, cells, decimal=marks[0]) == numbers
    assert _or_ambiguous(lambda: column(Decimal, cells)) in (numbers, None)


@seeded
@given(
    st.lists(st.dates(date(1970, 1, 1), date(2068, 12, 31)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%y-%m-%d", "%Y.%m.%d", "%d-%m-%Y 08:30"]),
)
def test_dates_are_right_or_called_ambiguous(column, days, form):
    assert _or_ambiguous(lambda: column(date, "|".join(day.strftime(form) for day in days))) in (days, None)


@seeded
@given(st.sampled_from([int, float, Decimal, date, datetime, bool]), st.text("0129.,-/: eE%(²٣t", max_size=12))
def test_any_cell_gives_a_value_or_a_message(column, kind, cell):
    try:
        outcome = column(kind, cell)[0]
    except ForklabError as error:
        outcome = str(error)
    assert isinstance(outcome, kind) or "Row 2, column 'x'" in outcome


def _or_ambiguous(reading):
    try:
        return reading()
    except ForklabError as error:
        if "nothing in the column settles it" not in str(error):
            raise
        return None
