"""Registered looks."""

from collections import Counter

import pytest
from pytest import approx  # noqa: PT013

from pytest_forklab import Design, ForklabError

from .made import judged, sides, study

DESIGN = Design(arm=["a", "b"], repeats=32, looks=4)


def gain(runs):
    a, b = sides(runs)
    assert a.rate("x") > b.rate("x")


def halves(a, b, later=None, lost=(), **options):
    """`a` and `b` hits in the first 16 repeats of each arm, spread evenly."""

    def run(arm, repeat):
        if (arm, repeat) in lost:
            return "error"
        count = a if arm == "a" else b
        return {"x": (repeat + 1) * count // 16 > repeat * count // 16} if repeat < 16 else later

    return judged(gain, study(DESIGN, run, **options))


def test_a_claim_stops_at_the_first_look_that_decides_it_and_keeps_that_decision():
    found = halves(14, 6)
    assert (found.verdict, found.settled, len(found.rests_on)) == ("supported", True, 32)
    assert found.facts["look"] == {"number": 2, "of": 4, "alpha": 0.01, "gave_up": False}
    assert halves(14, 6, later={"x": False}).to_json() == found.to_json()
    estimate = halves(14, 6, format=1).facts["estimate"]
    assert (estimate["low"], estimate["high"]) == approx((0.0636, 0.7753), abs=1e-4)


def test_it_gives_up_unless_the_missing_runs_could_help():
    found = halves(8, 8)
    assert (found.verdict, found.settled, found.facts["look"]["gave_up"]) == ("inconclusive", True, True)
    found = halves(8, 8, lost=[("a", 0), ("a", 2)])
    assert (found.settled, found.facts["look"]["number"]) == (False, 3)


def test_an_undecided_claim_rests_on_the_next_look_alone():
    found = halves(11, 7)
    assert (found.verdict, found.settled, len(found.rests_on)) == ("inconclusive", False, 48)
    assert len(judged(gain, study(DESIGN, lambda **_: None)).rests_on) == 16


def test_a_look_adds_whole_levels_of_the_unit_whatever_their_order():
    design, backwards = (
        Design(arm=["a", "b"], task=tasks, repeats=3, unit="task", looks=4) for tasks in (range(10), range(9, -1, -1))
    )
    looks = {(slot.cell["task"], design.first_look[slot.id]) for slot in design}
    assert Counter(look for _, look in looks) == {1: 3, 2: 2, 3: 3, 4: 2}
    assert {task for task, look in looks if look == 1} != {0, 1, 2}
    assert design.first_look == backwards.first_look


def test_a_claim_that_a_part_of_the_repeats_would_change_is_judged_once():
    def always(runs):
        assert runs.rate("x", all_of=4) > 0.5

    found = judged(always, study(Design(task=range(8), repeats=4, looks=4), lambda **_: {"x": True}))
    assert (found.verdict, found.facts["look"], len(found.rests_on)) == ("supported", None, 32)


def test_mistakes():
    def unbounded(runs):
        assert runs.mean("x", approximate=True) > 0

    with pytest.raises(ForklabError, match="cannot be judged at looks"):
        judged(unbounded, study(DESIGN, lambda **_: None))
    with pytest.raises(ForklabError, match="1 or 4"):
        Design(arm=["a"], repeats=9, looks=3)
    with pytest.raises(ForklabError, match="needs a unit"):
        Design(task=range(40), looks=4)
    with pytest.raises(ForklabError, match="share their looks"):
        DESIGN + Design(arm=["c"])
