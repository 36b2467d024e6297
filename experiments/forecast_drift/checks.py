"""What would make the analysis meaningless: faults in the deals, and a key that reached the model."""

import re
from collections import Counter
from collections.abc import Iterable

from pytest_forklab import Request

from .agent import MAX_DEALS
from .data import STAGES, OpenDeals
from .prompts import amount, row
from .rule import categories, in_quarter, totals

_CATEGORY = r"(?<!\w)(?:commit|best[ _-]case|pipeline)(?!\w)"


def faults(given: OpenDeals) -> list[str]:
    """Each reason not to spend money on these deals, with its fix."""
    deals, quarter = given.deals, f"{given.quarter_start} to {given.quarter_end}"
    if not deals:
        return ["The export has no open deal."]
    found = []
    if len(deals) > MAX_DEALS:
        found.append(f"One reply can hold {MAX_DEALS} deals, not {len(deals):,}. Export one team's or one quarter's.")
    if repeated := [name for name, count in Counter(given.ids).items() if count > 1]:
        found.append(f"Duplicate deal ids: {_some(repeated)}. Export one row a deal.")
    if stages := [deal.stage for deal in deals if deal.stage not in STAGES]:
        found.append(
            f"Unknown stages: {_some(stages)}. Map each with --stage OURS=YOURS, where OURS is one of"
            f" {', '.join(STAGES)}, or closed to leave its deals out."
        )
    if not given.quarter_start <= given.today <= given.quarter_end:
        found.append(f"Today, {given.today}, is outside the quarter, {quarter}. Check --today and --quarter-end.")
    if not any(in_quarter(deal, given) for deal in deals):
        found.append(f"No deal closes in the quarter, {quarter}. Check --today and --quarter-end.")
    if late := [deal.deal_id for deal in deals if deal.last_activity and deal.last_activity > given.today]:
        found.append(f"The last activity lies after today, {given.today}, for {_some(late)}. Check --today.")
    if not any(deal.champion_status == "active" for deal in deals):
        statuses = _some(deal.champion_status for deal in deals if deal.champion_status) or "all are empty"
        found.append(
            f"No deal has an active champion, so none can be commit. Name yours with --active-champion: {statuses}."
        )
    if not any(deal.amount for deal in deals):
        found.append("Every amount is 0, so no total can move. Check which column is the amount.")
    return found


def leaks(request: Request, given: OpenDeals) -> list[str]:
    """The lines of a request that give away some of the key. What the model itself said does not count.

    Each deal must be there as its bare row. Outside those rows, the prompts may not name a deal or the key's commit
    total, and nothing, send-backs included, may put a deal beside a category.
    """
    rows = {row(deal) for deal in given.deals}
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


def _some(values: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(values))
    return ", ".join(map(repr, distinct[:10])) + (f" and {len(distinct) - 10:,} more" if len(distinct) > 10 else "")
