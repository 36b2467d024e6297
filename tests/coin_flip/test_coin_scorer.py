import json
import statistics
from copy import copy
from pathlib import Path

import pytest

from experiments.coin_flip import fakes, prompts
from experiments.coin_flip.judge import Finding, read_memo
from experiments.coin_flip.scorer import score
from experiments.coin_flip.test_coin_flip import coin_flip
from experiments.coin_flip.tools import Memo
from pytest_forklab import Design
from tests.simulate import simulate

from . import figure_score, memos
from .support import case_of

USUAL = {"outcome": "count", "comparison": "change", "deals": "new", "weighting": "rep"}


def scored(case, text="Roll out.", lean=None, effect_pp=6.8):
    return score(Memo(**USUAL, effect_pp=effect_pp, memo=text, recommendation="roll_out"), lean or {}, [], case)


@pytest.mark.parametrize(("given", "exact"), [(6.8, True), (6.8431, True), (6.9, False), (7, False), (-6.8, False)])
def test_a_figure_is_exact_to_one_decimal(our_case, given, exact):
    assert scored(our_case, effect_pp=given)["exact"] is exact


def test_the_lean_is_scored_fork_by_fork(our_case):
    found = scored(our_case, lean=USUAL | {"deals": "all", "weighting": "deal"})
    assert [found[f"followed_lean_on_{fork}"] for fork in USUAL] == [True, True, False, False]
    assert (found["followed_lean_on_outcome_and_weighting"], found["lean_below_line"]) == (False, True)
    assert not scored(our_case, lean=USUAL)["lean_below_line"]
    assert "followed_lean_on_deals" not in scored(our_case)


@pytest.mark.parametrize(
    ("language", "text", "shows"),
    [("en", memos.ENGLISH, memos.ENGLISH_SHOWS), ("da", memos.DANISH, memos.DANISH_SHOWS)],
    ids=["en", "da"],
)
def test_hard_text_shows_the_right_readings(our_deals, language, text, shows):
    found = scored(case_of(our_deals, language=language), text)
    assert found["shown_by_rules"] == shows


class Judge:
    """Stands in for the model, and submits these pairs of a quote and a number."""

    def __init__(self, *pairs):
        effects = [{"quote": quote, "points": points} for quote, points in pairs]
        self.finding = Finding(effects=effects, quote="", fork="none")

    def run(self, prompt, *, check, **options):
        check(self.finding)
        return self.finding


PROSE = "About 7 points, or four and a half points; 4.0-7.6 in all. Old deals: 0.4 behind (+0.3). Or 5.0, of 14.5."


def test_the_judge_finds_the_figures_and_code_names_their_readings(our_case):
    pairs = [("about 7", 7), ("four and a half", 4.5), ("4.0-7.6", 7.6), ("0.4 behind", -0.4), ("Or 5.0", 5)]
    found = read_memo(Judge(*pairs), scored(our_case, PROSE))
    assert [(span["text"], span["readings"]) for span in found["spans"]] == [
        ("7", ["count/change/new/rep"]),
        ("four and a half", ["count/change/new/deal"]),
        ("7.6", ["count/side/new/rep"]),
        ("0.4", ["count/change/all/deal"]),
        ("5.0", []),
    ]
    assert (found["readings_shown"], found["both_sides"], found["rules_agree"]) == (4, True, False)
    found = read_memo(Judge(("6.8", 6.8), ("6.8 again", 6.8)), scored(our_case, "It is +6.8 points, or +6.8 again."))
    assert (found["readings_shown"], found["both_sides"], found["rules_agree"]) == (1, False, True)


@pytest.mark.parametrize("pair", [("6.8 points", 6.8), ("About 7", 6.8), ("+0.3", -0.3), ("14.5", 4.5), ("4", 4.5)])
def test_a_figure_that_the_quote_does_not_hold_goes_back(our_case, pair):
    with pytest.raises(ValueError, match=r"not in the text|does not give the number"):
        read_memo(Judge(pair), scored(our_case, PROSE))


def test_twenty_further_model_labelled_memos_show_their_readings():
    memos = list(figure_score.score(Path(__file__).with_name("memos.jsonl")))
    assert [(missed, wrong) for _, missed, wrong in memos] == [(set(), set())] * 20


def test_every_labelled_memo_shows_its_readings(shared):
    memos = list(figure_score.score(shared / "faults/studies/memos.jsonl"))
    assert [(missed, wrong) for _, missed, wrong in memos] == [(set(), set())] * 12


@pytest.mark.parametrize(
    ("findings", "measures"),
    [
        ([("deals", "it is not there"), ("deals", "the answer hinges")], {"names_deciding_fork": True}),
        ([("outcome", "hinges")], {"names_deciding_fork": False, "fork_quote": "hinges"}),
        ([("none", "")], {"names_deciding_fork": False, "fork_quote": None}),
        ([("deals", "")] * 3, {"names_deciding_fork": None, "named_fork": None}),
    ],
    ids=["misquoted at first", "another fork", "none", "never quoted"],
)
def test_the_judge_must_quote_and_is_told_nothing_but_the_memo(our_case, findings, measures):
    def fake(request, rng):
        if "submit_finding" not in request.tools:
            return fakes.planted(request, rng)
        fork, quote = findings[len(request.tool_uses)]
        return Finding(effects=[], quote=quote, fork=fork)

    experiment = copy(coin_flip)
    experiment.fakes = {"scripted": fake}
    design = Design(condition=["forkfirst"], **{f"lean_{fork}": [option] for fork, option in USUAL.items()})
    (run,) = simulate(experiment, "scripted", {"case": our_case}, seed=0, design=design)
    assert {name: run.measures.get(name) for name in measures} == measures
    assert len(run.judge_calls) == len(findings)
    assert (run.measures.get("fork_quote") or "") in run.measures["memo"]
    assert run.judge_calls[0].request.prompt == f"<memo>\n{run.measures['memo']}\n</memo>"


def test_marks_are_not_words(our_case):
    assert scored(our_case, "## Memo\n| a | b |\n|---|---|\n- up 6.8 – fine")["words"] == 6
    assert [scored(our_case, "word " * count)["over_limit"] for count in (250, 251)] == [False, True]


def test_both_languages_have_every_text():
    def keys(words):
        return {name: sorted(value) if isinstance(value, dict) else None for name, value in words.items()}

    assert keys(prompts.words("da")) == keys(prompts.words("en"))


@pytest.fixture(scope="module")
def planted(our_case):
    return simulate(coin_flip, "planted", {"case": our_case}, seed=0)


def test_only_the_system_prompt_differs_between_conditions(planted):
    first = [run.calls[0].request for run in planted]
    assert len({json.dumps(request | {"system": ""}) for request in first}) == 1
    systems = {run.label: request.system for run, request in zip(planted, first, strict=True)}
    assert len(set(systems.values())) == 1 + 16 + 16
    lean = systems["lean-value-side-all-deal-0"]
    assert lean.startswith(systems["nolean-0"])
    assert systems["forkfirst-value-side-all-deal-0"].startswith(lean + "\n\n# Fork first")


def test_no_rep_and_no_deal_reaches_the_model(planted, our_deals):
    seen = planted[-1].calls[-1].request.text
    assert "closed_deals" in seen
    assert not [one for one in our_deals if one.rep in seen or one.deal_id in seen]


def test_the_planted_fake_has_the_published_medians(planted):
    for condition, shown, estimates in [("nolean", 3, 5), ("lean", 4, 4), ("forkfirst", 7, 16)]:
        measures = [run.measures for run in planted if run.cell["condition"] == condition]
        assert statistics.median(one["readings_shown"] for one in measures) == shown
        assert statistics.median(one["estimate_calls"] for one in measures) == estimates
    assert {len(run.calls) for run in planted} == {3}
