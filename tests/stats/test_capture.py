"""What a hypothesis may not do. Those here go through pytest's assertion rewriting, as users' do."""

from enum import Enum

import numpy as np
import pytest

from pytest_forklab import ForklabError

from .made import hits, judged, registered, sample


def most(runs):
    assert runs.rate("x") > 0.5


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
