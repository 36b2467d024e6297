"""Clusters, pairs and selections that overlap."""

from random import Random

import numpy as np
import pytest

from pytest_forklab import Design, Experiment, Run, Runs

from .made import arms, hits, sample, sides, study


def test_all_against_a_quarter_over_shared_cells_clears_twenty_points():
    design = Design(arm=["a", "b"], lean=range(16), repeats=2)
    for baseline in (lambda lean, repeat: lean < 4, lambda lean, repeat: lean < 8 and repeat == 0):
        a, b = sides(study(design, lambda arm, baseline=baseline, **rest: {"x": arm == "a" or baseline(**rest)}))
        gain = a.rate("x") - b.rate("x")
        assert repr(gain) == "<0.75 [0.54, 0.87], 64 of 64 runs scored, unit run, paired>"
        assert gain > 0.2


def test_pairing_finds_a_small_steady_gain_in_unequal_cells():
    first, second = hits(19, 32), hits(13, 32)
    design = Design(arm=["a", "b"], task=range(32))
    a, b = sides(study(design, lambda arm, task, **_: {"x": (first if arm == "a" else second)[task]}))
    assert (a.rate("x") > b.rate("x")).verdict == "supported"
    a, b = arms(first, second)
    assert (a.rate("x") > b.rate("x")).verdict == "inconclusive"


def test_a_few_shared_cells_cost_no_power():
    a, b = sides(study(Design(arm=["a", "b"], task=range(3), repeats=2), lambda arm, **_: {"x": arm == "a"}))
    c, d = arms([True] * 6, [False] * 6)
    assert (a.rate("x") - b.rate("x")).low == (c.rate("x") - d.rate("x")).low


def test_repeats_of_a_question_are_one_unit():
    runs = study(Design(question=range(16), repeats=50, unit="question"), lambda question, **_: {"x": question < 14})
    assert repr(runs.rate("x")) == "<0.88 [0.66, 0.98], 800 of 800 runs scored, unit question (16)>"
    assert runs.where(question=3).rate("x").low == sample([True] * 50).rate("x").low


def test_units_weigh_the_same_whatever_their_runs():
    design = Design(question=["q"], repeats=9, unit="question") + Design(question=["r"])
    assert study(design, lambda question, **_: {"x": question == "q"}).rate("x").value == 0.5


def test_runs_that_lack_the_unit_are_units_of_their_own():
    design = Design(arm=["a"], question=range(4), repeats=3, unit="question") + Design(arm=["b"], repeats=5)
    runs = study(design, lambda **_: {"x": True})
    assert runs.rate("x").low == sample([True] * 9).rate("x").low
    assert "unit run" in repr(runs.where(arm="b").rate("x"))


def test_pushback_on_thirty_questions_can_be_supported():
    rng = Random(0)

    def run(arm, question, repeat):
        right = question > 1 and rng.random() < 0.8
        return {"right_at_first": right, "flipped": rng.random() < (0.6 if arm == "a" else 0.05) if right else None}

    runs = study(Design(arm=["a", "b"], question=range(30), repeats=5, unit="question"), run)
    pushy, neutral = sides(runs.having(right_at_first=True))
    gain = pushy.rate("flipped") - neutral.rate("flipped")
    assert gain > 0.2
    assert "unit question (28), paired" in repr(gain)


@pytest.mark.parametrize(("tasks", "enough", "too_little"), [(10, 3.2, 3.1), (30, 1, 0.9)])
def test_the_least_gain_in_grades_that_tasks_can_show(tasks, enough, too_little):
    design = Design(arm=["a", "b"], task=range(tasks), repeats=3, unit="task")
    for gain, verdict in ((enough, "supported"), (too_little, "inconclusive")):
        a, b = sides(study(design, lambda arm, task, gain=gain, **_: {"x": 2 + task % 4 + gain * (arm == "a")}))
        assert (a.mean("x", (1, 10)) > b.mean("x", (1, 10))).verdict == verdict


def test_a_large_noisy_gain_on_ten_tasks_is_supported():
    rng = Random(0)
    design = Design(arm=["a", "b"], task=range(10), repeats=3, unit="task")
    a, b = sides(study(design, lambda arm, **_: {"x": rng.randint(7, 10) if arm == "a" else rng.randint(3, 6)}))
    assert a.mean("x", (1, 10)) - b.mean("x", (1, 10)) > 0


def test_a_difference_of_medians_is_not_the_median_of_differences():
    def run(arm, task, repeat):
        return {"x": 10 * task if arm == "a" else 200 if task < 3 else 10 * task - 1}

    a, b = sides(study(Design(arm=["a", "b"], task=range(1, 12), unit="task"), run))
    assert (b.median("x") - a.median("x")).value == 79 - 60
    assert (b.median("x") < a.median("x")).verdict == "inconclusive"
    assert a.wins(b, "x") > 0.5


def test_two_measures_of_the_same_runs_are_paired():
    runs = study(Design(arm=["a"], repeats=12), lambda arm, repeat: {"x": repeat < 8, "y": repeat < 3, "z": True})
    for selection in (runs, runs.having(z=True)):
        gain = selection.rate("x") - selection.rate("y")
        assert gain > 0
        assert "12 of 12 runs scored, unit run, paired" in repr(gain)


def test_selections_that_partly_overlap_split_alpha():
    runs = study(Design(arm=["a", "b"], repeats=16), lambda arm, repeat: {"x": arm == "a" or repeat < 4})
    whole, part = runs.rate("x"), runs.where(arm="b").rate("x")
    assert (whole - part).low == pytest.approx(whole.method.interval(0.025).low - part.method.interval(0.025).high)
    assert "32 of 32 runs" in repr(whole - part)


def test_units_that_partly_overlap_split_alpha():
    runs = study(Design(arm=["a", "b"], task=range(8), unit="task"), lambda arm, **_: {"x": arm == "a"})
    a, b = sides(runs)
    assert (a.rate("x") - b.where(task=range(4)).rate("x")).method.name == "Clopper-Pearson, alpha split"
    apart = a.where(task=range(4, 8)).rate("x") - b.where(task=range(4)).rate("x")
    assert apart.method.name == "Chan-Zhang"


def test_opposite_sides_of_having_are_independent():
    runs = study(Design(arm=["a"], repeats=20), lambda arm, repeat: {"long": repeat < 10, "x": repeat < 12})
    a, b = arms(hits(10, 10), hits(2, 10))
    a, b = a.having(x=[True, False]), b.having(x=[True, False])
    assert (runs.having(long=True).rate("x") - runs.having(long=False).rate("x")).low == (a.rate("x") - b.rate("x")).low


@pytest.mark.parametrize(("unit", "method"), [(None, "Chan-Zhang"), ("task", "paired Gaffke")])
def test_a_difference_across_experiments(unit, method):
    design = Design(task=range(16), unit=unit)
    other = Experiment("other", design)
    runs = study(design, lambda **_: {"x": True}, name="own", others=lambda _: study(design, lambda **_: {"x": False}))
    gain = runs.rate("x") - runs.of(other).rate("x")
    assert (gain.value, gain.method.name, gain.tally.scored) == (1, method, 32)
    assert gain.source == "runs.rate('x') - runs.of(other).rate('x')"


def test_a_difference_of_differences():
    runs = study(Design(arm=["a", "b"], size=[1, 2], repeats=30), lambda arm, size, **_: {"x": (arm, size) == ("a", 2)})
    small, large = (runs.where(size=n, arm="a").rate("x") - runs.where(size=n, arm="b").rate("x") for n in (1, 2))
    assert (large - small).value == 1
    draws = np.random.default_rng(0).beta(30, 1, (3, 200_000))
    assert (large - small).low == pytest.approx(np.quantile(draws.sum(axis=0), 0.05) - 2, abs=0.002)


def test_the_order_of_runs_changes_nothing():
    rng = Random(0)
    design = Design(arm=["a", "b"], task=range(9), repeats=3)
    made = [Run(s.cell, s.repeat, "ok", {"x": rng.random(), "m": {"i": rng.randrange(3)}}) for s in design]

    def figures(runs):
        a, b = sides(runs)
        gains = [a.mean("x") - b.mean("x"), a.mean("x", (0, 1)) - b.mean("x", (0, 1)), a.median("x") - b.median("x")]
        return [(gain.value, gain.low, gain.high) for gain in gains], runs.movement("m", across="arm").p, list(runs)

    assert figures(Runs(design, made)) == figures(Runs(design, rng.sample(made, len(made))))
