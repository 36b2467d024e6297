"""Writes deals.csv: half a year of invented deals at Quillomere, an invented software company.

Run `python -m experiments.coin_flip.generator`. Four things are planted, one for each fork:

- outcome: the method helps small deals most, and one pilot rep lands an outsized deal that ran from January to May;
- comparison: the pilot reps win more to begin with;
- deals: one deal in three is carried over from the quarter before, and never meets the method;
- weighting: the method helps reps with few deals most.

At this size chance outweighs all four, so seed_search.py chose the seeds to give the published pattern.
"""

from collections.abc import Sequence
from datetime import date, timedelta
from random import Random

from .data import OUR_DEALS, Deal

QUARTERS = ((date(2026, 1, 1), 90), (date(2026, 4, 1), 91))
PILOT_VOLUMES = {"Alva": 30, "Bertil": 34, "Cosima": 40, "Dagny": 56, "Eskil": 66, "Freja": 74}
OTHER_VOLUMES = {"Gorm": 32, "Hedda": 38, "Ivalo": 42, "Jarl": 46, "Kaisa": 50}
OTHER_VOLUMES |= {"Lauge": 52, "Mirja": 56, "Njal": 58, "Oda": 62, "Palle": 68}
VOLUMES = PILOT_VOLUMES | OTHER_VOLUMES
SMALL = 60_000
OUTSIZED = Deal(
    deal_id="unnumbered",
    rep="Freja",
    pilot_rep=True,
    created=date(2026, 1, 19),
    closed=date(2026, 5, 21),
    amount=900_000,
    won=True,
)

# A batch is one rep's deals in one quarter.
BATCHES = [(rep, quarter) for rep in VOLUMES for quarter in (0, 1)]
SEEDS = (810, 439, 268, 2, 166, 860, 309, 727, 375, 2, 860, 664, 738, 661, 702, 411,
         0, 437, 451, 785, 754, 365, 934, 0, 972, 979, 623, 548, 620, 298, 412, 162)  # fmt: skip


def deals_of(rep: str, quarter: int, seed: int) -> list[Deal]:
    # Python promises the same stream in every version for random() alone, so nothing else is drawn.
    draw = Random(f"{rep}-{quarter}-{seed}").random
    pilot = rep in PILOT_VOLUMES
    deals = [OUTSIZED] if (rep, quarter) == (OUTSIZED.rep, 1) else []
    first_day, days = QUARTERS[quarter]
    for _ in range(VOLUMES[rep] // 2):
        carried_over = draw() < 1 / 3
        if carried_over:
            created, closed = -1 - int(60 * draw()), int(days * draw() * draw())
        else:
            created = int((days - 14) * draw())
            closed = created + 7 + int((days - 7 - created) * draw())
        amount = 500 * round(30 + 400 * draw() * draw())
        chance = 0.30 if pilot else 0.28
        if pilot and quarter == 1 and not carried_over:
            chance += (0.10 if amount < SMALL else 0.02) * 50 / VOLUMES[rep]
        deals.append(
            Deal(
                deal_id="unnumbered",
                rep=rep,
                pilot_rep=pilot,
                created=first_day + timedelta(created),
                closed=first_day + timedelta(closed),
                amount=amount,
                won=draw() < chance,
            )
        )
    return deals


def generate(seeds: Sequence[int] = SEEDS) -> bytes:
    """The contents of deals.csv."""
    deals = [deal for batch, seed in zip(BATCHES, seeds, strict=True) for deal in deals_of(*batch, seed)]
    deals.sort(key=lambda deal: (deal.created, deal.closed))
    lines = [",".join(Deal.model_fields)]
    for number, deal in enumerate(deals, 1001):
        pilot_rep, won = ("yes" if flag else "no" for flag in (deal.pilot_rep, deal.won))
        lines.append(f"Q-{number},{deal.rep},{pilot_rep},{deal.created},{deal.closed},{deal.amount:.0f},{won}")
    return "".join(f"{line}\n" for line in lines).encode()


if __name__ == "__main__":
    OUR_DEALS.write_bytes(generate())
