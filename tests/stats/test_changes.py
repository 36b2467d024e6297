"""Which cases changed since a baseline, and which of them beyond noise."""

import random

import pytest
from scipy import stats

from pytest_forklab import Design, ForklabError
from pytest_forklab.report.changes import change_lines
from pytest_forklab.report.verdicts import worded
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.evaluate import changes_under
from pytest_forklab.stats.noise import adjusted_p

from . import gate
from .made import hits, judged, study


def no_worse(runs):
    assert runs.rate("x") - runs.baseline.rate("x") > -0.05


def changes(claim, before, after, old=None, new=None):
    """`before` and `after` give each case's values. None is a refusal."""

    def runs(values, factors, **options):
        design = Design(case=list(values), repeats=5, **factors or {})
        return study(
            design, lambda case, repeat, **_: "refused" if (x := values[case][repeat]) is None else {"x": x}, **options
        )

    candidate = runs(after, new, baseline=runs(before, old))
    (found,) = changes_under(capture(claim, candidate, 0.05), candidate)
    return found


def test_only_a_case_that_collapsed_is_beyond_noise():
    steady = {f"s{n}": hits(5, 5) for n in range(36)}
    before = steady | {"c": hits(4, 5), "b": hits(5, 5), "a": hits(5, 5), "gone": hits(5, 5), "mute": hits(5, 5)}
    after = steady | {"c": hits(3, 5), "b": hits(2, 5), "a": hits(0, 5), "new": hits(0, 5), "mute": [None] * 5}
    found = changes(no_worse, before, after)
    assert [case["p"] for case in found["worse"]] == pytest.approx([0.0040, 0.1631, 0.875], abs=5e-5)
    assert change_lines(found, most=2) == [
        "x, over 40 cases: 3 got worse (1 beyond noise), none got better.",
        "  worse  a           5 of 5 -> 0 of 5  beyond noise (p = 0.004)",
        "  worse  b           5 of 5 -> 2 of 5",
        "  worse  and 1 more",
        "  No run has the measure any more in 1 case: mute.",
        "  Left out: 1 case added and 1 removed.",
    ]


def test_the_claim_says_which_way_is_worse_and_how_to_score_a_refusal():
    def no_slower(runs):
        assert runs.mean("x", (0, 9), missing=9) < 1.1 * runs.baseline.mean("x", (0, 9), missing=9)

    found = changes(no_slower, {"a": [1, 2, 3, 2, 1], "b": [5, 6, 7, 8, 9]}, {"a": [None] * 5, "b": [1, 2, 3, 4, 4]})
    assert [(c["label"], c["before"], c["after"], c["beyond_noise"]) for c in found["worse"]] == [("a", 1.8, 9, True)]
    assert [(c["label"], c["before"], c["after"]) for c in found["better_cases"]] == [("b", 7, 2.8)]


def test_cases_are_paired_across_a_factor_that_was_added_or_replaced():
    before, after = {"a": hits(5, 5), "b": hits(5, 5)}, {"a": hits(0, 5), "b": hits(5, 5)}
    assert [c["label"] for c in changes(no_worse, before, after, {"v": [1]}, {"v": [2]})["worse"]] == ["a"]
    assert [c["label"] for c in changes(no_worse, before, after, None, {"v": [1, 2]})["worse"]] == ["a-1", "a-2"]


@pytest.mark.parametrize(("size", "method"), [(6, "exact"), (40, "asymptotic")])
def test_one_case_gets_the_usual_rank_test(size, method):
    rng = random.Random(1)
    before, after = ([rng.gauss(mean, 1) for _ in range(size)] for mean in (0.4, 0))
    expected = stats.mannwhitneyu(after, before, alternative="less", method=method).pvalue
    assert adjusted_p([(before, after)]) == pytest.approx([expected])
    fisher = stats.fisher_exact([[size // 2, size // 2], [size - 1, 1]], alternative="less").pvalue
    assert adjusted_p([(hits(size - 1, size), hits(size // 2, size))]) == pytest.approx([fisher])


@pytest.mark.parametrize("values", [2, 5])
def test_noise_alone_rarely_marks_any_case(values):
    rng = random.Random(0)
    suites = ([[rng.choices(range(values), k=6) for _ in "ab"] for _ in range(10)] for _ in range(300))
    assert 2 <= sum(min(adjusted_p(suite)) <= 0.05 for suite in suites) <= 21


@pytest.mark.parametrize(("lost", "alpha", "verdict"), [(None, 0.05, "refuted"), ("error", 0.05, "inconclusive")])
def test_a_case_below_the_baseline_is_judged_at_alpha_and_with_every_run(lost, alpha, verdict):
    def after(ticket, repeat):
        return lost if lost and (ticket, repeat) == (0, 0) else {"right": ticket != 7}

    runs = study(gate.DESIGN, after, baseline=study(gate.DESIGN, lambda **_: {"right": True}))
    assert (runs.cases_below(runs.baseline, "right"), runs.baseline.cases_below(runs, "right")) == (["7"], [])
    assert judged(gate.no_ticket_broke, runs, alpha).verdict == verdict


@pytest.mark.parametrize(("alpha", "needed"), [(0.05, 3), (0.025, 4), (0.001, 7)])
def test_a_check_of_cases_that_could_not_fail_is_refused_also_without_a_baseline(alpha, needed):
    def suite(repeats, broken=None, **options):
        design = Design(ticket=range(20), repeats=repeats)
        return study(design, lambda ticket, repeat: {"right": ticket != broken}, **options)

    for baseline in (None, suite(needed - 1)):
        with pytest.raises(ForklabError, match=f"at least {needed} repeats"):
            capture(gate.no_ticket_broke, suite(needed - 1, baseline=baseline), alpha)
    entry = judged(gate.no_ticket_broke, suite(needed, 7, baseline=suite(needed)), alpha).to_json()
    entry |= {"description": "", "registered": "pre-registered", "original": None}
    said = worded("test", entry, {"mode": "live"})
    assert (said.word, said.scope[0][:23]) == ("refuted", "It rests on a rank test")


def test_the_example_gate_passes_an_equal_prompt_and_fails_a_broken_one():
    flaky = gate.SUITES["8 tickets at 60%"]
    assert gate.failures(flaky, broken=0, pairs=40)["the gate"] <= 2
    assert gate.failures(flaky, broken=1, pairs=20)["the gate"] >= 19
    assert gate.failures(flaky, broken=5, pairs=20)["no_worse"] >= 19
