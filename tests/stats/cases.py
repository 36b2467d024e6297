"""Simulated studies whose truth is known. Each case says whether its study got either kind of wrong verdict."""

import math
from functools import cache, partial
from statistics import NormalDist, fmean

from pytest_forklab import Design
from pytest_forklab.records.labels import sample_order
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.evaluate import verdict_of

from .made import sides, study

ALPHA = 0.05
GRADES = (1, 10)


class Simulation:
    """Makes studies. With `loses`, a tenth of the runs that score under `middle` (over it in arm b) are errors."""

    def __init__(self, rng, loses=False):
        self.rng, self.loses = rng, loses

    def study(self, design, score, middle=0.5, **options):
        def run(**cell):
            x = score(**cell)
            measures = x if isinstance(x, dict) else {"x": x}
            low = middle is None or (measures["x"] < middle) != (cell.get("arm") == "b")
            return "error" if self.loses and low and self.rng.random() < 0.1 else measures

        return study(design, run, **options)

    def hit(self, chance):
        return self.rng.random() < chance


@cache
def design(unit=None, repeats=1, looks=1, exclude=None, **sizes):
    factors = {name: list("abc"[:size]) if name == "arm" else list(range(size)) for name, size in sizes.items()}
    return Design(**factors, repeats=repeats, unit=unit, looks=looks, exclude=exclude)


def wrong(estimate, truth):
    """With the bar at the truth, the hardest place: a false `>` supported, and a true `>=` refuted."""
    return estimate.low > truth, estimate.high < truth


def gap(runs, statistic="rate", *arguments, **options):
    a, b = (getattr(side, statistic)("x", *arguments, **options) for side in sides(runs))
    return a - b


def rate(chance, n, sim):
    return wrong(sim.study(design(arm=1, repeats=n), lambda **_: sim.hit(chance)).rate("x"), chance)


def rates(a, b, n, sim, **options):
    runs = sim.study(design(arm=2, repeats=n), lambda arm, **_: sim.hit(a if arm == "a" else b), **options)
    return wrong(gap(runs), a - b)


def scaled_rates(n, sim):
    a, b = sides(sim.study(design(arm=2, repeats=n), lambda arm, **_: sim.hit(0.4 if arm == "a" else 0.5)))
    return wrong(a.rate("x") - 0.8 * b.rate("x"), 0)


def rates_in_cells(gain, n, sim):
    runs = sim.study(
        design(arm=2, task=n), lambda arm, task, **_: sim.hit(0.05 + 0.65 * (task % 2) + gain * (arm == "a"))
    )
    return wrong(gap(runs), gain)


def hard_and_in_a(cell):
    return cell["arm"] == "a" and cell["task"] % 2


def rates_without_hard_cells(n, sim):
    runs = sim.study(
        design(exclude=hard_and_in_a, arm=2, task=2 * n), lambda task, **_: sim.hit(0.8 - 0.6 * (task % 2))
    )
    return wrong(gap(runs), 0)


def overlapping_rates(n, sim):
    runs = sim.study(design(arm=3, repeats=n), lambda arm, **_: sim.hit({"a": 0.8, "b": 0.5, "c": 0.2}[arm]))
    return wrong(runs.rate("x") - runs.where(arm="c").rate("x"), 0.3)


def rates_of_kept_runs(n, sim):
    def run(arm, repeat):
        hard = sim.hit(0.4)
        return {"x": sim.hit(0.3 if hard else 0.8), "answered": arm == "b" or not hard}

    return wrong(gap(sim.study(design(arm=2, repeats=n), run).having(answered=True)), 0.2)


def baseline(n, sim):
    """The baseline has n easy questions, and this study those and n hard ones."""
    chances = [sim.rng.betavariate(0.7, 0.3) for _ in range(n)] + [0.1] * n
    before = sim.study(design(repeats=2, question=n), lambda question, **_: sim.hit(chances[question]))
    runs = sim.study(
        design(repeats=2, question=2 * n), lambda question, **_: sim.hit(chances[question]), baseline=before
    )
    return wrong(runs.rate("x") - runs.baseline.rate("x"), 0)


def even_grade(rng):
    return rng.randint(*GRADES)


def collapsing_grade(rng):
    """Mean 8: usually 8 to 10, but 1 in an eighth of the runs."""
    return 1 if rng.random() < 0.125 else rng.randint(8, 10)


def capped_lognormal(rng):
    return min(rng.lognormvariate(0, 1), 20)


CAPPED_MEAN = math.exp(0.5) * NormalDist().cdf(math.log(20) - 1) + 20 * NormalDist().cdf(-math.log(20))


def mean(draw, truth, bounds, n, sim):
    return wrong(sim.study(design(arm=1, repeats=n), lambda **_: draw(sim.rng), truth).mean("x", bounds), truth)


def means(cells, n, sim):
    shape = design(arm=2, task=n) if cells else design(arm=2, repeats=n)
    runs = sim.study(shape, lambda arm, **_: (collapsing_grade if arm == "a" else even_grade)(sim.rng), 6)
    return wrong(gap(runs, "mean", GRADES), 2.5)


def extreme_means(n, sim):
    runs = sim.study(design(arm=2, repeats=n), lambda arm, **_: sim.hit(0.05 if arm == "a" else 0.95))
    return wrong(gap(runs, "mean", (0, 1)), -0.9)


def three_grades(n, sim):
    """Rare middle grades, so that the means are of nearly two values."""
    chances = {"a": [0.85, 0.05, 0.1], "b": [0.1, 0.05, 0.85]}
    runs = sim.study(design(arm=2, repeats=n), lambda arm, **_: sim.rng.choices([0, 0.5, 1], chances[arm])[0])
    return wrong(gap(runs, "mean", (0, 1)), -0.75)


def runaway_costs(bounds, scale, n, sim):
    """A twentieth of b's runs cost tenfold, and its mean is `scale` times a's."""

    def cost(arm, repeat):
        return sim.rng.uniform(0.8, 1.2) * (1 if arm == "a" else scale * (10 if sim.hit(0.05) else 1) / 1.45)

    a, b = sides(sim.study(design(arm=2, repeats=n), cost, 1))
    return wrong(scale * a.mean("x", bounds) - b.mean("x", bounds), 0)


def median(n, sim):
    return wrong(sim.study(design(arm=1, repeats=n), lambda **_: sim.rng.lognormvariate(0, 1), 1).median("x"), 1)


def medians(n, sim):
    runs = sim.study(design(arm=2, repeats=n), lambda arm, **_: sim.rng.lognormvariate(0, 1) * (1 + (arm == "a")), 1)
    return wrong(gap(runs, "median"), 1)


def medians_of_tasks(n, sim):
    """Tasks cost 1 to 2 in a, with a median of 1.5. In b they cost 5% less, but a quarter triple: 0.95 times 5/3."""
    costs = [sim.rng.uniform(1, 2) for _ in range(n)]
    runs = sim.study(
        design("task", arm=2, task=n),
        lambda arm, task, **_: costs[task] * (1 if arm == "a" else 3 if sim.hit(0.25) else 0.95),
        1.5,
    )
    return wrong(gap(runs, "median"), 1.5 - 0.95 * 5 / 3)


def questions(unit, about_these, n, sim):
    """Five repeats of each question, with a correlation of 0.5 between them."""
    chances = [sim.rng.betavariate(0.7, 0.3) for _ in range(n)]
    runs = sim.study(design(unit, 5, question=n), lambda question, **_: sim.hit(chances[question]))
    return wrong(runs.rate("x"), fmean(chances) if about_these else 0.7)


def questions_in_arms(unit, n, sim):
    chances = [sim.rng.betavariate(0.7, 0.3) for _ in range(n)]
    shape = design(unit, 3, arm=2, question=n)
    runs = sim.study(shape, lambda arm, question, **_: sim.hit(chances[question] * (1 if arm == "a" else 0.5)))
    return wrong(gap(runs), 0.35 if unit else fmean(chances) / 2)


def separate_questions(n, sim):
    """Each arm has n questions of its own, whose two repeats agree. The rates are 0.05 and 0.95."""
    right = [sim.hit(0.05 if question < n else 0.95) for question in range(2 * n)]
    runs = sim.study(design("question", 2, question=2 * n), lambda question, **_: right[question], None)
    return wrong(runs.where(question=range(n)).rate("x") - runs.where(question=range(n, 2 * n)).rate("x"), -0.9)


def wordings(n, sim):
    by_question, by_wording = ([sim.rng.uniform(0, 0.5) for _ in range(size)] for size in (n, 3))
    shape = design("question", question=n, wording=3)
    runs = sim.study(shape, lambda question, wording, **_: sim.hit(by_question[question] + by_wording[wording]))
    return wrong(runs.rate("x"), 0.25 + fmean(by_wording))


def wins(unit, n, sim):
    """a gains a little on 70% of tasks and collapses on 20%. The rest are ties."""
    kinds = sim.rng.choices([6, 1, 5], [0.7, 0.2, 0.1], k=n)

    def grade(arm, task, repeat):
        return 5 if arm == "b" else kinds[task] if unit else sim.rng.choices([6, 1, 5], [0.7, 0.2, 0.1])[0]

    a, b = sides(sim.study(design(unit, 2 if unit else 1, arm=2, task=n), grade, 5))
    return wrong(a.wins(b, "x"), 0.75)


def repeated(option, truth, n, sim):
    chances = [sim.rng.random() for _ in range(n)]
    runs = sim.study(design("task", 5, task=n), lambda task, **_: sim.hit(chances[task]))
    return wrong(runs.rate("x", **{option: 3}), truth)


def checked(shape, n, sim):
    """The judge passes 40% of a's failures and misses 5% of successes. Half of the runs have a label."""
    shape = design("task", 2, arm=1, task=2 * n) if shape == "unit" else design(arm=shape, repeats=2 * n)
    true = [sim.hit(0.7) for _ in range(2 * n)]

    def run(arm, repeat, task=None):
        truth = sim.hit(0.7) if task is None else true[task]
        return {"x": sim.hit(0.95 if truth else 0.4 if arm == "a" else 0.1), "truth": truth}

    labels = {"x": {}}
    runs = sim.study(shape, run, labels=labels)
    sample = sample_order(list(runs))[: len(runs) // 2]
    labels["x"] |= {run.id: {"label": run.measures["truth"], "by": "simulation"} for run in sample}
    return (
        wrong(gap(runs, checked=True), 0) if len(shape.levels["arm"]) > 1 else wrong(runs.rate("x", checked=True), 0.7)
    )


def family(n, sim):
    """Ten claims of a parametrized hypothesis, all false: is any supported?"""
    runs = sim.study(design(arm=1, task=10, repeats=n), lambda **_: sim.hit(0.5))
    ends = [runs.where(task=task).rate("x").method.interval(ALPHA / 10) for task in range(10)]
    return any(low > 0.5 for low, _ in ends), any(high < 0.5 for _, high in ends)


def borderline_items(sim, mood):
    mood = sim.rng.gauss(mood, 1)
    return {"x": {f"item {item}": mood + sim.rng.gauss(0, 1) > item / 8 for item in range(13)}}


def movement(tasks, exclude, n, sim):
    """No effect of the arm on 13 borderline items, which share a mood within a run. Also: was any item named?"""
    shape = design(arm=2, task=tasks, repeats=math.ceil(n / 2 / tasks), exclude=exclude)
    found = sim.study(shape, lambda task, **_: borderline_items(sim, 2 * task), None).movement("x", across="arm")
    return found.beyond_noise.verdict == "supported", bool(found.named)


_CLAIMS = {}


def at_looks(compare, runs):
    """The verdict and the look that gave it."""

    def hypothesis(runs):
        assert compare(runs)

    key = compare, runs._whole.design
    _CLAIMS[key] = _CLAIMS.get(key) or capture(hypothesis, runs, ALPHA)
    return verdict_of(_CLAIMS[key], runs)


def wrong_at_looks(compare, runs):
    verdict, _ = at_looks(compare, runs)
    return verdict == "supported", verdict == "refuted"


@cache
def gap_over(bar, *statistic):
    return lambda runs: gap(runs, *statistic) > bar


def most(runs):
    return runs.rate("x") > 0.5


def moves(runs):
    return runs.movement("x", across="arm").beyond_noise


def looks_at_a_rate(n, sim):
    return wrong_at_looks(most, sim.study(design(arm=1, repeats=n, looks=4), lambda **_: sim.hit(0.5)))


def looks_at_rates(a, b, n, sim, statistic=()):
    runs = sim.study(design(arm=2, repeats=n, looks=4), lambda arm, **_: sim.hit(a if arm == "a" else b))
    return wrong_at_looks(gap_over(a - b, *statistic), runs)


def looks_at_grades(n, sim):
    shape = design("task", looks=4, arm=2, task=n)
    runs = sim.study(shape, lambda arm, **_: (collapsing_grade if arm == "a" else even_grade)(sim.rng), 6)
    return wrong_at_looks(gap_over(2.5, "mean", GRADES), runs)


def looks_at_movement(n, sim):
    shape = design(arm=2, repeats=max(4, n // 2), looks=4)
    return wrong_at_looks(moves, sim.study(shape, lambda **_: borderline_items(sim, 0), None))


CASES = {
    "rate 0.5": partial(rate, 0.5),
    "rate 0.8": partial(rate, 0.8),
    "rates 0.5 - 0.5": partial(rates, 0.5, 0.5),
    "rates 0.9 - 0.3": partial(rates, 0.9, 0.3),
    "rates 0.05 - 0.95": partial(rates, 0.05, 0.95),
    "rates 0.4 - 0.8 x 0.5": scaled_rates,
    "rates in shared cells, no gain": partial(rates_in_cells, 0),
    "rates in shared cells, gain 0.25": partial(rates_in_cells, 0.25),
    "rates, one arm without the hard cells": rates_without_hard_cells,
    "rates of three arms - one of them": overlapping_rates,
    "rates of the runs that `having` keeps": rates_of_kept_runs,
    "rate - a baseline with fewer cases": baseline,
    "rate, questions as `unit`": partial(questions, "question", False),
    "rates, questions as `unit`": partial(questions_in_arms, "question"),
    "rates of separate questions, 0.05 - 0.95": separate_questions,
    "rate of these questions only": partial(questions, None, True),
    "rates of these questions only": partial(questions_in_arms, None),
    "rate at these 3 wordings only": wordings,
    "`all_of=3`": partial(repeated, "all_of", 0.25),
    "`any_of=3`": partial(repeated, "any_of", 0.75),
    "checked rate": partial(checked, 1),
    "checked rate, with `unit`": partial(checked, "unit"),
    "checked rates": partial(checked, 2),
    "mean, even grades": partial(mean, even_grade, 5.5, GRADES),
    "mean, grades that sometimes collapse": partial(mean, collapsing_grade, 8, GRADES),
    "mean, lognormal capped at 20": partial(mean, capped_lognormal, CAPPED_MEAN, (0, 20)),
    "means, independent": partial(means, False),
    "means 0.05 - 0.95": extreme_means,
    "means of three grades, 0.125 - 0.875": three_grades,
    "means, in shared cells": partial(means, True),
    "mean costs, 5% tenfold": partial(runaway_costs, (0, 12), 1),
    "the same, scaled by 0.8": partial(runaway_costs, (0, 12), 0.8),
    "median, lognormal": median,
    "medians, lognormal": medians,
    "medians of tasks, a quarter tripled": medians_of_tasks,
    "`wins`": partial(wins, None),
    "`wins`, with `unit`": partial(wins, "task"),
    "any of 10 parametrized claims": family,
    "movement": partial(movement, 1, None),
    "movement, two tasks": partial(movement, 2, None),
    "movement, one arm without a task": partial(movement, 2, hard_and_in_a),
    "looks, rate 0.5": looks_at_a_rate,
    "looks, rates 0.5 - 0.5": partial(looks_at_rates, 0.5, 0.5),
    "looks, rates 0.05 - 0.95": partial(looks_at_rates, 0.05, 0.95),
    "looks, means 0.2 - 0.8": partial(looks_at_rates, 0.2, 0.8, statistic=("mean", (0, 1))),
    "looks, grades with `unit`": looks_at_grades,
    "looks, movement": looks_at_movement,
}
CONTROLS = {
    "collapsing grades, `approximate=True`": partial(mean, collapsing_grade, 8, None),
    "costs, 5% tenfold, `approximate=True`": partial(runaway_costs, None, 1),
    "other questions, without `unit`": partial(questions, None, False),
}
