"""Runs of one call each, in one experiment or in as many as BENCHMARK_EXPERIMENTS says."""

import os

from pytest_forklab import Design, Experiment  # noqa: F401

RUNS = int(os.environ["BENCHMARK_RUNS"])
EXPERIMENTS = min(int(os.environ.get("BENCHMARK_EXPERIMENTS", 1)), RUNS // 4)

SOURCE = """
asking{n} = Experiment("asking{n}", Design(tone=["calm", "pushy"], repeats=RUNS // EXPERIMENTS // 2))

@asking{n}.trial
def test_ask{n}(tone, repeat, model, recorder):
    recorder.measure(answered=bool(model.run(f"Question {{repeat}}, {{tone}}.")) and repeat % 4 < 3)

@asking{n}.hypothesis
def test_some_are_answered{n}(runs):
    assert runs.rate("answered") > 0.1
"""
for n in range(EXPERIMENTS):
    exec(SOURCE.format(n=n))
