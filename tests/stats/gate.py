"""How often the example gate passes and fails, on simulated studies: python -m tests.stats.gate"""

import random
from collections import Counter

from pytest_forklab import Design
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.evaluate import verdict_of

from .made import study

DESIGN = Design(ticket=range(40), repeats=5)
SUITES = {"8 tickets at 60%": [1] * 32 + [0.6] * 8, "all at 90%": [0.9] * 40, "all at 50%": [0.5] * 40}


def no_worse(runs):
    assert runs.rate("right") - runs.baseline.rate("right") > -0.02


def no_ticket_broke(runs):
    assert not runs.cases_below(runs.baseline, "right")


def failures(chances, broken, pairs):
    """How often each claim is refuted, and either. In the second of a pair, the first `broken` tickets always fail."""
    rng, found, claims = random.Random(0), Counter(), None
    for _ in range(pairs):
        baseline = study(DESIGN, lambda ticket, repeat: {"right": rng.random() < chances[ticket]})
        runs = study(
            DESIGN,
            lambda ticket, repeat: {"right": ticket >= broken and rng.random() < chances[ticket]},
            baseline=baseline,
        )
        claims = claims or {each.__name__: capture(each, runs, 0.05) for each in (no_worse, no_ticket_broke)}
        refuted = [name for name, claim in claims.items() if verdict_of(claim, runs)[0] == "refuted"]
        found.update([*refuted, *["the gate"] * bool(refuted)])
    return found


if __name__ == "__main__":
    for name, chances in SUITES.items():
        for broken in (0, 1, 5):
            print(f"{name}, {broken} broken: {dict(failures(chances, broken, 1000))} of 1,000")
