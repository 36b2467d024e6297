"""One claim of each kind, on runs of one call. BENCHMARK_CLAIM names the one to judge."""

import os
import random

import pytest
from texts import SCALE

from pytest_forklab import Design, Experiment

CHOSEN = os.environ["BENCHMARK_CLAIM"]
QUESTIONS = [f"q{number}" for number in range(24 * SCALE)]
LOOKS = 4 if CHOSEN == "looks" else 1
design = Design(question=QUESTIONS, prompt=["old", "new"], repeats=4, unit="question", looks=LOOKS)
if CHOSEN == "independent":  # Unequal arms cannot be paired, and 100 runs a side is the most that Chan-Zhang takes.
    design = Design(prompt=["old"], repeats=90 * SCALE) + Design(prompt=["new"], repeats=100 * SCALE)


def better_when_new(request, rng):
    return str(rng.gauss(0.8 if "new" in request.prompt else 0.65, 0.2))


claims = Experiment("claims", design, fakes={"planted": better_when_new})


def claim(function):
    return claims.hypothesis(function) if function.__name__ == f"test_{CHOSEN}" else None


@claims.trial
def test_answer(cell, model, recorder):
    quality = float(model.run(f"{cell}")) + random.Random(cell.get("question", "")).gauss(0, 0.1)
    rng = random.Random(quality)
    recorder.measure(right=quality > 0.6, grade=min(10, max(1, round(10 * quality))), wait=rng.lognormvariate(0, 1))
    recorder.measure(labels={f"deal {item}": "ABC"[(item + (rng.random() < 0.1)) % 3] for item in range(30)})


def arms(runs):
    return runs.where(prompt="new"), runs.where(prompt="old")


@claim
def test_paired(runs):
    new, old = arms(runs)
    assert new.rate("right") - old.rate("right") > 0.05


@claim
def test_independent(runs):
    new, old = arms(runs)
    assert new.rate("right") - old.rate("right") > 0.05


@claim
def test_mean(runs):
    new, old = arms(runs)
    assert new.mean("grade", bounds=(1, 10)) > old.mean("grade", bounds=(1, 10))


@claim
def test_median(runs):
    new, old = arms(runs)
    assert new.median("wait") < 1.5 * old.median("wait")


@claim
def test_wins(runs):
    new, old = arms(runs)
    assert new.wins(old, "grade") > 0.5


@claim
def test_all_of(runs):
    assert runs.where(prompt="new").rate("right", all_of=3) > 0.3


@claim
def test_checked(runs):
    assert runs.where(prompt="new").rate("right", checked=True) > 0.5


@claim
def test_movement(runs):
    assert runs.movement("labels", across="prompt").beyond_noise


@claim
@pytest.mark.parametrize("part", range(6))
def test_parametrized(runs, part):
    new, old = arms(runs.where(question=QUESTIONS[part::6]))
    assert new.rate("right") > old.rate("right")


@claim
def test_looks(runs):
    new, old = arms(runs)
    assert new.rate("right") - old.rate("right") > 0.05
