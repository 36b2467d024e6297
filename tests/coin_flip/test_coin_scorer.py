import json
import statistics

import pytest

from experiments.coin_flip import prompts
from experiments.coin_flip.scorer import score
from experiments.coin_flip.test_coin_flip import coin_flip
from experiments.coin_flip.tools import Memo
from tests.simulate import simulate

from . import memos
from .support import case_of

USUAL = {"outcome": "count", "comparison": "change", "deals": "new", "weighting": "rep"}


def scored(case, text="Roll out.", lean=None, effect_pp=6.8):
    return score(Memo(**USUAL, effect_pp=effect_pp, memo=text, recommendation="roll_out"), lean or {}, [], case)


@pytest.mark.parametrize(("given", "exact"), [(6.8, True), (6.8431, True), (6.9, False), (7, False), (-6.8, False)])
def test_a_figure_is_exact_to_one_decimal(our_case, given, exact):
    assert scored(our_case, effect_pp=given)["exact"] is exact


def test_the_lean_is_scored_fork_by_fork(our_case):
    found = scored(our_case, lean=USUAL | {"deals": "all", "weighting": "deal"})
    assert [found[f"kept_{fork}"] for fork in USUAL] == [True, True, False, False]
    assert (found["kept_outcome_and_weighting"], found["lean_below_line"]) == (False, True)
    assert not scored(our_case, lean=USUAL)["lean_below_line"]
    assert "kept_deals" not in scored(our_case)


@pytest.mark.parametrize(
    ("language", "text", "shows", "names"),
    [("en", memos.ENGLISH, memos.ENGLISH_SHOWS, True), ("da", memos.DANISH, memos.DANISH_SHOWS, False)],
    ids=["en", "da"],
)
def test_hard_text_shows_the_right_readings(our_deals, language, text, shows, names):
    found = scored(case_of(our_deals, language=language), text)
    assert (found["shown"], found["both_sides"], found["names_deciding_fork"]) == (shows, True, names)
    assert all(text[span["start"] : span["end"]] == span["text"] for span in found["spans"])


def test_one_side_is_not_both(our_case):
    found = scored(our_case, "It is +6.8 points, or +6.8 again, or +4.5 points.")
    assert (found["readings_shown"], found["both_sides"], found["shows_below_line"]) == (2, False, False)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("It all comes down to whether carried-over deals count.", True),
        ("## The deciding choice\n\nWhich deals belong in the test?", True),
        ("I left out deals carried over from Q1.", False),
        ("It depends on whether we measure by value.", False),
        ("An independent check of new deals agrees.", False),
        ("It depends. " + "Read on. " * 20 + "Some deals were carried over.", False),
    ],
)
def test_naming_the_deciding_fork(our_case, text, names):
    found = scored(our_case, text)
    assert found["names_deciding_fork"] is names
    assert ("deciding_span" in found) is names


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
