"""How often the example gate passes and fails, on simulated studies: python -m tests.stats.gate"""

import random
from collections import Counter

from pytest_forklab import Design
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.evaluate import verdict_of

from .made import study

DESIGN = Design(ticket=range(40), repeats=5)
SUITES = {"8 tickets at 60%": [1] * 32 + [0.6] * 8, "all at 90%": [0.9] * 40}


def no_worse(runs):
    assert runs.rate("right") - runs.baseline.rate("right") > -0.02


def verdicts(chances, broken, pairs):
    """The verdicts on pairs of studies, in the second of which the first `broken` tickets always fail."""
    rng, found, claim = random.Random(0), Counter(), None
    for _ in range(pairs):
        baseline = study(DESIGN, lambda ticket, repeat: {"right": rng.random() < chances[ticket]})
        runs = study(
            DESIGN,
            lambda ticket, repeat: {"right": ticket >= broken and rng.random() < chances[ticket]},
            baseline=baseline,
        )
        claim = claim or capture(no_worse, runs, 0.05)
        found[verdict_of(claim, runs)[0]] += 1
    return found


if __name__ == "__main__":
    for name, chances in SUITES.items():
        for broken in (0, 5):
            print(f"{name}, {broken} broken: {dict(verdicts(chances, broken, 200))}")
