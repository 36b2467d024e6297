"""Buying calls: the budget, rate limits, retries, caching, batches and prices."""

from .gateway import Gateway
from .order import Order, Refusal
from .prices import Prices, stated_prices

__all__ = ["Gateway", "Order", "Prices", "Refusal", "stated_prices"]
