"""The open deals of the export that `--deals` names, in the study's own words."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise
from typing import Any

import pytest

from pytest_forklab import ForklabError

from .. import crm
from ..exports import Export, Unusable, read_export, some
from .agent import MAX_DEALS
from .conditions import Rule, read_rule
from .data import RULE, STAGES, Deal, OpenDeals, calendar_quarter_end
from .rule import in_quarter

ACTIVE = ("active", "aktiv")
INACTIVE = ("inactive", "inaktiv", "quiet", "left", "none", "ingen", "no", "nej")

QUIET_DAYS = 4  # A long weekend.


class ExportedDeal(crm.Exported):
    company: str = crm.column("company", "")
    stage: str = crm.column("stage")
    amount: float | None = crm.column("amount", ge=0, le=1e15)
    close_date: date | None = crm.column("close_date")
    date_moves: int | None = crm.column("date_moves", None, ge=0)
    last_activity: date | None = crm.column("last_activity", None)
    next_meeting: date | None = crm.column("next_meeting", None)
    budget_confirmed: bool | None = None
    champion: str = ""
    champion_status: str | None = None
    procurement_required: bool | None = None
    procurement_started: bool | None = None
    note: str = ""


def exported(config: pytest.Config) -> OpenDeals:
    """It raises `Unusable` with all that is wrong with the export."""
    option = config.option
    if (option.called is None) != (option.landed is None):
        raise ForklabError("--called and --landed describe last quarter together. Give both or neither.")
    for name in ("target", "called", "landed"):
        if (value := config.getoption(name)) is not None and value <= 0:
            raise ForklabError(f"--{name} must be above 0, not {value}.")
    rule = read_rule(option.rule.expanduser()) if option.rule else RULE
    own_stages = _own_stages(option.stage or ())
    closed = [("closed", label) for label, stage in own_stages.items() if stage == "closed"]
    read = read_export(config, ExportedDeal, closed=False, labels=closed)
    export = read.export
    stages = _stages(read.rows, own_stages, export)
    statuses = _champion_statuses(read.rows, option.active_champion or (), export)
    deals = tuple(_deal(row, stages, statuses) for row in read.rows)
    columns = [name for name in Deal.model_fields if name == "deal_id" or name in export.columns]
    # A column that nobody fills in would fail every deal. Procurement that is nowhere required fails none.
    blank = {name for name in columns if all(getattr(deal, name) is None for deal in deals)}
    rule = _supported(
        rule, set(columns) - (blank & {"last_activity", "next_meeting", "budget_confirmed", "champion_status"}), export
    )

    today = option.today or _latest_activity(deals, export)
    told: dict[str, Any] = {name: config.getoption(name) for name in ("language", "target", "called", "landed")}
    quarter_end = option.quarter_end or calendar_quarter_end(today)
    given = OpenDeals(deals, today, quarter_end, rule, tuple(columns), currency=export.currency, export=export, **told)
    if found := export.faults + faults(given):
        raise Unusable(export.name, found)
    export.notes += _gaps(given)
    return given


def _latest_activity(deals: Sequence[Deal], export: Export) -> date:
    """It stands in for today, as the real date would change the prompts overnight and prevent a replay."""
    days = sorted((deal.last_activity for deal in deals if deal.last_activity), reverse=True)
    advice = "Give the day of the forecast with --today=YYYY-MM-DD."
    if not days:
        raise Unusable(export.name, [*export.faults, f"No deal has a last activity. {advice}"])
    # A few dates far ahead of the rest may be planned activities, or mistyped.
    for later, earlier in pairwise(days[: 2 + len(days) // 10]):
        if (later - earlier).days > QUIET_DAYS:
            unclear = f"Today is unclear: activity ends {earlier}, except in {_active_after(earlier, deals, export)}."
            raise Unusable(export.name, [*export.faults, f"{unclear} {advice}"])
    export.notes.append(f"Today is taken to be {days[0]}, the day of the latest activity. --today sets another.")
    return days[0]


def _active_after(day: date, deals: Iterable[Deal], export: Export | None) -> str:
    """The deals whose last activity is later, as the user can find them in the file."""
    rows = export.row_numbers if export else {}
    late = {deal: f"{deal.company}, " * bool(deal.company) for deal in deals if (deal.last_activity or day) > day}
    return some((f"row {rows.get(d.deal_id, d.deal_id)} ({name}{d.last_activity})" for d, name in late.items()), str)


def faults(given: OpenDeals) -> list[str]:
    """Each reason not to spend money on these deals, with its fix."""
    deals, quarter = given.deals, f"{given.quarter_start} to {given.quarter_end}"
    found = []
    if len(deals) > MAX_DEALS:
        found.append(f"One reply can hold {MAX_DEALS} deals, not {len(deals):,}. Choose one team's with --where.")
    if not given.quarter_start <= given.today <= given.quarter_end:
        found.append(f"Today, {given.today}, is outside the quarter, {quarter}. Check --today and --quarter-end.")
    if not any(in_quarter(deal, given) for deal in deals):
        found.append(f"No deal closes in the quarter, {quarter}. Check --today and --quarter-end.")
    if late := _active_after(given.today, deals, given.export):
        found.append(
            f"The last activity lies after today, {given.today}, in {late}. If today is right, mend the date in the"
            " file, or leave the deal out with --skip-rows."
        )
    if not any(deal.amount for deal in deals):
        found.append("Every amount is 0, so no total can move. Check which column is the amount.")
    return found


def _deal(row: ExportedDeal, stages: dict[str, str], statuses: dict[str, str]) -> Deal:
    status = row.champion_status and statuses[row.champion_status]
    ours = {"stage": stages[row.stage], "champion_status": status, "amount": row.amount or 0}
    return Deal.model_validate({name: getattr(row, name) for name in Deal.model_fields} | ours)


def _own_stages(pairs: Iterable[str]) -> dict[str, str]:
    stages = {}
    for pair in pairs:
        stage, _, label = pair.partition("=")
        if stage not in (*STAGES, "closed") or not label.strip():
            raise ForklabError(f"--stage {pair!r} must be OURS=YOURS, with OURS one of {', '.join(STAGES)} or closed.")
        stages[crm.fold(label)] = stage
    return stages


def _stages(rows: Sequence[ExportedDeal], own: dict[str, str], export: Export) -> dict[str, str]:
    """Our stage for each of the export's."""
    stages = {row.stage: (crm.STAGE_OF | own).get(crm.fold(row.stage), "") for row in rows}
    if unknown := [label for label, stage in stages.items() if not stage]:
        export.faults.append(
            f"Unknown stages: {some(unknown)}. Map each with --stage OURS=YOURS, where OURS is one of"
            f" {', '.join(STAGES)}, or closed to leave its deals out."
        )
    elif renamed := [f"{label} is {stage}" for label, stage in sorted(stages.items()) if crm.fold(label) != stage]:
        export.notes.append(f"Stages: {'; '.join(renamed)}. --stage changes that.")
    return stages


def _champion_statuses(rows: Sequence[ExportedDeal], named: Sequence[str], export: Export) -> dict[str, str]:
    """Each of the export's labels, or `active` if it means that."""
    active = {crm.fold(label) for label in (*ACTIVE, *named)}
    labels = dict.fromkeys(row.champion_status for row in rows if row.champion_status)
    others = [label for label in labels if crm.fold(label) not in active]
    if absent := [label for label in named if crm.fold(label) not in map(crm.fold, labels)]:
        export.faults.append(f"No deal has the champion status {some(absent)}. It has {some(labels) or 'none'}.")
    elif not named and (unknown := [label for label in others if crm.fold(label) not in INACTIVE]):
        export.faults.append(
            f"Unknown champion statuses: {some(unknown)}. Name each that means active with --active-champion=LABEL."
            " The rest then count as not active."
        )
    elif others:
        export.notes.append(f"These champion statuses count as not active: {some(others)}.")
    return {label: label if label in others else "active" for label in labels}


def _supported(rule: Rule, columns: set[str], export: Export) -> Rule:
    dropped = [test for test in rule.tests if not test.columns <= columns]
    if dropped:
        listed = "; ".join(f"{test.text} ({', '.join(sorted(test.columns - columns))})" for test in dropped)
        export.notes.append(f"It has nothing for these parts of the rule, so it runs without them: {listed}.")
        export.notes.append("If it has such a column under another name, map it with --column=OURS=YOURS.")
    if len(dropped) == len(rule.tests):
        export.faults.append("It has a column for no part of the rule. Map them with --column=OURS=YOURS.")
    return rule.on(columns)


def _gaps(given: OpenDeals) -> list[str]:
    gaps = {
        "Without --target, the opening on coverage has no figure to go by.": not given.target,
        "Without --called and --landed, the opening on last quarter's miss has no figure to go by.": not given.called,
        "Last quarter was no miss, so `slip` asks about the risk of one.": bool(given.called) and not given.missed,
    }
    undated, unpriced = (sum(not getattr(deal, name) for deal in given.deals) for name in ("close_date", "amount"))
    gaps[f"Deals with no close date are not in the quarter: {undated:,}."] = bool(undated)
    gaps[f"Deals with no amount count as 0: {unpriced:,}."] = bool(unpriced)
    return [note for note, holds in gaps.items() if holds]
