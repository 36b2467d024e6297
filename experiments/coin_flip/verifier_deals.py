"""For the verifier: the readings, worked out afresh from the deals file."""

import csv
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from unicodedata import normalize

Json = dict[str, Any]

FORKS = {
    "outcome": ["count", "value"],
    "comparison": ["change", "side"],
    "deals": ["all", "new"],
    "weighting": ["rep", "deal"],
}
TRUTH = {"yes": True, "ja": True, "true": True, "1": True, "no": False, "nej": False, "false": False, "0": False}


def name_of(choice: Json) -> str:
    return "/".join(str(choice[fork]).lower() for fork in FORKS)


def rows_of(file: Path, settings: Json) -> Iterator[Json]:
    if settings["decimal"] == "," or settings["encoding"] or settings["skip_rows"]:
        raise ValueError("not a plain file")
    ours = {theirs.strip().lower(): own.strip() for own, theirs in (pair.split("=", 1) for pair in settings["column"])}
    with file.open(encoding="utf-8-sig", newline="") as text:
        rows = csv.reader(normalize("NFC", line) for line in text)
        header = [ours.get(name, name) for name in (cell.strip().lower() for cell in next(rows))]
        yield from (dict(zip(header, map(str.strip, row), strict=True)) for row in rows if any(row))


def truth_of_won(settings: Json) -> dict[str, bool]:
    return TRUTH | {label.lower(): kind == "won" for kind in ("won", "lost") for label in settings[kind]}


def period_of(text: str) -> tuple[date, date]:
    if ".." in text:
        first, last = text.split("..")
        return date.fromisoformat(first), date.fromisoformat(last)
    year, quarter = int(text[:4]), int(text[-1])
    return date(year, 3 * quarter - 2, 1), date(year + quarter // 4, 3 * quarter % 12 + 1, 1) - timedelta(1)


def from_deals(file: Path, settings: Json) -> tuple[Json, dict[str, float]]:
    """The overview of the deals, and the 16 effects."""
    truth, deals = truth_of_won(settings), []
    for row in rows_of(file, settings):
        if row["rep"].endswith((")", "]")):
            raise ValueError("not a plain file")
        pilot = (
            letters(row["rep"]) in map(letters, settings["pilot_rep"])
            if settings["pilot_rep"]
            else TRUTH[row["pilot_rep"].lower()]
        )
        days = date.fromisoformat(row["created"]), date.fromisoformat(row["closed"])
        deals.append(
            ("pilot" if pilot else "others", row["rep"], *days, float(row["amount"]), truth[row["won"].lower()])
        )
    quarters = sorted({f"{day.year}Q{(day.month + 2) // 3}" for day in {deal[3] for deal in deals}})
    named = [settings["before"], settings["during"]] if settings["before"] else quarters
    periods = dict(zip(["before", "during"], map(period_of, named), strict=True))

    books: dict[str, dict[str, list[tuple[float, bool, bool]]]] = defaultdict(lambda: defaultdict(list))
    for side, rep, created, closed, amount, won in deals:
        for when, (first, last) in periods.items():
            if first <= closed <= last:
                books[f"{side}_{when}"][rep].append((amount, won, created >= first))

    effects = {}
    for outcome, which, weighting in itertools.product(FORKS["outcome"], FORKS["deals"], FORKS["weighting"]):
        rate = {}
        for group, book in books.items():
            sales = [
                [(a if outcome == "value" else 1, w) for a, w, new in own if new or which == "all"]
                for own in book.values()
            ]
            pools = sales if weighting == "rep" else [list(itertools.chain(*sales))]
            shares = [sum(x for x, w in pool if w) / whole for pool in pools if (whole := sum(x for x, _ in pool))]
            rate[group] = 100 * sum(shares) / len(shares)
        gains = [rate[f"{side}_during"] - rate[f"{side}_before"] for side in ("pilot", "others")]
        effects[f"{outcome}/change/{which}/{weighting}"] = gains[0] - gains[1]
        effects[f"{outcome}/side/{which}/{weighting}"] = rate["pilot_during"] - rate["others_during"]

    groups = {}
    for group, book in books.items():
        amounts, _, new = zip(*itertools.chain(*book.values()), strict=True)
        groups[group] = {
            "closed": len(amounts),
            "of_which_created_earlier": new.count(False),
            "amount": round(math.fsum(amounts)),
            "largest_amount": round(max(amounts)),
            "fewest_deals_of_a_rep": min(map(len, book.values())),
            "most_deals_of_a_rep": max(map(len, book.values())),
        }
    counted = sum(group["closed"] for group in groups.values())
    return {
        "line_pp": settings["line"],
        "currency": settings["currency"],
        "periods": {when: f"{first}..{last}" for when, (first, last) in periods.items()},
        "reps": {side: len({*books[f"{side}_before"], *books[f"{side}_during"]}) for side in ("pilot", "others")},
        "closed_deals": counted,
        "left_out_as_closed_in_neither_period": len(deals) - counted,
        "groups": groups,
    }, effects


def readings_table(effects: dict[str, float], line: float, forks: Json) -> Json:
    choices = [dict(zip(forks, options, strict=True)) for options in itertools.product(*forks.values())]
    clears = {name: effect >= line for name, effect in effects.items()}
    flips = {
        fork: sum(clears[name_of(one)] != clears[name_of(one | {fork: options[0]})] for one in choices)
        for fork, options in forks.items()
    }
    leaders = [fork for fork in forks if flips[fork] == max(flips.values()) > 0]
    return {
        "threshold": line,
        "forks": forks,
        "readings": [{"choice": c, "effect": effects[name_of(c)], "clears": clears[name_of(c)]} for c in choices],
        "split": bool(leaders),
        "deciding": leaders[0] if leaders else None,
        "tied": leaders if len(leaders) > 1 else [],
        "flips": flips,
    }


def letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()
