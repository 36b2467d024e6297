"""Runs made up for the tests of the statistics."""

from pytest_forklab import Design, Run, Runs
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.evaluate import evaluate

NO_RUNS = Runs(Design(arm=["a"], repeats=16), [])


def study(design, measure, **options):
    """`measure(**cell, repeat=)` gives a run's measures, or an outcome without any, or None if it was never run."""
    found = [(slot, measure(**slot.cell, repeat=slot.repeat)) for slot in design]
    runs = [
        Run(slot.cell, slot.repeat, given) if isinstance(given, str) else Run(slot.cell, slot.repeat, "ok", given)
        for slot, given in found
        if given is not None
    ]
    return Runs(design, runs, **options)


def sample(values):
    """One run for each value, as the measure x."""
    return study(Design(arm=["a"], repeats=len(values)), lambda arm, repeat: {"x": values[repeat]})


def arms(a, b, **options):
    """Two independent samples of x."""
    design = Design(arm=["a"], repeats=len(a)) + Design(arm=["b"], repeats=len(b))
    return sides(study(design, lambda arm, repeat: {"x": (a if arm == "a" else b)[repeat]}, **options))


def sides(runs):
    return runs.where(arm="a"), runs.where(arm="b")


def registered(hypothesis, design=None, alpha=0.05):
    return capture(hypothesis, NO_RUNS if design is None else Runs(design, []), alpha)


def judged(hypothesis, runs, alpha=0.05):
    return evaluate(capture(hypothesis, runs, alpha), runs)


def hits(count, of):
    return [True] * count + [False] * (of - count)
