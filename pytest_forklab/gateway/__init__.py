"""Buying calls: the budget, rate limits, retries, caching, batches and prices."""

from .buyer import Order
from .gateway import Gateway
from .ledger import Refusal
from .prices import Prices, stated_prices

__all__ = ["Gateway", "Order", "Prices", "Refusal", "stated_prices"]
