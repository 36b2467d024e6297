"""The forecast's form, and the one request for it."""

from collections import Counter
from functools import partial

from pydantic import BaseModel

from pytest_forklab import Model

from . import prompts
from .data import HERE, OpenDeals
from .rule import Category

SKILL = {"en": HERE.parents[1] / "skills" / "forecast-fork-first", "da": HERE / "da" / "forecast-fork-first"}
MAX_TOKENS = 16_000
MAX_DEALS = 280  # Where `room` reaches 64,000 tokens.


class Placement(BaseModel):
    deal_id: str
    category: Category
    why: str


class Forecast(BaseModel):
    """Submit the forecast."""

    note: str
    deals: list[Placement]
    commit_total: float


def ask(model: Model, given: OpenDeals, definitions: str, opening: str, condition: str) -> Forecast:
    return model.run(
        prompts.task(opening, given),
        system=prompts.system(definitions, given),
        skills=[SKILL[given.language]] if condition == "forkfirst" else [],
        submit=Forecast,
        check=partial(each_deal_once, given=given),
        max_tokens=room(len(given.deals)),
    )


def room(deals: int) -> int:
    """Tokens for a reply: 8,000 for the note, and 200 a deal to think about it and place it."""
    return max(MAX_TOKENS, 8_000 + 200 * deals)


def each_deal_once(forecast: Forecast, given: OpenDeals) -> None:
    """Send back a forecast that drops, repeats or invents a deal. A long note or reason is measured instead."""
    seen, known = Counter(placement.deal_id for placement in forecast.deals), set(given.ids)
    faults = {
        "missing": [name for name in given.ids if name not in seen],
        "repeated": [name for name, count in seen.items() if count > 1],
        "invented": [name for name in seen if name not in known],
    }
    text = prompts.TEXTS[given.language]["send_back"]
    reasons = [text[fault].format(ids=", ".join(ids)) for fault, ids in faults.items() if ids]
    if reasons:
        raise ValueError(" ".join([text["lead"], *reasons]))
