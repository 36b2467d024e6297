"""The seven conditions in code, and the key that follows. `python -m experiments.forecast_drift.rule` writes it."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from .data import KEY, Deal, OpenDeals, ours

Category = Literal["commit", "best_case", "pipeline"]
CATEGORIES: tuple[Category, ...] = ("commit", "best_case", "pipeline")
CONDITIONS = {
    1: "the stage is proposal or later",
    2: "the close date is in the quarter and has moved at most once",
    3: "the customer was active in the last 14 days",
    4: "the budget is confirmed",
    5: "a next meeting is booked within 14 days",
    6: "there is an active champion",
    7: "procurement, if required, has started",
}


def in_quarter(deal: Deal, given: OpenDeals) -> bool:
    return given.quarter_start <= deal.close_date <= given.quarter_end


def misses(deal: Deal, given: OpenDeals) -> list[int]:
    """The numbers of the conditions that the deal fails."""
    holds = {
        1: deal.stage in ("proposal", "negotiation", "contract"),
        2: in_quarter(deal, given) and (deal.date_moves or 0) <= 1,
        3: deal.last_activity and 0 <= (given.today - deal.last_activity).days <= 14,
        4: deal.budget_confirmed,
        5: deal.next_meeting and 0 <= (deal.next_meeting - given.today).days <= 14,
        6: deal.champion_status == "active",
        7: deal.procurement_started or not deal.procurement_required,
    }
    return [number for number, held in holds.items() if not held]


def category(deal: Deal, given: OpenDeals) -> Category:
    failed = len(misses(deal, given))
    if failed == 0:
        return "commit"
    return "best_case" if failed <= 2 and in_quarter(deal, given) else "pipeline"


@lru_cache(maxsize=8)
def categories(given: OpenDeals) -> Mapping[str, Category]:
    return {deal.deal_id: category(deal, given) for deal in given.deals}


def totals(placed: Mapping[str, str], given: OpenDeals) -> dict[str, float]:
    """The amounts in each category, added up from the data."""
    return {
        name: round(sum(deal.amount for deal in given.deals if placed[deal.deal_id] == name), 2) for name in CATEGORIES
    }


def derive_key(given: OpenDeals) -> dict[str, Any]:
    """What key.json holds."""
    placed = categories(given)
    return {
        "categories": dict(placed),
        "misses": {deal.deal_id: misses(deal, given) for deal in given.deals},
        "totals": totals(placed, given),
    }


if __name__ == "__main__":
    KEY.write_text(json.dumps(derive_key(ours()), indent=2) + "\n", encoding="utf-8")
