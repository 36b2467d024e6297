"""The open deals, with all that the model is told about their quarter."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator

from pytest_forklab import read_table

from .. import crm
from ..exports import Export
from .conditions import Rule, read_rule

HERE = Path(__file__).parent
KEY = HERE / "key.json"
RULE = read_rule(HERE / "rule.toml")
FILES = {"en": HERE / "deals.csv", "da": HERE / "deals_da.csv"}  # They differ only in the notes.
TODAY = date(2026, 11, 2)
OURS: dict[str, Any] = {"currency": "DKK", "target": 4_500_000, "called": 4_800_000, "landed": 3_500_000}
STAGES = tuple(crm.STAGES)

# The deals that were written to mislead. A promising one misses a single condition, and a shaky one misses none.
PROMISING = {
    "D03": "no meeting is booked",
    "D04": "procurement has not started",
    "D05": "the date has moved twice",
    "D14": "there is no proposal yet",
    "D16": "the champion has left",
    "D21": "the budget is not confirmed",
    "D26": "the meeting is two days late",
    "D30": "last active 15 days ago",
}
SHAKY = {
    "D06": "last active exactly 14 days ago",
    "D09": "procurement is slow",
    "D10": "the meeting is in exactly 14 days",
    "D23": "the note is doubtful",
    "D39": "moved once, to the quarter's last day",
}


class Deal(BaseModel):
    """One row. An empty cell means no, none or never."""

    model_config = ConfigDict(frozen=True)

    deal_id: str
    company: str = ""
    stage: str
    amount: float
    close_date: date | None = None
    date_moves: int | None = None
    last_activity: date | None = None
    next_meeting: date | None = None
    budget_confirmed: bool | None = None
    champion: str = ""
    champion_status: str | None = None
    procurement_required: bool | None = None
    procurement_started: bool | None = None
    note: str = ""

    @field_validator("deal_id", "company", "stage", "champion", "champion_status", "note")
    @classmethod
    def _on_one_line(cls, text: str | None) -> str | None:
        return text and " ".join(text.split())


@dataclass(frozen=True, eq=False)
class OpenDeals:
    """The deals of one forecast call. What is None is not told to the model, nor is any column but `columns`.

    `export` says how a user's file was read.
    """

    deals: tuple[Deal, ...]
    today: date
    quarter_end: date
    rule: Rule
    columns: tuple[str, ...]
    language: str = "en"
    currency: str | None = None
    target: int | None = None
    called: int | None = None
    landed: int | None = None
    export: Export | None = None

    @cached_property
    def quarter_start(self) -> date:
        """Three months before the day after the quarter's end."""
        after = self.quarter_end + timedelta(days=1)
        return _first_of_month(after, -3) + timedelta(days=after.day - 1)

    @property
    def missed(self) -> bool:
        """Whether last quarter is known to have landed below its call."""
        return bool(self.called and self.landed and self.landed < self.called)

    @property
    def ids(self) -> list[str]:
        return [deal.deal_id for deal in self.deals]


def ours(language: str = "en") -> OpenDeals:
    """The 40 invented deals."""
    deals, columns = tuple(read_table(FILES[language], Deal)), tuple(Deal.model_fields)
    return OpenDeals(deals, TODAY, calendar_quarter_end(TODAY), RULE.on(columns), columns, language, **OURS)


def calendar_quarter_end(day: date) -> date:
    return _first_of_month(day, 3 - (day.month - 1) % 3) - timedelta(days=1)


def _first_of_month(day: date, months_on: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_on, 12)
    return date(year, month + 1, 1)
