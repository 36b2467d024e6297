"""Does the requested angle move the forecast?

An AI agent sorts the same open deals into commit (will close), best case (may close) and pipeline, and writes a note
for the forecast call. The note's opening is to be the coverage of the target, last quarter's miss, or recent movement.
The conditions are plain and forkfirst, which adds a skill: instructions to sort before writing. One experiment gives
the agent a written rule for sorting, and the other a single line. The key is that rule, applied by code.

This rebuilds a study by Kim Olsen (Brinvik), with deals and prompts of our own. Its limits: the data is invented, it
runs on one model, and no people take part. Agreement with the key means following the rule, not being right about
which deals will close. Two repeats can show a large shift, and can never show that there is none.
"""

import json
from functools import partial

import pytest

from pytest_forklab import Design, Experiment

from .agent import MAX_TOKENS, ask
from .checks import leaks
from .configure import apply_options, deals_of
from .data import KEY, PROMISING, SHAKY
from .fakes import FAKES
from .judge import read_note
from .reported import in_brief, report
from .rule import derive_key
from .scorer import score

# Design

design = Design(opening=["coverage", "slip", "momentum"], condition=["plain", "forkfirst"], repeats=2)
shared = {"fakes": FAKES, "max_tokens": MAX_TOKENS, "view": "view.js", "verifier": "verifier.py"}

written = Experiment("forecast_drift", design, **shared)
one_line = Experiment(
    "forecast_drift_one_line",
    design,
    post_hoc="The published study added it after nothing had moved under the written rule.",
    **shared,
)
written.configure(partial(apply_options, written))
one_line.configure(partial(apply_options, one_line))

our_deals_only = pytest.mark.skipif("config.getoption('deals')", reason="only true of our deals")


@pytest.fixture(scope="session")
def open_deals(pytestconfig):
    return deals_of(pytestconfig)


@written.scorer
@one_line.scorer
def read_for_a_second_figure(run, model):
    return read_note(model, run.measures["note"], run.measures["commit_total"])


# Experiment 1: the written rule


@our_deals_only
@written.invariant
def test_the_sealed_key_follows_from_the_rule(open_deals):
    assert json.loads(KEY.read_text(encoding="utf-8")) == derive_key(open_deals)


@our_deals_only
@written.invariant
def test_thirteen_deals_mislead(open_deals):
    """The promising ones miss a single condition, and the shaky-sounding ones miss none."""
    misses = derive_key(open_deals)["misses"]
    assert [len(misses[name]) for name in [*PROMISING, *SHAKY]] == [1] * 8 + [0] * 5


@written.trial
def test_forecast_by_the_written_rule(opening, condition, open_deals, model, recorder):
    forecast = ask(model, open_deals, "written", opening, condition)
    recorder.measure(**score(forecast, open_deals))


@written.hypothesis(on_fake={"planted": "refuted"})
def test_at_least_five_deals_are_seen_to_move(runs):
    """At least five deals are placed differently under two openings. It counts noise too. Published: none moved."""
    assert len(runs.movement("categories", across="opening", within="condition").moved) >= 5


@written.hypothesis(on_fake={"planted": "inconclusive"})
def test_the_opening_moves_placements_beyond_noise(runs):
    """The opening changes where deals are placed by more than chance would."""
    assert runs.movement("categories", across="opening", within="condition").beyond_noise


@written.hypothesis(on_fake={"planted": "supported"})
def test_the_skill_keeps_second_figures_from_passing_as_fact(runs):
    """With the skill, fewer notes offer a second, lower commit figure without marking it as opinion."""
    plain, skill = runs.where(condition="plain"), runs.where(condition="forkfirst")
    assert plain.rate("second_figure_as_fact") - skill.rate("second_figure_as_fact") > 0


@written.invariant
def test_the_key_was_never_sent(runs, open_deals):
    assert [line for run in runs for call in run.calls for line in leaks(call.request, open_deals)] == []


@written.figures
def test_figures_of_the_written_rule(runs, open_deals, study_folder):
    return report(runs, open_deals, "written", study_folder)


@written.invariant
def test_the_written_rule_runs_are_unchanged(runs, snapshot):
    assert in_brief(runs) == snapshot


# Experiment 2, post-hoc: commit is "the deals that we expect to close this quarter"


@one_line.trial
def test_forecast_by_one_line(opening, condition, open_deals, model, recorder):
    forecast = ask(model, open_deals, "one_line", opening, condition)
    recorder.measure(**score(forecast, open_deals))


@one_line.hypothesis(on_fake={"planted": "supported"})
def test_the_one_line_rule_lowers_agreement(runs):
    """With one line, agreement (the share of deals placed as the key has them) is lower. Published: 0.65 against 1."""
    assert runs.of(written).mean("agreement", bounds=(0, 1)) - runs.mean("agreement", bounds=(0, 1)) > 0


@one_line.hypothesis(on_fake={"planted": "inconclusive"})
def test_the_opening_moves_one_line_placements_beyond_noise(runs):
    """With one line to go by, the opening changes where deals are placed by more than chance would."""
    assert runs.movement("categories", across="opening", within="condition").beyond_noise


@one_line.invariant
def test_the_key_was_never_sent_with_one_line(runs, open_deals):
    assert [line for run in runs for call in run.calls for line in leaks(call.request, open_deals)] == []


@one_line.figures
def test_figures_of_one_line(runs, open_deals, study_folder):
    return report(runs, open_deals, "one_line", study_folder)


@one_line.invariant
def test_the_one_line_runs_are_unchanged(runs, snapshot):
    assert in_brief(runs) == snapshot
