"""Puts an export's amounts into one currency."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pytest_forklab import ForklabError

CODES = {"€": "EUR", "£": "GBP", "US$": "USD"}
SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"),
    "KR": ("DKK", "NOK", "SEK", "ISK"),
    "¥": ("JPY", "CNY"),
}


class Conversion(NamedTuple):
    currency: str | None
    """None if neither the file nor the user names one."""
    rates: dict[str, float]
    """For each of the file's other currencies, what one unit is worth."""


def code(written: str) -> str:
    written = written.strip().upper()
    return CODES.get(written, written)


def conversion(found: Sequence[str], wanted: str | None, rates: Mapping[str, float]) -> Conversion:
    """`found` are the currencies of the amounts, the commonest first, and "" where a row names none."""
    named = [name for name in found if name]
    wanted, rates = wanted and code(wanted), {code(name): rate for name, rate in rates.items()}
    if len(named) > 1 and "" in found:
        raise ForklabError(f"The amounts are in {' and '.join(named)}, and some have no currency. Fill it in.")
    if rates and not named:
        raise ForklabError(
            "The export names no currency, so --rate has nothing to convert. Map it with --column=currency=..."
        )
    if wanted in rates:
        raise ForklabError(
            f"The amounts are to be in {wanted}, which needs no rate. Give rates for the other currencies."
        )
    rates = {name: rate for name, rate in rates.items() if name in named}
    unrated = [name for name in named if name not in rates]
    if wanted and len(named) == 1 and wanted in SHARED_SIGNS.get(named[0], ()):
        unrated = []
    if rates and not (wanted or unrated):
        raise ForklabError("Every currency in the export has a rate. Say what they convert to with --currency.")
    target = wanted or next(iter(unrated), None)
    if lacking := [name for name in unrated if name != target]:
        flags = " ".join(f"--rate={name}=RATE" for name in lacking)
        raise ForklabError(
            f"The amounts are in {' and '.join(named)}, and must all be in {target} to be added up. "
            f"Give {flags}, where RATE is what one unit is worth in {target}."
        )
    return Conversion(target, dict(rates))
