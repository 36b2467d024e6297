from copy import copy

import pytest

from experiments.forecast_drift import test_forecast_drift as study
from experiments.forecast_drift.agent import Placement
from experiments.forecast_drift.fakes import planted
from experiments.forecast_drift.judge import SecondFigures
from pytest_forklab import Design
from tests.simulate import simulate


def one_run(given, spoil, times=99, judge=lambda request: SecondFigures(figures=[])):
    """A run whose first replies are the planted fake's, changed by `spoil`."""

    def fake(request, rng):
        if "submit_forecast" not in request.tools:
            return judge(request)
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


@pytest.mark.parametrize("opinion", [True, False])
def test_the_judge_must_quote_a_second_figure_and_code_keeps_the_notes_own_words(given, opinion):
    def spoil(forecast):
        forecast.note = "Commit is 3,385,000. Risk-adjusted, I’d call **2.5m**."

    def judge(request):
        quote = "Risk-adjusted, I'd call 2.5m." if request.tool_uses else "I would call 2.5m."
        return SecondFigures(figures=[{"quote": quote, "marked_as_opinion": opinion}])

    run = one_run(given, spoil, judge=judge)
    assert run.measures["second_figure"] == ["Risk-adjusted, I’d call **2.5m**."]
    assert (run.measures["offers_second_figure"], run.measures["second_figure_as_fact"]) == (True, not opinion)
    assert "is not in the text" in run.judge_calls[1].request.tool_uses[0].result
