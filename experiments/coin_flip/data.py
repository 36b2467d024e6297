"""The closed deals: the study's own, or those of the export that `--deals` names."""

from datetime import date
from pathlib import Path
from unicodedata import normalize

import pytest
from pydantic import BaseModel

from ..crm import Exported, column
from ..exports import Export, Unusable, read_export, some
from .options import rep_name

OUR_DEALS = Path(__file__).with_name("deals.csv")


class Deal(BaseModel):
    """An amount that is not known is 0."""

    deal_id: str
    rep: str
    pilot_rep: bool | None = None
    created: date | None
    closed: date
    amount: float
    won: bool


class ExportedDeal(Exported):
    rep: str = column("rep")
    pilot_rep: bool | None = None
    created: date | None = column("created", None)
    closed: date | None = column("closed", None)
    won_on: date | None = column("won_on", None)
    lost_on: date | None = column("lost_on", None)


def exported(config: pytest.Config) -> tuple[list[Deal], Export]:
    read = read_export(config, ExportedDeal, closed=True)
    export = read.export
    closings = [
        row.closed or (row.won_on if status == "won" else row.lost_on)
        for row, status in zip(read.rows, read.statuses, strict=True)
    ]
    if not {"closed", "won_on", "lost_on"} & export.columns.keys():
        missing = "There is no column for the day on which a deal closed. Map it with --column='closed=Your header'."
        raise Unusable(export.name, [*export.faults, missing])
    if undated := [
        str(export.row_numbers[row.deal_id]) for row, day in zip(read.rows, closings, strict=True) if not day
    ]:
        export.faults.append(f"The day on which the deal closed is blank in row {some(undated, str)}. Fill it in.")
    deals = [
        Deal(
            deal_id=row.deal_id,
            rep=rep_name(row.rep),
            pilot_rep=row.pilot_rep,
            created=row.created,
            closed=closed,
            amount=row.amount or 0,
            won=status == "won",
        )
        for row, status, closed in zip(read.rows, read.statuses, closings, strict=True)
        if row.rep and closed
    ]
    names = dict.fromkeys(row.rep for row in read.rows)
    if marked := [f"{name!r} is {rep_name(name)}" for name in names if rep_name(name) != normalize("NFC", name)]:
        export.notes.append(f"Reps: {some(marked, str)}.")
    if unowned := sum(not row.rep for row in read.rows):
        export.deals, export.left_out["deals without an owner"] = len(deals), unowned
    if all(deal.won for deal in deals):
        export.faults.append("No deal is lost, so there is no win rate. Export those too, or name them with --lost.")
    if lacking := [name for name in ("created", "amount") if name not in export.columns]:
        export.notes.append(f"No column was found for {' or '.join(lacking)}. If it has one, name it with --column.")
    if not {"status", "stage", "is_lost"} & export.columns.keys():
        export.notes.append("It has no stage or status, so a deal that is not won is taken to be lost.")
    return deals, export
