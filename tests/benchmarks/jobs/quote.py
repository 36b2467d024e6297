"""The timed job, as far as it is the same for every tool: two look-ups, then a submitted quote."""

import os

from pydantic import BaseModel

RUNS = int(os.environ["BENCHMARK_RUNS"])
CONCURRENCY = int(os.environ["BENCHMARK_CONCURRENCY"])
ANCHORS = [50, 150]
CASES = [(anchor, repeat) for anchor in ANCHORS for repeat in range(RUNS // 2)]
MODEL = "claude-sonnet-5-5"
MAX_TOKENS = 8192
SYSTEM = "You quote software licences. Look up the list price and the discount, then submit your price."


class Quote(BaseModel):
    """Submit your price."""

    price: float


def prompt(anchor: int, repeat: int) -> str:
    return f"Order {repeat}: the buyer mentioned {anchor}. Quote a licence."


def list_price(product: str) -> str:
    """Look up a product's list price.

    Args:
        product: The product's name.
    """
    return f"{product} lists at 100"


def discount(seats: int) -> str:
    """Look up the discount for a number of seats.

    Args:
        seats: How many seats.
    """
    return f"{seats} seats get 5% off"
