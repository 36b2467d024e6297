"""Movement: its sets, its permutation test and its named items."""

import json
from random import Random

import numpy as np
import pytest
from scipy import stats

from pytest_forklab import Design, ForklabError, Runs
from pytest_forklab.stats import movement
from pytest_forklab.stats.claim import capture

from .made import judged, study

FRAMINGS = ["a", "b", "c"]


def labelled(design, label):
    return study(design, lambda **cell: {"x": label(**cell)})


def test_the_sets():
    def label(framing, condition, repeat):
        return {
            "still": "commit",
            "by condition": condition,
            "by framing": framing == "a" and condition == "plain",
            "by repeat": [repeat],
            "once": (framing, condition, repeat) == ("b", "skill", 1),
            **({"left out": 1} if framing != "c" else {}),
        }

    runs = labelled(Design(framing=FRAMINGS, condition=["plain", "skill"], repeats=2), label)
    found = runs.movement("x", across="framing", within="condition")
    assert found.moved == {"by framing", "once", "left out"}
    assert found.noise == {"by repeat", "once"}
    assert found.only == {"by framing", "left out"}
    assert found.strata["skill"] == ({"once", "left out"}, {"by repeat", "once"}, {"left out"})
    assert found.strata["plain"].only == runs.where(condition="plain").movement("x", across="framing").only


@pytest.mark.parametrize(
    ("conditions", "repeats", "smallest"), [(1, 2, 6 / 90), (1, 3, 1 / 280), (2, 2, 1 / 1350), (1, 8, 1 / 2000)]
)
def test_a_perfect_effect_reaches_the_smallest_p(conditions, repeats, smallest):
    design = Design(framing=FRAMINGS, condition=range(conditions), repeats=repeats)
    found = labelled(design, lambda framing, **_: {"deal": framing}).movement("x", across="framing", within="condition")
    assert (found.p, found.smallest_p) == pytest.approx((smallest, smallest))
    assert found.beyond_noise.verdict == ("supported" if smallest < 0.05 else "inconclusive")


@pytest.mark.parametrize("sizes", [(4, 4), (2, 3, 2), (9, 9)])
def test_p_agrees_with_scipy(sizes):
    rng = Random(1)
    groups = np.repeat(range(len(sizes)), sizes)
    table = np.array([[rng.choice([0, 1, 2, group]) for _ in range(4)] for group in groups])
    marks = np.concatenate([table == label for label in range(3)], axis=1)
    marks = marks[:, marks.any(axis=0)]

    def chi_square(*samples, axis):
        seen = np.stack([marks[sample.astype(int)].sum(axis=-2) for sample in samples], axis=-2)
        expected = np.outer(sizes, marks.mean(axis=0))
        return ((seen - expected) ** 2 / expected).sum(axis=(-1, -2))

    runs = np.split(np.arange(len(groups)), np.cumsum(sizes)[:-1])
    assert chi_square(*runs, axis=0) == pytest.approx(
        sum(stats.chi2_contingency(stats.contingency.crosstab(groups, item).count, False).statistic for item in table.T)
    )
    expected = stats.permutation_test(runs, chi_square, n_resamples=np.inf, alternative="greater").pvalue
    first, *others = [Design(framing=[group], repeats=size) for group, size in enumerate(sizes)]
    found = labelled(sum(others, first), lambda framing, repeat: dict(enumerate(table[runs[framing][repeat]].tolist())))
    assert found.movement("x", across="framing").p == pytest.approx(expected, abs=0.02 if sum(sizes) > 10 else 1e-9)


def test_the_order_of_the_designs_levels_draws_no_new_p():
    def label(tone, repeat):
        return {item: Random(f"{tone}{repeat}{item}").random() < 0.5 for item in "uvw"}

    found = [labelled(Design(tone=list(tones), repeats=8), label) for tones in ("abc", "cab", "bca")]
    assert len({runs.movement("x", across="tone").p for runs in found}) == 1


def test_strata_keep_another_factors_effect_out():
    cells = {("a", "plain"): 8, ("b", "plain"): 2, ("a", "skill"): 2, ("b", "skill"): 8}
    first, *others = [Design(framing=[f], condition=[c], repeats=count) for (f, c), count in cells.items()]
    runs = labelled(sum(others, first), lambda condition, **_: {"deal": condition})
    assert runs.movement("x", across="framing").p == 1
    assert runs.movement("x", across="framing", within=["condition"]).p == 1


def test_runs_are_shuffled_within_the_unit():
    runs = Runs(Design(framing=["a", "b"], task=range(4), unit="task"), [])
    assert runs.movement("x", across="framing").smallest_p == 2 / 16


def test_only_items_that_stand_out_from_all_the_noise_are_named():
    rng = Random(0)
    design = Design(framing=FRAMINGS, repeats=8)
    noise = {framing: [rng.sample(range(8), 4) for _ in range(40)] for framing in FRAMINGS}

    def leaning(framing, repeat):
        return {"leaning": repeat < (7 if framing == "a" else 2)}

    def label(framing, repeat):
        noisy = {f"noisy {item}": repeat in chosen for item, chosen in enumerate(noise[framing])}
        return {"shifted": framing == "a", **leaning(framing, repeat), **noisy}

    assert labelled(design, leaning).movement("x", across="framing").named == {"leaning"}
    assert labelled(design, label).movement("x", across="framing").named == {"shifted"}


def moves(runs):
    assert runs.movement("x", across="framing").beyond_noise


def test_nothing_moving_is_inconclusive_and_never_refuted():
    runs = labelled(Design(framing=FRAMINGS, repeats=4), lambda **_: {"deal": "commit"})
    found = judged(moves, runs)
    assert (found.verdict, found.settled) == ("inconclusive", True)
    assert found.summary == "p = 1 (0 moved, 0 noisy, 0 named), 12 of 12 runs scored, unit run"
    assert json.loads(json.dumps(found.to_json()))["movement"]["spec"]["across"] == "framing"


def test_three_framings_twice_are_named_as_unreachable():
    two, three = (Runs(Design(framing=FRAMINGS, repeats=repeats), []) for repeats in (2, 3))
    assert "smallest possible p is 0.067" in capture(moves, two, 0.05).unreachable
    assert capture(moves, three, 0.05).unreachable is None


def test_a_count_of_moved_items_is_descriptive():
    def five(runs):
        assert len(runs.movement("x", across="framing").moved) >= 5

    runs = labelled(Design(framing=FRAMINGS, repeats=2), lambda framing, **_: {"deal": framing})
    found = judged(five, runs)
    assert (found.verdict, found.claim) == ("refuted", None)
    assert "1 item of x changed with framing;" in found.summary


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda r: r.movement("x", across="framings"), "no factor 'framings'"),
        (lambda r: r.movement("x", across="framing", within="z"), "no factor 'z'"),
        (lambda r: r.movement("x", across="framing", within="framing"), "both across and within"),
        (lambda r: r.where(framing="a").movement("x", across="framing"), "needs 2 to 100 levels"),
        (lambda r: r.movement("y", across="framing"), "the run a-0 measured 3, not a mapping"),
        (lambda r: r.movement("x", across="framing", missing={}), "the label for every item"),
        (lambda r: bool(r.movement("x", across="framing")), "beyond_noise"),
        (lambda r: r.movement("x", across="framing").p, "limited to 10 runs times labels"),
    ],
)
def test_a_mistake_is_one_clear_error(mistake, message, monkeypatch):
    monkeypatch.setattr(movement, "MAX_MARKS", 10)
    runs = study(Design(framing=FRAMINGS, repeats=2), lambda **_: {"x": {"d": 1, "e": 2}, "y": 3})
    with pytest.raises(ForklabError, match=message):
        mistake(runs)


def test_runs_are_shuffled_within_every_other_factor_that_is_no_part_of_an_arm():
    def strata(design, **options):
        return judged(moves, study(design, lambda **_: None, **options)).facts["movement"]["spec"]["within"]

    even = Design(framing=["a", "b"], task=range(3), repeats=2)
    uneven = Design(framing=["a", "b"], task=range(3), exclude=lambda cell: cell == {"framing": "a", "task": 0})
    assert strata(even) == strata(uneven) == strata(uneven, format=1) == ["task"]
    assert strata(even, format=1) == strata(Design(framing=["a"], dose=[1, 2]) + Design(framing=["b"])) == []
