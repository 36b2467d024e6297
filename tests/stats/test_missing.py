"""A verdict with runs missing is the verdict of every way to fill them in."""

import itertools
import math
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_forklab import Design

from .made import sample, sides, study

ALPHA = 0.2  # so that small studies reach verdicts
GRADES = [1, 2, 6.9, 7, 7, 7, 7.25, 10]
STATISTICS = {
    "rate": (lambda runs: runs.rate("x"), [False, True]),
    "bounded mean": (lambda runs: runs.mean("x", (1, 10)), GRADES),
    "mean": (lambda runs: runs.mean("x"), [-1e6, *GRADES, 1e6]),
    "median": (lambda runs: runs.median("x"), [-1e6, *GRADES, 1e6]),
    "tied median": (lambda runs: runs.median("x"), [6.9, *[7] * 8, 7.25]),
}
DESIGNS = {
    "independent": Design(arm=["a"], repeats=7) + Design(arm=["b"], repeats=9),
    "shared cells": Design(arm=["a", "b"], task=range(8), repeats=2),
    "units": Design(arm=["a", "b"], task=range(6), repeats=2, unit="task"),
}
SHAPES = {
    "one": lambda runs, statistic: statistic(runs),
    "difference": lambda runs, statistic: statistic(runs.where(arm="a")) - statistic(runs.where(arm="b")),
    "overlap": lambda runs, statistic: statistic(runs) - statistic(runs.where(arm="b")),
}
LACKS = [None, "error", "refused", "not_needed", {"x": None}]


@pytest.mark.parametrize("having", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("statistic", STATISTICS)
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32))
def test_every_filling_has_its_interval_inside(statistic, design, having, seed):
    """Every bar and operator is decided by the interval, so this covers them all. So does `best_case` for `settled`."""
    rng = Random(seed)
    estimator, values = STATISTICS[statistic]
    slots = list(DESIGNS[design])
    holes = rng.sample(slots, rng.choice([1, 2, 4]))

    def draw():
        return {"x": rng.choice(values), "kept": rng.random() < 0.7}

    def methods(measures):
        given = iter([measures[slot] for slot in slots])
        runs = study(DESIGNS[design], lambda **_: next(given))
        return [shape(runs.having(kept=True) if having else runs, estimator).method for shape in SHAPES.values()]

    known = {slot: draw() for slot in slots} | {slot: rng.choice(LACKS) for slot in holes}
    partial = [(method.interval(ALPHA), method.best_case(ALPHA)) for method in methods(known)]
    extremes = [
        {slot: {"x": pair[slot.cell["arm"] == "a"], "kept": True} for slot in holes}
        for pair in itertools.product([values[0], values[-1]], repeat=2)
    ]
    for filling in [*extremes, {slot: draw() for slot in holes}, {slot: draw() | {"kept": False} for slot in holes}]:
        for (worst, best), method in zip(partial, methods(known | filling), strict=True):
            low, high = method.interval(ALPHA)
            assert worst.low - 1e-7 <= low <= best.low + 1e-7
            assert best.high - 1e-7 <= high <= worst.high + 1e-7


def test_a_settled_verdict_is_that_of_every_filling_and_no_other_is():
    seen = Counter()
    claims = [lambda rate: rate > 0.5, lambda rate: rate <= 0.3, lambda rate: rate.within(0.2, 0.8)]
    for claim, yes, no in itertools.product(claims, range(17), range(17)):
        if yes + no <= 16:
            now = claim(sample([True] * yes + [False] * no + [None] * (16 - yes - no)).rate("x"))
            ends = {claim(sample([True] * k + [False] * (16 - k)).rate("x")).verdict for k in range(yes, 17 - no)}
            assert not now.settled or ends == {now.verdict}
            assert now.op == "within" or now.settled == (len(ends) == 1)
            seen[now.verdict, now.settled] += yes + no < 16
    assert len(+seen) == 4


def test_a_pair_that_may_not_exist_counts_at_the_extreme():
    """Task 0 is the only one that has no gain, and it leaves the comparison if its missing run is not kept."""
    design = Design(arm=["a", "b"], task=range(12), unit="task")

    def gain(first):
        def run(arm, task, repeat):
            return first if (arm, task) == ("a", 0) else {"kept": True, "x": arm == "b" and task > 0}

        a, b = sides(study(design, run).having(kept=True))
        return a.rate("x") - b.rate("x")

    assert gain(None).low <= gain({"kept": False}).low < gain({"kept": True, "x": False}).low


@pytest.mark.parametrize(
    "lack", [None, "error", "refused", "truncated", "no_submission", "not_needed", {}, {"x": None}]
)
def test_a_run_without_the_measure_is_missing_whatever_its_outcome(lack):
    runs = study(Design(arm=["a"], repeats=16), lambda arm, repeat: {"x": True} if repeat < 14 else lack)
    assert repr(runs.rate("x")) == "<1.00 [0.66, 1.00], 14 of 16 runs scored, unit run>"
    unanswered = lack in ("refused", "truncated", "no_submission")
    assert runs.rate("x", missing=True).tally.scored == (16 if unanswered else 14)
    assert runs.having(x=True).planned == 16


def test_a_mean_without_bounds_needs_every_run():
    runs = study(
        Design(arm=["a"], repeats=40), lambda arm, repeat: {"x": repeat, "y": repeat > 3} if repeat else "refused"
    )
    assert (runs.mean("x").low, runs.mean("x").high) == (-math.inf, math.inf)
    assert runs.mean("x", missing=0, approximate=True) > 10
    assert (runs.mean("x", missing=0) - runs.rate("y")).low == -math.inf


def test_movement_needs_every_run_unless_unanswered_ones_have_a_label():
    def run(arm, repeat):
        return "refused" if (arm, repeat) == ("a", 0) else {"x": {"deal": arm}}

    runs = study(Design(arm=["a", "b"], repeats=6), run)
    found = runs.movement("x", across="arm")
    assert found.p < 0.01
    assert (found.beyond_noise.verdict, found.beyond_noise.settled, found.named) == ("inconclusive", False, set())
    assert runs.movement("x", across="arm", missing="unanswered").beyond_noise
