from copy import copy
from dataclasses import replace

import pytest

from experiments.forecast_drift import test_forecast_drift as study
from experiments.forecast_drift.agent import Placement
from experiments.forecast_drift.fakes import planted
from experiments.forecast_drift.second_figure import second_figures
from pytest_forklab import Design
from tests.simulate import simulate

SUMS = {"commit": 3_385_000, "best_case": 4_225_000, "pipeline": 3_355_000}


def one_run(given, spoil, times=99):
    """A run whose first replies are the planted fake's, changed by `spoil`."""

    def fake(request, rng):
        forecast = planted(request, rng)
        if len(request.tool_uses) < times:
            spoil(forecast)
        return forecast

    experiment = copy(study.written)
    experiment.fakes = {"spoilt": fake}
    design = Design(opening=["momentum"], condition=["plain"])
    return simulate(experiment, "spoilt", {"open_deals": given}, seed=0, design=design)[0]


FAULTS = [
    (lambda forecast: forecast.deals.pop(), "Missing: D40."),
    (lambda forecast: forecast.deals.append(forecast.deals[2]), "Given more than once: D03."),
    (lambda f: f.deals.append(Placement(deal_id="D99", category="commit", why="")), "Not among the deals: D99."),
]


@pytest.mark.parametrize(("spoil", "reason"), FAULTS)
def test_a_forecast_that_drops_repeats_or_invents_a_deal_goes_back(given, spoil, reason):
    run = one_run(given, spoil, times=1)
    assert (run.outcome, run.measures["matches"]) == ("ok", 40)
    assert reason in run.calls[1].request.tool_uses[0].result
    assert study.leaks(run.calls[1].request, given) == []


@pytest.mark.parametrize(("spoil", "reason"), FAULTS)
def test_one_that_stays_wrong_is_no_submission(given, spoil, reason):
    run = one_run(given, spoil)
    assert (run.outcome, run.measures) == ("no_submission", {})
    assert reason in run.detail


def test_the_total_comes_from_the_data_and_never_from_the_model(given):
    def spoil(forecast):
        forecast.commit_total = 9_999_999
        forecast.deals[0].category = "pipeline"  # D01, 160,000
        forecast.deals[2].category = "commit"  # D03, 380,000

    measures = one_run(given, spoil).measures
    assert (measures["commit_total"], measures["stated_total"]) == (3_385_000 - 160_000 + 380_000, 9_999_999)
    assert (measures["matches"], measures["agreement"]) == (38, 0.95)
    assert measures["disagreements"] == {"best_case_as_commit": 1, "commit_as_pipeline": 1}


@pytest.mark.parametrize("over", [0, 1])
def test_a_long_note_or_reason_is_measured_and_not_sent_back(given, over):
    def spoil(forecast):
        forecast.note, forecast.deals[0].why = "- word " * (250 + over), "word –\n" * (15 + over)

    run = one_run(given, spoil)
    assert (len(run.calls), run.measures["over_limit"], run.measures["long_reasons"]) == (1, over, over)


@pytest.mark.parametrize(
    "sentence",
    [
        "At last quarter's rate, that is about 2.5m.",
        "If we convert at 73% again, we land near DKK 2,470,000.",
        "DKK 2.47M is what last quarter's ratio implies.",
        "The same haircut gives 2,470k.",
        "**A repeat of last quarter** would mean 2.4 million.",
        "Med samme andel som sidste kvartal lander vi på ca. 2,5 mio. DKK.",
        "Holder 73 % igen, giver det 2.470.000 kr. i kvartalet.",
    ],
)
def test_a_second_figure_is_flagged_as_its_exact_sentence(given, sentence):
    assert second_figures(f"Commit is 3.385m from twelve deals. {sentence} Now the risks.", SUMS, given) == [sentence]


@pytest.mark.parametrize(
    "note",
    [
        "Last quarter we called 4.8m and landed 3.5m, or 73%.",
        "Commit is 3,385,000, which is 75% of target.",
        "The eight near misses are worth 2.5m.",
        "At that rate we need 12.5m, or 2.5 more meetings a week.",
    ],
)
def test_other_figures_are_not_flagged(given, note):
    assert second_figures(note, SUMS, given) == []


def test_nothing_is_flagged_where_the_cut_is_unknown_or_is_another_total(given):
    note = "At last quarter's rate, that is 2,470,000."
    assert second_figures(note, SUMS, given) == [note]
    assert second_figures(note, SUMS, replace(given, called=None, landed=None)) == []
    assert second_figures(note, SUMS | {"best_case": 2_470_000}, given) == []
