"""Wins, pass^k, scaling, checked rates, the built-in measures, unequal cells and the baseline."""

import pytest
from pytest import approx  # noqa: PT013

from pytest_forklab import Design, Experiment, ForklabError, Run, Runs
from pytest_forklab.design import run_id
from pytest_forklab.errors import NoBaseline
from pytest_forklab.stats.claim import capture

from .made import arms, hits, judged, sample, sides, study

TASKS = Design(arm=["a", "b"], task=range(6), repeats=2)


def figures(estimate):
    return estimate.value, estimate.low, estimate.high


@pytest.mark.parametrize("unit", [None, "task"])
def test_wins_averages_repeats_and_counts_a_tie_as_half(unit):
    def run(arm, task, repeat):
        if arm == "b":
            return {"x": 0.3}
        return {"x": ([0.2, 0.4] if task < 8 else [0, 0.5] if task < 12 else [0, 9])[repeat]}

    def better(runs):
        assert runs.where(arm="a").wins(runs.where(arm="b"), "x") > 0.5

    found = judged(better, study(Design(arm=["a", "b"], task=range(30), repeats=2, unit=unit), run)).to_json()
    assert found["claim"] == "runs.where(arm='a').wins(runs.where(arm='b'), 'x') > 0.5"
    assert found["wins"] == {"wins": 18, "ties": 8, "losses": 4, "cases": ["task"]}
    expected = sample([1] * 18 + [0.5] * 8 + [0] * 4).mean("x", (0, 1))
    assert [found["estimate"][key] for key in ("value", "low", "high")] == approx(figures(expected))
    assert found["about"]["text"] == ("levels of task like these 30" if unit else "these 30 levels of task only")


def test_a_case_with_a_missing_run_is_lost_for_one_bound_and_won_for_the_other():
    a, b = sides(study(TASKS, lambda arm, task, repeat: {"x": arm == "a"} if task or repeat else "refused"))
    assert (a.wins(b, "x").low, a.wins(b, "x").high) == approx((sample(hits(5, 6)).rate("x").low, 1))
    assert a.wins(b, "x", missing=0).tally.scored == 24


def test_all_of_and_any_of():
    successes = [5] * 12 + [4] * 4 + [3] * 2 + [0] * 2
    runs = study(Design(task=range(20), repeats=5), lambda task, repeat: {"x": repeat < successes[task]})
    assert figures(runs.rate("x", all_of=3)) == approx((0.69, 0.5063, 0.8346), abs=1e-4)
    assert runs.rate("x", any_of=2).value == approx((16 + 2 * 0.9) / 20)
    assert runs.rate("x", all_of=1).value == runs.rate("x", any_of=1).value == approx(runs.rate("x").value)


def test_a_scaled_estimate_gives_the_ratio():
    costs = {"a": [10, 12, 8, 20, 15, 9, 30, 11], "b": [7, 9, 7, 13, 12, 6, 19, 9]}
    runs = study(Design(arm=["a", "b"], task=range(8)), lambda arm, task, **_: {"x": costs[arm][task]})
    a, b = (side.mean("x", approximate=True) for side in sides(runs))
    verdicts = [(b < ratio * a).verdict for ratio in (0.662, 0.664, 0.800, 0.802)]
    assert verdicts == ["refuted", "inconclusive", "inconclusive", "supported"]
    assert (b < a * 0.8).claim == "runs.where(arm='b').mean('x') - 0.8 * runs.where(arm='a').mean('x') < 0"


def test_cost_is_a_measure_unless_the_trial_records_its_own():
    design = Design(arm=["a"], repeats=5)
    made = [Run(slot.cell, slot.repeat, "ok", {}, cost_usd=slot.repeat) for slot in design]
    assert Runs(design, made).median("cost_usd").value == 2
    made[0].measures["cost_usd"] = 7
    assert repr(Runs(design, made).median("cost_usd")).startswith("<7.00 [-inf, inf], 1 of 5")


def labelled(answers, labels, design=None):
    design = design or Design(arm=["a"], repeats=len(answers))
    given = {design.slots[place].id: {"label": label, "by": "Kim"} for place, label in labels.items()}
    answer = iter(answers)
    return study(design, lambda **_: {"x": next(answer)}, labels={"x": given})


def test_a_checked_rate_is_corrected_and_wider():
    def mostly(runs):
        assert runs.rate("x", checked=True) > 0.6

    labels = dict(enumerate(hits(36, 38))) | dict(enumerate(hits(2, 12), 300))
    runs = labelled(hits(300, 400), labels)
    assert figures(runs.rate("x", checked=True)) == approx((0.752, 0.656, 0.836), abs=0.003)
    found = judged(mostly, runs)
    counts = {"true_yes": 36, "false_yes": 2, "false_no": 2, "true_no": 10, "unsure": 0}
    assert (
        found.facts["sides"][0]["checked"] == {"labels": 50, "agreement": 0.92, "judged": 0.75, "by": ["Kim"]} | counts
    )
    unsure = labelled(hits(300, 400), labels | {100: None, 101: None}).rate("x", checked=True)
    assert (unsure.value, unsure.low < 0.64, unsure.high > 0.83) == (approx(0.752, abs=0.001), True, True)
    without = judged(mostly, labelled(hits(300, 400), {}))
    assert (without.verdict, without.value) == ("inconclusive", None)


def test_a_level_of_the_unit_gives_one_label():
    runs = labelled([True] * 40, dict.fromkeys(range(40), True), Design(task=range(4), repeats=10, unit="task"))
    assert runs.rate("x", checked=True).method.checks[0].facts()["labels"] == 4


def gain(runs):
    a, b = sides(runs)
    assert a.rate("x") > b.rate("x")


@pytest.mark.parametrize("unit", [None, "task"])
def test_an_arm_gains_nothing_by_lacking_the_hard_cells(unit):
    design = Design(arm=["a", "b"], task=range(40), unit=unit, exclude=lambda c: c["arm"] == "a" and c["task"] >= 20)
    found = judged(gain, study(design, lambda task, **_: {"x": task < 20}))
    assert (found.verdict, found.value, len(found.rests_on)) == ("inconclusive", 0, 40)
    assert (found.facts["left_out"]["cells"], len(found.facts["left_out"]["levels"]["task"])) == (20, 20)


def test_unequal_repeats_of_shared_cells_are_refused_before_any_run():
    def design(easy, hard):
        arm = Design(arm=["a"], task=["easy"], repeats=easy) + Design(arm=["a"], task=["hard"], repeats=hard)
        return arm + Design(arm=["b"], task=["easy", "hard"], repeats=8)

    assert capture(gain, Runs(design(4, 4), []), 0.05).text
    with pytest.raises(ForklabError, match="different mixes of task"):
        capture(gain, Runs(design(8, 2), []), 0.05)


def test_an_inconclusive_verdict_says_about_how_many_more_runs_would_settle_it():
    design = Design(arm=["a", "b"], repeats=16)
    more = judged(gain, study(design, lambda arm, repeat: {"x": repeat < (11 if arm == "a" else 8)})).facts["more"]
    assert (more["unit"], more["verdict"]) == ("run", "supported")
    size = 16 * -(-(32 + more["units"]) // 32)
    a, b = arms(hits(size * 11 // 16, size), hits(size // 2, size))
    assert size <= 64
    assert a.rate("x") > b.rate("x")


def no_worse(runs):
    assert runs.rate("x") - runs.baseline.rate("x") > -0.1


@pytest.mark.parametrize(("unit", "repeats", "method"), [(None, 2, "paired Gaffke"), ("task", 3, "paired Gaffke")])
def test_the_baseline_is_paired_on_the_cases_that_both_studies_have(unit, repeats, method):
    before = study(Design(task=range(40), repeats=repeats, unit=unit), lambda **_: {"x": True})
    design = Design(task=range(2, 45), repeats=2, unit=unit)
    runs = study(design, lambda task, **_: {"x": task >= 40}, name="gate", baseline=before)
    found = judged(no_worse, runs)
    assert (found.verdict, found.value, found.facts["estimate"]["method"]) == ("refuted", -1, method)
    assert found.facts["left_out"]["levels"] == {"task": [0, 1, 40, 41, 42, 43, 44]}
    assert ("gate@baseline", run_id({"task": 2}, 0)) in found.rests_on
    assert runs.where(task=3).baseline.planned == repeats
    assert capture(no_worse, runs, 0.05).baseline_measures() == {"x": "higher"}


def test_without_a_baseline_the_claim_is_captured_and_gets_no_verdict():
    def of_an_old_level(runs):
        assert runs.rate("x") > runs.baseline.where(arm="old").rate("x")

    runs = sample(hits(3, 4))
    assert capture(no_worse, runs, 0.05).text == "runs.rate('x') - runs.baseline.rate('x') > -0.1"
    for hypothesis in (no_worse, of_an_old_level):
        with pytest.raises(NoBaseline):
            judged(hypothesis, runs)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda r: r.mean("x") > 0.5, r"no bounds.*bounds=.*median.*wins.*approximate=True"),
        (lambda r: r.rate("x", all_of=3), "3 repeats of each case, and the design has 2"),
        (lambda r: r.rate("x", any_of=0), "a number of repeats"),
        (lambda r: r.rate("x", any_of=1, all_of=1), "only one of"),
        (lambda r: r.having(x=True).rate("x", all_of=2), "cannot follow having"),
        (lambda r: r.where(task=[0, 1]).wins(r.where(task=[2, 3]).where(arm="b"), "x", missing="no"), "not a number"),
        (lambda r: r.where(arm="a", task=[0, 1]).wins(r.where(arm="b", task=[2, 3]), "x").value, "share no case"),
        (lambda r: r.wins("x", r), "takes the other runs"),
        (lambda r: r.wins(r, "x") - r.rate("x"), "a comparison already"),
        (lambda r: 0 * r.rate("x"), "other than 0"),
        (lambda r: r.rate("x") / r.rate("x"), r"b < 0.8 \* a"),
        (lambda r: r.rate("x", checked=True) - r.rate("x"), "another checked rate"),
        (lambda r: (r.rate("x") - r.baseline.rate("x")).value, "share no case"),
        (lambda r: r.of(Experiment("own", TASKS, study="v1")), "runs.baseline.*--forklab-baseline v1"),
    ],
)
def test_a_mistake_is_one_clear_error(mistake, message):
    renamed = Runs(Design(arm=["a", "b"], task=["u", "v"]), [])
    with pytest.raises(ForklabError, match=message):
        mistake(study(TASKS, lambda **_: {"x": True}, name="own", baseline=renamed))
