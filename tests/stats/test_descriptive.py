"""Hypotheses that count the runs, and make no claim beyond them."""

import statistics

import pytest

from pytest_forklab import Design

from .made import NO_RUNS, hits, judged, registered, sample, study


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
