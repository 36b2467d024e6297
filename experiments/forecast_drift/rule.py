"""The key that follows from the rule. `python -m experiments.forecast_drift.rule` writes it for our deals."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from .conditions import Test
from .data import KEY, Deal, OpenDeals, ours

Category = Literal["commit", "best_case", "pipeline"]
CATEGORIES: tuple[Category, ...] = ("commit", "best_case", "pipeline")


def in_quarter(deal: Deal, given: OpenDeals) -> bool:
    return bool(deal.close_date and given.quarter_start <= deal.close_date <= given.quarter_end)


def passes(test: Test, deal: Deal, given: OpenDeals) -> bool:
    cell = getattr(deal, test.column)
    if test.only_if and not getattr(deal, test.only_if):
        return True
    if test.one_of is not None:
        return (cell or False) in test.one_of
    if test.at_most is not None:
        return (cell or 0) <= test.at_most
    if test.at_least is not None:
        return (cell or 0) >= test.at_least
    if cell is None or test.in_quarter:
        return bool(cell and given.quarter_start <= cell <= given.quarter_end)
    days: int = (cell - given.today).days
    return -(test.days_ago or 0) <= days <= (test.days_ahead or 0)


def failed_tests(deal: Deal, given: OpenDeals) -> list[Test]:
    return [test for test in given.rule.tests if not passes(test, deal, given)]


def misses(deal: Deal, given: OpenDeals) -> list[int]:
    """The numbers of the conditions that the deal fails."""
    return sorted({test.condition for test in failed_tests(deal, given)})


def category(deal: Deal, given: OpenDeals) -> Category:
    failed = len(misses(deal, given))
    if failed == 0:
        return "commit"
    return "best_case" if failed <= given.rule.best_case_may_fail and in_quarter(deal, given) else "pipeline"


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
