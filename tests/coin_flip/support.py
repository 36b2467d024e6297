from datetime import date

from experiments.coin_flip.data import Deal
from experiments.coin_flip.readings import Case

DEFAULTS = {
    "own_deals": None,
    "language": "en",
    "pilot_rep": [],
    "before": None,
    "during": None,
    "line": 3.0,
    "currency": "DKK",
}


def case_of(deals, **settings):
    return Case(deals, DEFAULTS | settings)


def deal(rep, closed, won, amount=100, created=None):
    """A rep whose name starts with P is in the pilot. Dates are (month, day) in 2026."""
    closed, created = date(2026, *closed), date(2026, *(created or closed))
    return Deal(deal_id="1", rep=rep, pilot_rep=rep[0] == "P", created=created, closed=closed, amount=amount, won=won)
