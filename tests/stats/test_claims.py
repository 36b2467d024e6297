"""A claim as a value: its text, its verdict and its facts."""

import json

import pytest

from pytest_forklab import Design, Experiment, ForklabError, Runs
from pytest_forklab.stats.bounds import bounded_mean_low
from pytest_forklab.stats.parse import parse_claim

from .made import NO_RUNS, hits, judged, registered, sample, sides, study


def most(runs):
    assert runs.rate("x") > 0.5


def mirrored(runs):
    assert 0.5 < runs.rate("x"), "with a message"  # noqa: SIM300


def not_most(runs):
    assert not (runs.rate("x") > 0.5)


def twice_negated(runs):
    fails = not (runs.rate("x") > 0.5)
    assert not fails


def under(runs):
    assert runs.rate("x") <= 0.5


@pytest.mark.parametrize(
    ("hypothesis", "claim", "verdicts"),
    [
        (most, "runs.rate('x') > 0.5", ["supported", "inconclusive", "refuted"]),
        (mirrored, "runs.rate('x') > 0.5", ["supported", "inconclusive", "refuted"]),
        (twice_negated, "runs.rate('x') > 0.5", ["supported", "inconclusive", "refuted"]),
        (not_most, "not (runs.rate('x') > 0.5)", ["refuted", "inconclusive", "supported"]),
        (under, "runs.rate('x') <= 0.5", ["refuted", "inconclusive", "supported"]),
    ],
)
def test_three_verdicts_and_one_claim(hypothesis, claim, verdicts):
    found = [judged(hypothesis, sample(hits(count, 16))) for count in (14, 9, 2)]
    assert [one.verdict for one in found] == verdicts
    assert {registered(hypothesis).text, *(one.claim for one in found)} == {claim}


def test_alpha_is_the_hypothesiss_own():
    runs = sample(hits(12, 16))
    assert [judged(most, runs, alpha).verdict for alpha in (0.05, 0.025)] == ["supported", "inconclusive"]


def test_an_estimate_from_a_fixture_takes_the_hypothesiss_alpha_and_a_verdict_is_refused():
    runs = sample(hits(12, 16))
    rate = runs.rate("x")
    verdict = rate > 0.6

    def compares(runs):
        assert rate > 0.5

    def asserts(runs):
        assert verdict

    assert judged(compares, runs, 0.025).verdict == "inconclusive"
    with pytest.raises(ForklabError, match="outside the hypothesis"):
        judged(asserts, runs)


def test_small_figures_keep_their_digits():
    assert repr(sample([0.0401, 0.0403, 0.0405]).mean("x")).startswith("<0.0403 [0.0400, 0.0406]")


def test_outside_a_hypothesis_inconclusive_is_neither_true_nor_false():
    rate = sample(hits(14, 16)).rate("x")
    assert (bool(rate > 0.5), bool(rate > 0.99)) == (True, False)
    with pytest.raises(AssertionError, match=r"inconclusive: runs.rate\('x'\) > 0.8\n0.88 \[0.66, 0.98\]"):
        assert not (rate > 0.8)


def test_no_effect_needs_a_margin_and_enough_runs():
    def verdict(count, size):
        return sample(hits(count, size)).rate("x").within(0.4, 0.6).verdict

    assert [verdict(50, 100), verdict(8, 16), verdict(16, 16)] == ["supported", "inconclusive", "refuted"]
    assert sample(hits(14, 16)).rate("x").low > 0.65
    assert sample(hits(14, 16)).rate("x").within(0.6, 0.65).verdict == "inconclusive"


def test_facts_and_summary():
    def gain(runs):
        a, b = sides(runs.having(kept=True))
        assert a.mean("x", bounds=(1, 10), missing=1) - b.mean("x", bounds=(1, 10)) > 0.2

    def run(arm, task, repeat):
        return "error" if (arm, task, repeat) == ("b", 0, 0) else {"kept": task < 9, "x": 9 if arm == "a" else 5}

    found = judged(gain, study(Design(arm=["a", "b"], task=range(10), repeats=2, unit="task"), run, name="skill"))
    facts = json.loads(json.dumps(found.to_json(), allow_nan=False))
    term = {"statistic": "mean", "measure": "x", "experiment": "skill", "having": {"kept": True}, "bounds": [1, 10]}
    term |= {"scale": 1, "baseline": False, "all_of": None, "any_of": None, "checked": False}
    own = [(side["value"], side["scored"], side["planned"], side["kept"]) for side in facts.pop("sides")]
    assert own == [(9, 18, 18, {"kept": 18, "of": 20}), (5, 17, 18, {"kept": 17, "of": 19})]
    assert facts.pop("estimate") == {
        "value": 4,
        "low": pytest.approx(bounded_mean_low([4] * 8 + [1.5], -9, 0.05)),
        "high": pytest.approx(-bounded_mean_low([-4] * 8 + [-6], -9, 0.05)),
        "method": "paired Gaffke",
        "approximate": False,
        "spec": {
            "terms": [
                {**term, "sign": 1, "where": {"arm": ["a"]}, "missing": 1},
                {**term, "sign": -1, "where": {"arm": ["b"]}, "missing": None},
            ],
            "matched_on": ["task"],
            "paired_on": ["task"],
            "unit": "task",
        },
    }
    assert facts == {
        "verdict": "inconclusive",
        "claim": "runs.where(arm='a').having(kept=True).mean('x', bounds=(1, 10), missing=1)"
        " - runs.where(arm='b').having(kept=True).mean('x', bounds=(1, 10)) > 0.2",
        "summary": found.summary,
        "descriptive": False,
        "alpha": 0.05,
        "scored": 35,
        "planned": 36,
        "unit": "task",
        "units": 9,
        "comparison": {"op": ">", "bar": 0.2, "negated": False},
        "about": {"sampled": "task", "levels": 10, "fixed": {}, "text": "levels of task like these 10"},
        "missing": {"error": 1},
        "measures": {"skill": ["kept", "x"]},
        **dict.fromkeys(["movement", "wins", "left_out", "more", "look"]),
    }
    assert (found.value, found.settled) == (4, False)
    assert "35 of 36 runs scored, unit task (9), paired" in found.summary


def test_infinite_and_undefined_numbers_are_null():
    def positive(runs):
        assert runs.mean("x", approximate=True) > 0

    estimate = judged(positive, NO_RUNS).to_json()["estimate"]
    assert (estimate["value"], estimate["low"], estimate["high"], estimate["approximate"]) == (None, None, None, True)


def test_the_claim_changes_with_the_bar_but_not_with_the_way_of_writing():
    runs = Runs(Design(arm=["a", "b", "c"], size=[1, 2]), [])
    claim = (runs.where(arm=["a", "b"], size=1).mean("x", (0, 5)) > 1).claim
    assert (runs.where(size=[1]).where(arm=("b", "a")).mean("x", [0.0, 5.0]) > 1.0).claim == claim
    assert (runs.where(arm=["a", "b"], size=1).mean("x", (0, 5)) > 1.0000001).claim != claim
    reordered = Runs(Design(size=[2, 1], arm=["c", "b", "a"]), [])
    assert (reordered.where(arm=["a", "b"], size=1).mean("x", (0, 5)) > 1).claim == claim


def over_eighty(runs):
    assert runs.rate("x") > 0.8


def not_over_twenty(runs):
    assert not (runs.rate("x") > 0.2)


def no_effect(runs):
    assert runs.rate("x").within(0.45, 0.55)


def high_median(runs):
    assert runs.median("x") > 3


def high_mean(runs):
    assert runs.mean("x", approximate=True) > 3


@pytest.mark.parametrize(
    ("hypothesis", "needed"),
    [(over_eighty, 14), (not_over_twenty, 14), (no_effect, 29), (high_median, 5), (high_mean, 2)],
)
def test_too_few_runs_are_named_before_spending(hypothesis, needed):
    assert registered(hypothesis, Design(arm=["a"], repeats=needed)).unreachable is None
    assert (
        f"With {needed - 1} runs, no outcome"
        in registered(hypothesis, Design(arm=["a"], repeats=needed - 1)).unreachable
    )


def test_repeats_cannot_make_up_for_too_few_units():
    found = registered(over_eighty, Design(question=range(10), repeats=100, unit="question"))
    assert found.unreachable.startswith("With 10 levels of question")


@pytest.mark.parametrize(
    "text",
    [
        "not (runs.where(arm='a').having(x=[True, False]).rate('x', missing=False) >= 0.5)",
        "(runs.mean('x') - 0.8 * runs.baseline.mean('x', bounds=(-1, 1)) + runs.of(my-other).rate('x')).within(-1, 1)",
        "runs.where(arm='a').wins(runs.where(arm='b'), 'x') > 0.5",
        "runs.movement('x', across='arm', within=['task']).beyond_noise",
    ],
)
def test_a_claim_is_read_back_from_its_text(text):
    design = Design(arm=["a", "b"], task=range(3))
    runs = Runs(design, [], others=lambda _: Runs(design, []))
    assert parse_claim(text, runs, 0.05, {"my-other": Experiment("my-other", design)}).text == text


@pytest.mark.parametrize("text", ["print('ran') or runs.rate('x') > 0.5", "runs.__class__", "runs.rate('x') >"])
def test_other_text_is_never_executed(text, capsys):
    with pytest.raises(ForklabError):
        parse_claim(text, NO_RUNS, 0.05, {})
    assert capsys.readouterr().out == ""
