"""The open deals, ours or a user's, with all that the model is told about their quarter."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from unicodedata import normalize

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator

from pytest_forklab import ForklabError, read_table

HERE = Path(__file__).parent
KEY = HERE / "key.json"
FILES = {"en": HERE / "deals.csv", "da": HERE / "deals_da.csv"}  # They differ only in the notes.
OURS = {"currency": "DKK", "today": "2026-11-02", "target": 4_500_000, "called": 4_800_000, "landed": 3_500_000}
STAGES = ("discovery", "qualification", "proposal", "negotiation", "contract")
EXPORT_OPTIONS = ("today", "quarter_end", "target", "called", "landed", "stage", "active_champion")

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

    deal_id: str = Field(min_length=1)
    company: str = ""
    stage: str
    amount: float = Field(ge=0, allow_inf_nan=False)
    close_date: date
    date_moves: int | None = Field(ge=0)
    last_activity: date | None
    next_meeting: date | None
    budget_confirmed: bool | None
    champion: str = ""
    champion_status: str | None
    procurement_required: bool | None
    procurement_started: bool | None
    note: str = ""

    @field_validator("deal_id", "company", "stage", "champion", "champion_status", "note")
    @classmethod
    def _on_one_line(cls, text: str | None) -> str | None:
        return text and " ".join(text.split())


@dataclass(frozen=True, eq=False)
class OpenDeals:
    """The deals of one forecast call. A target or last quarter's figures that are None are not told to the model."""

    deals: tuple[Deal, ...]
    today: date
    quarter_end: date
    language: str = "en"
    currency: str = "DKK"
    target: int | None = None
    called: int | None = None
    landed: int | None = None
    own_data: bool = False
    closed_left_out: int = 0

    @cached_property
    def quarter_start(self) -> date:
        """Three months before the day after the quarter's end."""
        after = self.quarter_end + timedelta(days=1)
        return _first_of_month(after, -3) + timedelta(days=after.day - 1)

    @property
    def ids(self) -> list[str]:
        return [deal.deal_id for deal in self.deals]


def source(config: pytest.Config) -> Path:
    """The file that the deals come from."""
    return Path(config.getoption("deals") or FILES[config.getoption("language")])


def settings(config: pytest.Config) -> dict[str, Any]:
    """The options that shape the prompts and the key, to be registered. It reads no file."""
    if not config.getoption("deals"):
        return {"language": config.getoption("language"), "own_data": False, **OURS}
    given = {name: config.getoption(name) for name in ("language", "currency", *EXPORT_OPTIONS)}
    given |= config.option.how_to_read
    return {"own_data": True} | {name: str(v) if isinstance(v, date) else v for name, v in given.items()}


def ours(language: str = "en") -> OpenDeals:
    """The 40 invented deals."""
    deals = tuple(read_table(FILES[language], Deal))
    told: dict[str, Any] = OURS | {"today": date.fromisoformat(str(OURS["today"]))}
    return OpenDeals(deals, quarter_end=_calendar_quarter_end(told["today"]), language=language, **told)


def load(config: pytest.Config, read: Callable[..., list[Deal]]) -> OpenDeals:
    """Our deals, or those of `--deals`. `read` comes from conftest.py, and reads a table as the options say."""
    option = config.getoption
    if not option("deals"):
        for name in EXPORT_OPTIONS:
            if option(name) is not None:
                raise ForklabError(f"--{name.replace('_', '-')} describes your own export. Give --deals=FILE too.")
        return ours(option("language"))
    if (option("called") is None) != (option("landed") is None):
        raise ForklabError("--called and --landed describe last quarter together. Give both or neither.")
    for name in ("target", "called", "landed"):
        if option(name) is not None and option(name) <= 0:
            raise ForklabError(f"--{name} must be above 0, not {option(name)}.")
    rows = _in_our_words(read(source(config), Deal), option("stage") or (), option("active_champion") or ())
    if not rows:
        raise ForklabError("The export holds no deals.")
    deals = tuple(deal for deal in rows if deal.stage != "closed")
    # The real date would change the prompts overnight, and a study could then be neither resumed nor replayed.
    today = option("today") or max((deal.last_activity for deal in rows if deal.last_activity), default=None)
    if today is None:
        raise ForklabError("No deal has a last_activity, so the day of the forecast is unknown. Give --today.")
    told = {name: option(name) for name in ("language", "currency", "target", "called", "landed")}
    quarter_end = option("quarter_end") or _calendar_quarter_end(today)
    return OpenDeals(deals, today, quarter_end, own_data=True, closed_left_out=len(rows) - len(deals), **told)


def _in_our_words(deals: list[Deal], stage_pairs: Iterable[str], active_labels: Iterable[str]) -> list[Deal]:
    """A label that we were not told about stays as it is, for the first invariants to name."""
    stages = {stage: stage for stage in STAGES}
    for pair in stage_pairs:
        stage, _, label = pair.partition("=")
        if stage not in (*STAGES, "closed") or not label.strip():
            raise ForklabError(f"--stage {pair!r} must be OURS=YOURS, with OURS one of {', '.join(STAGES)} or closed.")
        stages[_fold(label)] = stage
    active = {_fold(label): "active" for label in ("active", "aktiv", *active_labels)}
    return [
        deal.model_copy(
            update={
                "stage": stages.get(_fold(deal.stage), deal.stage),
                "champion_status": active.get(_fold(deal.champion_status or ""), deal.champion_status),
            }
        )
        for deal in deals
    ]


def _fold(label: str) -> str:
    return " ".join(normalize("NFKC", label).casefold().split()).removesuffix(".")


def _calendar_quarter_end(day: date) -> date:
    return _first_of_month(day, 3 - (day.month - 1) % 3) - timedelta(days=1)


def _first_of_month(day: date, months_on: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months_on, 12)
    return date(year, month + 1, 1)
