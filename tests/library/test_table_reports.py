"""Exports that hold more than the table: all faults at once, and rows that are left out and counted."""

from datetime import date

import pytest
from pydantic import BaseModel, Field

from pytest_forklab import TableError

from .test_table_files import workbook


class Deal(BaseModel):
    rep: str = Field(min_length=1)
    deal_id: str
    amount: float = Field(ge=0)
    closed: date
    won: bool


HEAD = "rep,deal_id,amount,closed,won,Sales region\n"
ROWS = "Al,1,5,2026-01-02,yes,North\nAl,2,6,2026-01-03,no,South\nBo,3,7,2026-01-04,yes,north\n"


def test_all_faults_come_at_once_and_each_once(read):
    bad = ",4,-1,soon,Open,x\n,5,-2,,Won?,x\nAl,6\nTotal,,18,,,\n"
    with pytest.raises(TableError) as caught:
        read(HEAD.replace("deal_id", "Deal no") + ROWS + bad, Deal)
    assert [(fault.kind, fault.field, list(fault.rows)) for fault in caught.value.faults] == [
        ("no_column", None, []),
        ("shape", None, [7]),
        ("total", None, [8]),
        ("blank", "closed", [6]),
        ("unreadable", "closed", [5]),
        ("label", "won", [5, 6]),
        ("blank", "rep", [5, 6]),
        ("invalid", "amount", [5, 6]),
    ]
    assert "values={'won': {'Open': ..., 'Won?': ...}}" in str(caught.value)
    flags = caught.value.text(lambda option, value: f"--skip={value}" if option == "skip_rows" else None)
    assert "--skip=[8]" in flags
    assert "values" not in flags


def test_rows_are_left_out_before_they_are_converted(read):
    rows = read(
        HEAD + ROWS + "Bo,4,,,Open,North\nTotal,,18,,,\n\nMade on Monday\nExample\n",
        Deal,
        skip_totals=True,
        where={"sales_region": "North"},
        leave_out=lambda row: "open" if (row["won"], row["Sales region"]) == ("Open", "North") else None,
    )
    assert [(deal.deal_id, rows.number_of(deal)) for deal in rows] == [("1", 2), ("3", 4)]
    assert rows.left_out == {"total": [6], "footer": [8, 9], "where": [3], "open": [5]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (ROWS, {"where": {"Sales region": ["Nort"]}}, "Did you mean 'North'"),
        (ROWS, {"where": {"Sales regio": ["North"]}}, "Did you mean 'Sales region'"),
        ("A note\n" + ROWS, {"skip_totals": True}, "Row 2 .* a note"),
        (ROWS + "Bo", {"skip_totals": True}, "Row 5 .* a note"),
    ],
)
def test_what_is_neither_a_total_nor_a_footer_is_still_refused(read, content, options, message):
    with pytest.raises(TableError, match=message):
        read(HEAD + content, Deal, **options)


def test_a_grouped_report_is_read_as_its_rows(read):
    def total(name, amount):
        return [[name, "Sum", None, amount], [None, "Count", 2]]

    report = [
        ["Closed deals"],
        ["Rep  ↑", None, "Deal ID", "Amount", "Closed", "Won"],
        ["Al", None, 1, 5, "2026-01-02", "yes"],
        [None, None, 2, 6, "2026-01-03", "no"],
        *total("Subtotal", 11),
        ["Bo", None, 3, 7, "2026-01-04", "yes"],
        *total("Subtotal", 7),
        *total("Total", 18),
        [],
        ["Do not distribute"],
    ]
    rows = read(workbook(Report=report), Deal, skip_totals=True)
    assert rows == read(HEAD + ROWS, Deal)
    assert rows.left_out == {"total": [5, 6, 8, 9, 10, 11], "footer": [13]}
    assert rows.columns["rep"] == "Rep  ↑"


def test_a_column_may_mix_currencies_if_the_row_keeps_them(read):
    class Priced(BaseModel):
        amount: float
        currency: str

    rows = read('amount\n"USD 1,200.50"\n€7\n8\n', Priced, currencies={"amount": "currency"})
    assert [(row.amount, row.currency) for row in rows] == [(1200.5, "USD"), (7, "€"), (8, "")]
