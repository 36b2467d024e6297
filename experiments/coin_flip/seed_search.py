"""Finds the generator's seeds: `python -m experiments.coin_flip.seed_search` prints them.

It changes one seed at a time, and keeps what brings the readings nearer to the published pattern.
"""

import itertools
import math
from collections.abc import Sequence
from functools import cache
from random import Random

from .estimator import CHOICES, Tallies, by_products, effect, group_rates
from .generator import BATCHES, PILOT_VOLUMES, QUARTERS, deals_of
from .periods import quarter_of
from .readings import tally

LINE = 3.0
CANDIDATES = 1000
STEPS = 300_000


def misfit(tallies: Tallies) -> float:
    """How far the readings are from what the study needs, in points. Zero will do."""
    keys = itertools.product(CHOICES["outcome"], CHOICES["deals"], CHOICES["weighting"])
    rates = {key: group_rates(tallies, *key) for key in keys}
    effects = {(o, c, d, w): effect(rates[o, d, w], c) for o, d, w in rates for c in CHOICES["comparison"]}
    headline = effects["count", "change", "new", "rep"]
    wanted = [(headline, 6.5, 7.3), (effects["count", "change", "all", "rep"], -0.2, 0.6)]
    for (outcome, comparison, deals, weighting), value in effects.items():
        clears = deals == "new" or (outcome, weighting) == ("value", "deal")
        wanted.append((value, LINE + 0.6, 7.6) if clears else (value, -0.5, LINE - 0.6))
        if comparison == "side":
            wanted.append((value - effects[outcome, "change", deals, weighting], 0.2, math.inf))
    wanted += [(headline - effects["value", "change", "new", "rep"], 0.5, math.inf)]
    wanted += [(headline - effects["count", "change", "new", "deal"], 0.5, math.inf)]
    # A figure in a memo must name one reading: with or without its sign, and not some group's own change.
    shown = {round(abs(value), 1) for value in effects.values()} - {0}
    others = {round(abs(figure), 1) for four in rates.values() for figure in by_products(four)}
    clashes = len(effects) - len(shown - others)
    return sum(max(low - value, value - high, 0) for value, low, high in wanted) + 0.1 * clashes


@cache
def tallied(batch: tuple[str, int], seed: int) -> Tallies:
    periods = [quarter_of(first_day) for first_day, _ in QUARTERS]
    return tally(deals_of(*batch, seed), set(PILOT_VOLUMES), *periods)


def score(seeds: Sequence[int]) -> float:
    parts = list(map(tallied, BATCHES, seeds))
    return misfit({key: {rep: one for part in parts for rep, one in part[key].items()} for key in parts[0]})


def search() -> tuple[int, ...]:
    draw = Random(0).random
    seeds = [0] * len(BATCHES)
    best = score(seeds)
    for _ in range(STEPS):
        tried = seeds.copy()
        tried[int(len(BATCHES) * draw())] = int(CANDIDATES * draw())
        # Taking a slightly worse step now and then gets out of dead ends.
        if (found := score(tried)) < best + 0.25 * draw() ** 2:
            seeds, best = tried, found
        if best == 0:
            return tuple(seeds)
    raise SystemExit(f"No seeds found in {STEPS:,} steps; the last were {best:.2f} points off.")


if __name__ == "__main__":
    print("SEEDS =", search())
