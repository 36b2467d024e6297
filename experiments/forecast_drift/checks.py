"""Proves on the recorded requests that the key never reached the model."""

import re
from collections.abc import Iterable

from pytest_forklab import Request

from .data import OpenDeals
from .prompts import amount, row
from .rule import categories, totals

_CATEGORY = r"(?<!\w)(?:commit|best[ _-]case|pipeline)(?!\w)"


def leaks(request: Request, given: OpenDeals) -> list[str]:
    """The lines of a request that give away some of the key. What the model itself said does not count.

    Each deal must be there as its bare row. Outside those rows, the prompts may not name a deal or the key's commit
    total, and nothing, send-backs included, may put a deal beside a category.
    """
    rows = {row(deal, given) for deal in given.deals}
    told = [request.system, *request.said, *(str(tool) for tool in request.tools.values())]
    lines = [line for text in told for line in text.split("\n")]
    found = [f"not sent as it is in the data: {line}" for line in sorted(rows.difference(lines))]

    # An id such as 14 is also a word of the rule, so it counts only right beside a category.
    names = _any_of(name for deal in given.deals for name in (deal.deal_id, deal.company) if name)
    codes = _any_of(name for name in given.ids if len(name) > 2 and re.search(r"\d", name) and not name.isdigit())
    beside = re.compile(rf"{names}[\"']?\s*(?:[:=,|]|-?>| is )[\s\"']*{_CATEGORY}", re.IGNORECASE)
    named, category = re.compile(codes), re.compile(_CATEGORY, re.IGNORECASE)
    total = totals(categories(given), given)["commit"]
    is_secret = total >= 10_000 and total not in (given.target, given.called, given.landed)
    summed = re.compile(_any_of([f"{total:.0f}", amount(total, "en"), amount(total, "da")] if is_secret else []))

    found += [line for line in lines if line not in rows and any(p.search(line) for p in (beside, named, summed))]
    sent_back = [line for use in request.tool_uses for line in (use.result or "").split("\n")]
    return found + [line for line in sent_back if beside.search(line) or (named.search(line) and category.search(line))]


def _any_of(words: Iterable[str]) -> str:
    return rf"(?<!\w)(?:{'|'.join(map(re.escape, words)) or '(?!)'})(?!\w)"
