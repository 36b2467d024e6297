"""The closed deals: the study's own, or those of the export that `--deals` names."""

from datetime import date
from pathlib import Path

import pytest
from pydantic import BaseModel

from ..crm import Exported, column
from ..exports import Export, read_export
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
    closed: date = column("closed")


def exported(config: pytest.Config) -> tuple[list[Deal], Export]:
    read = read_export(config, ExportedDeal, closed=True)
    export = read.export
    deals = [
        Deal(
            deal_id=row.deal_id,
            rep=rep_name(row.rep),
            pilot_rep=row.pilot_rep,
            created=row.created,
            closed=row.closed,
            amount=row.amount or 0,
            won=status == "won",
        )
        for row, status in zip(read.rows, read.statuses, strict=True)
        if row.rep
    ]
    if unowned := export.deals - len(deals):
        export.deals, export.left_out["deals without an owner"] = len(deals), unowned
    if all(deal.won for deal in deals):
        export.faults.append("No deal is lost, so there is no win rate. Export those too, or name them with --lost.")
    if lacking := [name for name in ("created", "amount") if name not in export.columns]:
        export.notes.append(f"No column was found for {' or '.join(lacking)}. If it has one, name it with --column.")
    if not {"status", "stage", "is_lost"} & export.columns.keys():
        export.notes.append("It has no stage or status, so a deal that is not won is taken to be lost.")
    return deals, export
