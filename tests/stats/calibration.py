"""How often verdicts are wrong, and what they cost. `make calibration` prints what docs/calibration.md sums up."""

import argparse
import math
import re
from random import Random

from .cases import ALPHA, CASES, CONTROLS, Simulation, at_looks, design, gap_over
from .made import sides

COLUMNS = ((6, False), (16, False), (64, False), (16, True), (64, True))
# Runs a side, and the gap around 0.5 that they find in about 80% of studies without looks.
PLANNED = {32: 0.333, 64: 0.221, 200: 0.129}


def wrong_share(name, n, loses, studies):
    """The share of studies with the commoner of the case's two kinds of error."""
    sim = Simulation(Random(f"{name} {n} {loses}"), loses)
    errors = [(CASES | CONTROLS)[name](n, sim) for _ in range(studies)]
    return max(sum(kind) for kind in zip(*errors, strict=True)) / studies


def allowed(studies):
    """Alpha, and three standard errors of the simulation."""
    return ALPHA + 3 * math.sqrt(ALPHA * (1 - ALPHA) / studies)


def power_of_wins(studies, tasks=24):
    """How often `wins` finds a gain of one point in whole grades, where the tasks' gains have an sd of 1.5."""
    sim = Simulation(Random("wins"))

    def grade(arm, **_):
        return 5 if arm == "b" else 6 + round(sim.rng.gauss(0, math.sqrt(1.5**2 - 1 / 12)))

    found = (sides(sim.study(design("task", arm=2, task=tasks), grade)) for _ in range(studies))
    return sum((a.wins(b, "x") > 0.5).verdict == "supported" for a, b in found) / studies


def savings(n, gain, looks, studies):
    """The share of studies that support a gain in two rates, and the share of the runs that they buy."""
    sim = Simulation(Random(f"looks {n} {gain}"))
    shape = design(arm=2, repeats=n, looks=looks)
    made = (sim.study(shape, lambda arm, **_: sim.hit(0.5 + gain * ((arm == "a") - 0.5))) for _ in range(studies))
    found = [at_looks(gap_over(0), runs) for runs in made]
    return sum(verdict == "supported" for verdict, _ in found) / studies, sum(k for _, k in found) / 4 / studies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--only", default="", metavar="PATTERN", help="the cases whose name matches, and nothing else")
    options = parser.parse_args()
    studies = options.studies
    worst = 0.0
    heads = [f"{'with losses, ' * loses}n = {n}" for n, loses in COLUMNS]
    for table in (CASES, CONTROLS):
        print("\n| case |", " | ".join(heads), "|\n" + "|---" * (len(heads) + 1) + "|")
        for name in filter(re.compile(options.only).search, table):
            found = [wrong_share(name, n, loses, studies) for n, loses in COLUMNS]
            worst = max(worst, *found) if table is CASES else worst
            print(f"| {name} |", " | ".join(f"{100 * share:.1f}" for share in found), "|", flush=True)
    print(f"\nThe worst case is {worst:.2%}, and {allowed(studies):.2%} is allowed.")
    if options.only:
        return int(worst > allowed(studies))
    print(f"`wins` finds a one-point gain on 24 tasks in {power_of_wins(studies):.1%} of studies.")
    print("\n| runs a side | planned gap | without looks | as planned | 1.5 times | no gap |\n" + "|---" * 6 + "|")
    for n, gain in PLANNED.items():
        found = [savings(n, gain * times, looks, studies) for times, looks in ((1, 1), (1, 4), (1.5, 4), (0, 4))]
        print(f"| {n} | {gain} |", " | ".join(f"{100 * a:.0f} / {100 * b:.0f}" for a, b in found), "|", flush=True)
    return int(worst > allowed(studies))


if __name__ == "__main__":
    raise SystemExit(main())
