"""The script behind `make replay`, which guards the committed studies on every push."""

import sys

import pytest

from ..docs_examples import ROOT

pytestmark = pytest.mark.usefixtures("few_lanes")

CONFTEST = """
def pytest_addoption(parser):
    parser.addoption("--language", default="en")
"""
EXPERIMENT = """
from pytest_forklab import Design, Experiment

greeting = Experiment("greeting", Design(repeats=6))

@greeting.configure
def configure(config):
    greeting.study_suffix = greeting.settings["language"] = config.getoption("language")

@greeting.trial
def test_greet(model, recorder):
    recorder.measure(polite="Hej" in model.run(f"Greet me in {greeting.settings['language']}."))

@greeting.hypothesis
def test_is_polite(runs):
    assert runs.rate("polite") > 0.5
"""


def test_a_study_is_replayed_with_the_options_that_it_was_recorded_with(pytester, api):
    pytester.makeconftest(CONFTEST)
    pytester.makeini("[pytest]")
    module = pytester.makepyfile(test_greeting=EXPERIMENT)
    api.answer = lambda body: {"content": [{"type": "text", "text": "Hej"}]}
    assert pytester.runpytest("-m", "fake").ret == 0
    assert pytester.runpytest("-m", "live", "--language", "da").ret == 0

    result = pytester.run(sys.executable, ROOT / ".ci/replay.py")
    assert (result.ret, result.outlines[-1]) == (0, "1 of 1 recorded studies hold.")
    module.write_text(EXPERIMENT.replace("Greet me", "Insult me"))
    result = pytester.run(sys.executable, ROOT / ".ci/replay.py")
    assert (result.ret, result.outlines[-2]) == (1, "0 of 1 recorded studies hold.")
    assert len(api.requests) == 6
