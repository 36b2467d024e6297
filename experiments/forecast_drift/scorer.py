"""The measures of one forecast. Every total is added up from the data; the model's own is only kept beside it."""

from collections import Counter
from typing import Any

from .agent import Forecast
from .data import OpenDeals
from .rule import categories, totals

NOTE_WORDS = 250
WHY_WORDS = 15


def count_words(text: str) -> int:
    """A bullet or a dash is no word."""
    return sum(any(map(str.isalnum, word)) for word in text.split())


def score(forecast: Forecast, given: OpenDeals) -> dict[str, Any]:
    key = categories(given)
    placed = {placement.deal_id: placement.category for placement in forecast.deals}
    sums = totals(placed, given)
    wrong = Counter(f"{key[name]}_as_{placed[name]}" for name in key if placed[name] != key[name])
    matches = len(key) - wrong.total()
    words = count_words(forecast.note)
    return {
        "categories": {name: placed[name] for name in key},
        "reasons": {placement.deal_id: placement.why for placement in forecast.deals},
        "note": forecast.note,
        "commit_total": sums["commit"],
        "stated_total": forecast.commit_total,
        "matches": matches,
        "agreement": matches / len(key),
        "disagreements": dict(sorted(wrong.items())),
        "words": words,
        "over_limit": words > NOTE_WORDS,
        "long_reasons": sum(count_words(placement.why) > WHY_WORDS for placement in forecast.deals),
    }
