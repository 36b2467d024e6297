"""Judging and registering. The hypotheses here go through pytest's assertion rewriting, as users' do."""

import json
import statistics
from enum import Enum

import numpy as np
import pytest

from pytest_forklab import Design, Experiment, ForklabError, Runs
from pytest_forklab.stats.bounds import bounded_mean_low
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.parse import parse_claim

from .made import hits, judged, sample, sides, study

NO_RUNS = Runs(Design(arm=["a"], repeats=16), [])


def registered(hypothesis, design=None, alpha=0.05):
    runs = NO_RUNS if design is None else Runs(design, [])
    return capture(hypothesis, runs, alpha)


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


def two(runs):
    assert runs.rate("x") > 0.5
    assert runs.rate("x") < 0.99


def chained(runs):
    assert 0.5 < runs.rate("x") < 0.99


def either(runs):
    assert runs.rate("x") > 0.5 or runs.rate("x") < 0.1


def unasserted(runs):
    runs.rate("x") > 0.5  # noqa: B015


def uncompared(runs):
    runs.rate("x")


def returned(runs):
    return len(runs) > 3


def returned_by_numpy(runs):
    return np.float64(len(runs)) > 99


async def awaited(runs):
    assert runs.rate("x") > 0.5


def branching(runs):
    if runs.rate("x") > 0.5:
        print("most")


def failed_by_hand(runs):
    if runs.rate("x") < 0.5:
        pytest.fail("low")


def skipped_by_hand(runs):
    if not runs.rate("x") > 0.5:
        pytest.skip("low")


def typo(runs):
    assert len(runs.where(arm="z")) > 0


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        (two, "Split it"),
        (chained, "Split it"),
        (unasserted, "never asserted"),
        (uncompared, "never compared"),
        (returned, "in place of `return`"),
        (returned_by_numpy, "in place of `return`"),
        (awaited, "Remove `async`"),
        (branching, "ends the same way"),
        (failed_by_hand, "ends with Failed"),
        (skipped_by_hand, "ends with Skipped"),
        (typo, "no arm level 'z'"),
    ],
)
def test_misuse_is_an_error_with_and_without_runs(hypothesis, message):
    with pytest.raises(ForklabError, match=message):
        judged(hypothesis, sample(hits(2, 16)))
    with pytest.raises(ForklabError, match=message):
        registered(hypothesis)


def guarded(runs):
    assert len(runs) == 99, "other"
    assert runs.rate("x") > 0.5


def guarded_after_estimating(runs):
    rate = runs.rate("x")
    assert rate.value > 0.99, "other"
    assert rate > 0.5


def guarded_after_comparing(runs):
    verdict = runs.rate("x") > 0.5
    assert len(runs) == 99, "other"
    assert verdict


def checked_after(runs):
    assert runs.rate("x") > 0.5
    assert len(runs) == 99, "other"


def negated_and_checked_after(runs):
    assert not (runs.rate("x") > 0.5)
    assert len(runs) == 99, "other"


def both_at_once(runs):
    assert runs.rate("x") > 0.5 and len(runs) == 99, "other"  # noqa: PT018


class Bar(Enum):
    HALF = 0.5


def guarded_with_a_named_bar(runs):
    assert len(runs) == 99
    assert runs.rate("x") > Bar.HALF.value


def require_all(runs):
    assert len(runs) == 99


def guard_in_a_helper(runs):
    require_all(runs)
    assert runs.rate("x") > 0.5


def comparison_in_a_helper(runs):
    assert len(runs) == 99
    most(runs)


def both_in_a_helper(runs):
    guarded(runs)


def raised_by_hand(runs):
    if len(runs) < 99:
        raise AssertionError
    assert runs.rate("x") > 0.5


def checked_after_with_runs(runs):
    assert runs.rate("x") > 0.5
    assert not runs.having(x=False)


GUARDED = [guarded, guarded_after_estimating, guarded_after_comparing, both_at_once, guarded_with_a_named_bar]
GUARDED += [guard_in_a_helper, comparison_in_a_helper, both_in_a_helper, checked_after, negated_and_checked_after]


@pytest.mark.parametrize("hypothesis", [*GUARDED, raised_by_hand, checked_after_with_runs])
def test_another_assert_is_never_read_as_refuted(hypothesis):
    with pytest.raises(ForklabError, match="invariant"):
        judged(hypothesis, sample(hits(14, 16)))


def bar_from_the_data(runs):
    assert runs.rate("x") > runs.rate("y").value


def misspelt(runs):
    assert rnus  # noqa: F821


@pytest.mark.parametrize("hypothesis", [*GUARDED, either, bar_from_the_data, misspelt])
def test_a_hypothesis_whose_claim_is_unclear_without_runs_cannot_be_registered(hypothesis):
    with pytest.raises(ForklabError):
        registered(hypothesis)


def only_with_runs(runs):
    if runs:
        most(runs)


def guarded_helper(runs):
    assert len(runs) == 16
    most(runs)


def counted_bar(runs):
    assert runs.rate("x") > 0.1 + len(runs.having(x=False)) / 16


def best_arm(runs):
    best = max([runs, runs.where(arm="a")], key=lambda some: some.rate("x").value)
    assert best.rate("x") > 0.5


@pytest.mark.parametrize("hypothesis", [only_with_runs, guarded_helper, counted_bar, best_arm])
def test_a_claim_cannot_be_chosen_from_the_runs(hypothesis):
    with pytest.raises(ForklabError, match="looks at the runs"):
        judged(hypothesis, sample(hits(14, 16)))


def test_another_way_to_pass_is_no_claim():
    def or_enough(runs):
        assert runs.rate("x") > 0.99 or len(runs) > 3

    with pytest.raises(ForklabError, match="ends the same way"):
        judged(or_enough, sample(hits(14, 16)))


def test_the_runs_may_be_read_for_a_message_or_after_the_assert():
    def talkative(runs):
        rate = runs.rate("x")
        print(rate)
        assert not rate > 0.5, f"{rate.value:.2f} of {len(runs)}"
        print(rate.value)

    assert judged(talkative, sample(hits(2, 16))).verdict == "supported"


def share(runs):
    assert sum(run.measures["x"] for run in runs) / len(runs) > 0.5


def lenient(runs):
    assert sum(run.measures.get("x", False) for run in runs) > 8


def filtered(runs):
    assert sum(run.measures["x"] for run in runs if "x" in run.measures) > 8


def counted(runs):
    assert len(runs.having(x=True)) > 8


def by_value(runs):
    assert runs.rate("x").value > 0.5
    assert runs.rate("x").value < 1


def by_library(runs):
    values = [run.measures["x"] for run in runs]
    assert statistics.mean(values) > 0.5 * statistics.mean([1, 1])


@pytest.mark.parametrize("hypothesis", [share, lenient, filtered, counted, by_value, by_library])
def test_plain_bools_are_descriptive(hypothesis):
    assert registered(hypothesis).text is None
    found = [judged(hypothesis, sample(hits(count, 16))) for count in (9, 8)]
    assert [(one.verdict, one.claim, one.settled) for one in found] == [
        ("supported", None, True),
        ("refuted", None, True),
    ]
    assert found[0].to_json()["descriptive"]
    assert judged(hypothesis, NO_RUNS).verdict == "inconclusive"
    for lack in ("error", "refused", None):
        runs = study(
            Design(arm=["a"], repeats=16), lambda arm, repeat, lack=lack: {"x": repeat > 1} if repeat else lack
        )
        one = judged(hypothesis, runs)
        assert (one.verdict, one.settled, one.to_json()["planned"] - one.to_json()["scored"]) == (
            "inconclusive",
            False,
            1,
        )


def test_a_descriptive_summary_says_what_was_counted():
    found = judged(counted, sample(hits(3, 16)))
    assert found.summary == "descriptive: there are 3 runs where x is True; 16 of 16 runs scored, unit run"


def test_a_count_depends_only_on_the_runs_that_it_reads():
    def none_refused(runs):
        assert all(run.outcome == "ok" for run in runs.where(arm="a"))

    runs = study(Design(arm=["a", "b"], repeats=2), lambda arm, repeat: "refused" if arm == "a" else None)
    assert judged(none_refused, runs).verdict == "refuted"


@pytest.mark.parametrize(
    ("values", "wanted", "verdict"),
    [
        (["kind", "rude"], "rdue", "inconclusive"),
        (["kind", "kind"], "rude", "inconclusive"),
        (["kind", "rude"], ["kind", "rdue"], "inconclusive"),
        ([True, True], "True", "inconclusive"),
        (["1", "1"], 1, "inconclusive"),
        ([["rude"], []], "rude", "inconclusive"),
        ([["rude"], []], ["rude"], "refuted"),
        (["kind", "rude"], "rude", "refuted"),
        ([False, False], True, "supported"),
        ([3, 4], 0, "supported"),
    ],
)
def test_a_count_of_a_value_that_may_be_misspelt_decides_nothing(values, wanted, verdict):
    def never(runs):
        assert len(runs.having(x=wanted)) == 0

    found = judged(never, sample(values))
    assert (found.verdict, found.settled) == (verdict, True)
    assert ("no run has x=" in found.summary) == (verdict == "inconclusive")


def test_a_value_that_only_another_arm_has_is_no_typo():
    def never(runs):
        assert not runs.where(arm="a").having(x="b")

    assert judged(never, study(Design(arm=["a", "b"]), lambda arm, repeat: {"x": arm})).verdict == "supported"


def test_a_crash_over_whole_runs_is_no_verdict():
    with pytest.raises(KeyError):
        judged(share, study(Design(arm=["a"], repeats=2), lambda **_: {"y": 1}))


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
