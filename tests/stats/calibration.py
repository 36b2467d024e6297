"""How often verdicts are wrong, on simulated studies whose truth is known.

`python -m tests.stats.calibration` prints the tables in docs/calibration.md.
"""

import argparse
import math
from functools import cache, partial
from random import Random

from pytest_forklab import Design

from .made import sides, study

ALPHA = 0.05
SIZES = (6, 10, 16, 32, 64)
GRADES = (1, 10)


@cache
def design(unit=None, repeats=1, **sizes):
    factors = {name: list("abc"[:size]) if name == "arm" else list(range(size)) for name, size in sizes.items()}
    return Design(**factors, repeats=repeats, unit=unit)


def wrong(estimate, truth):
    """With the bar at the truth, the hardest place: a false `>` supported, and a true `>=` refuted."""
    return (estimate > truth).verdict == "supported", (estimate >= truth).verdict == "refuted"


def rate(chance, n, rng):
    return wrong(study(design(arm=1, repeats=n), lambda **_: {"x": rng.random() < chance}).rate("x"), chance)


def rate_with_errors(n, rng):
    def run(**_):
        hit = rng.random() < 0.6
        return "error" if not hit and rng.random() < 0.5 else {"x": hit}

    return wrong(study(design(arm=1, repeats=n), run).rate("x"), 0.6)


def rates(high, low, n, rng):
    a, b = sides(study(design(arm=2, repeats=n), lambda arm, **_: {"x": rng.random() < (high if arm == "a" else low)}))
    return wrong(a.rate("x") - b.rate("x"), high - low)


def rates_in_cells(gain, n, rng):
    def run(arm, task, repeat):
        return {"x": rng.random() < 0.05 + 0.65 * (task % 2) + gain * (arm == "a")}

    a, b = sides(study(design(arm=2, task=n), run))
    return wrong(a.rate("x") - b.rate("x"), gain)


def overlapping_rates(n, rng):
    runs = study(design(arm=3, repeats=n), lambda arm, **_: {"x": rng.random() < {"a": 0.8, "b": 0.5, "c": 0.2}[arm]})
    return wrong(runs.rate("x") - runs.where(arm="c").rate("x"), 0.3)


def even_grade(rng):
    return rng.randint(*GRADES)


def collapsing_grade(rng):
    """Mean 8: usually 8 to 10, but 1 in an eighth of the runs."""
    return 1 if rng.random() < 0.125 else rng.randint(8, 10)


def mean(draw, truth, bounds, n, rng):
    return wrong(
        study(design(arm=1, repeats=n), lambda **_: {"x": draw(rng)}).mean("x", bounds, approximate=True), truth
    )


def means(cells, n, rng):
    shape = design(arm=2, task=n) if cells else design(arm=2, repeats=n)
    a, b = sides(study(shape, lambda arm, **_: {"x": collapsing_grade(rng) if arm == "a" else even_grade(rng)}))
    return wrong(a.mean("x", GRADES) - b.mean("x", GRADES), 2.5)


def median(n, rng):
    return wrong(study(design(arm=1, repeats=n), lambda **_: {"x": rng.lognormvariate(0, 1)}).median("x"), 1)


def medians(n, rng):
    a, b = sides(study(design(arm=2, repeats=n), lambda arm, **_: {"x": rng.lognormvariate(0, 1) * (1 + (arm == "a"))}))
    return wrong(a.median("x") - b.median("x"), 1)


def clustered_rate(unit, n, rng):
    """Five repeats of each question, with a correlation of 0.5 between them."""
    chances = [rng.betavariate(0.7, 0.3) for _ in range(n)]
    runs = study(design(unit, 5, question=n), lambda question, **_: {"x": rng.random() < chances[question]})
    return wrong(runs.rate("x"), 0.7)


def clustered_rates(n, rng):
    chances = [rng.betavariate(0.7, 0.3) for _ in range(n)]

    def run(arm, question, repeat):
        return {"x": rng.random() < chances[question] * (1 if arm == "a" else 0.5)}

    a, b = sides(study(design("question", 3, arm=2, question=n), run))
    return wrong(a.rate("x") - b.rate("x"), 0.35)


def movement(stratified, n, rng):
    """No effect of the arm on 13 borderline items, which share a mood within a run. Also: was any item named?"""

    def run(arm, repeat, condition=0):
        mood = rng.gauss(condition, 1)
        return {"x": {f"item {item}": mood + rng.gauss(0, 1) > item / 8 for item in range(13)}}

    shape = design(arm=2, condition=2, repeats=math.ceil(n / 4)) if stratified else design(arm=2, repeats=n // 2)
    found = study(shape, run).movement("x", across="arm", within="condition" if stratified else None)
    return found.beyond_noise.verdict == "supported", bool(found.named)


CASES = {
    "rate 0.5": partial(rate, 0.5),
    "rate 0.8": partial(rate, 0.8),
    "rate 0.6, half of the failures lost to errors": rate_with_errors,
    "rates 0.5 - 0.5": partial(rates, 0.5, 0.5),
    "rates 0.9 - 0.3": partial(rates, 0.9, 0.3),
    "rates in shared, unequal cells, no gain": partial(rates_in_cells, 0),
    "rates in shared, unequal cells, gain 0.25": partial(rates_in_cells, 0.25),
    "rates of three arms - one of them": overlapping_rates,
    "bounded mean, even grades": partial(mean, even_grade, 5.5, GRADES),
    "bounded mean, grades that sometimes collapse": partial(mean, collapsing_grade, 8, GRADES),
    "bounded means, independent": partial(means, False),
    "bounded means, in shared cells": partial(means, True),
    "median, lognormal": median,
    "medians, lognormal": medians,
    "rate over n questions x 5 repeats": partial(clustered_rate, "question"),
    "rates paired on n questions x 3 repeats": clustered_rates,
    "movement": partial(movement, False),
    "movement within two conditions": partial(movement, True),
}
CONTROLS = {
    "the collapsing grades without `bounds`": partial(mean, collapsing_grade, 8, None),
    "the questions without `unit`": partial(clustered_rate, None),
}


def shares(name, n, studies):
    """The share of studies with each of the case's two kinds of error."""
    rng = Random(f"{name} {n}")
    errors = [(CASES | CONTROLS)[name](n, rng) for _ in range(studies)]
    return [sum(kind) / studies for kind in zip(*errors, strict=True)]


def allowed(studies):
    """Alpha, and three standard errors of the simulation."""
    return ALPHA + 3 * math.sqrt(ALPHA * (1 - ALPHA) / studies)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    studies = parser.parse_args().studies
    worst = 0.0
    for table in (CASES, CONTROLS):
        print("\n| case |", " | ".join(f"n = {n}" for n in SIZES), "|\n" + "|---" * (len(SIZES) + 1) + "|")
        for name in table:
            found = [shares(name, n, studies) for n in SIZES]
            worst = max(worst, *map(max, found)) if table is CASES else worst
            print(f"| {name} |", " | ".join(f"{100 * a:.1f} / {100 * b:.1f}" for a, b in found), "|", flush=True)
    print(f"\nThe worst case is {worst:.2%}, and {allowed(studies):.2%} is allowed.")
    return int(worst > allowed(studies))


if __name__ == "__main__":
    raise SystemExit(main())
