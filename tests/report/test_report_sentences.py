"""The sentences for looks, families, movement and plain counts."""

import pytest

from pytest_forklab import Design
from pytest_forklab.report import verdict_text

from ..stats.made import judged, study
from .test_report_wording import DESIGN, STANDING, gap, measures, said

LOOKED = Design(tone=["threat", "polite"], repeats=32, looks=4)


def moves(runs):
    return runs.movement("labels", across="tone").beyond_noise


def labels(tone, repeat):
    return {"labels": {"deal": tone, "noisy": repeat % 2, "steady": 0}}


@pytest.mark.parametrize(
    ("refunded", "verdict", "sentence"),
    [
        (
            lambda tone, repeat: tone == "threat",
            "supported",
            "At look 1 of the 4 that were registered, it was decided. A figure that decides so early tends to overst",
        ),
        (
            lambda tone, repeat: repeat % 2 == 0,
            "inconclusive",
            "At look 2 of the 4 that were registered, it gave up, as more runs were unlikely to settle it.",
        ),
        (
            lambda tone, repeat: repeat % 2 == 0 if repeat < 8 else None,
            "inconclusive",
            "At look 2 of the 4 that were registered, it waits for runs. 16 of its 32 runs have no result",
        ),
        (lambda tone, repeat: repeat % 8 < (6 if tone == "threat" else 4), "supported", "stands at look 4 of 4. [pre"),
    ],
)
def test_a_look_says_why_it_is_the_last_so_far(refunded, verdict, sentence):
    runs = study(LOOKED, lambda **run: None if refunded(**run) is None else {"refunded": refunded(**run)})
    text = said(lambda a, b: gap(a, b) > 0, runs)
    assert text.startswith(f"{verdict}: ")
    assert sentence in text


def test_a_claim_of_a_family_says_what_it_shares():
    def hypothesis(runs):
        assert runs.rate("asked") > 0.2

    entry = judged(hypothesis, study(DESIGN, measures), 0.01).to_json() | STANDING
    entry |= {"description": "Some ask.", "family": {"name": "test_asks", "size": 5, "alpha": 0.05}}
    lines = verdict_text("test_asks[0.2]", entry, {"mode": "live", "fake": None}).splitlines()
    assert "With 99% confidence" in lines[0]
    assert (lines[1], lines[-1]) == ("Claim: Some ask. [0.2]", "It is one of 5 claims that share an alpha of 0.05.")


def test_movement_gives_its_counts_its_p_and_the_items():
    def text(claim, repeats):
        return said(claim, study(Design(tone=["threat", "polite"], repeats=repeats), labels)).splitlines()[0]

    assert text(moves, 6) == (
        "supported: In labels, 1 item changed with tone, and 1 changed between repeats of the same prompt. Chance "
        "alone would move them as much with p = 0.0043; the claim needed more movement than chance explains, at "
        "p = 0.05. These moved beyond chance: deal. [pre-registered]"
    )
    assert "the claim needed no more movement than chance explains" in text(lambda runs: not moves(runs), 6)
    assert "With so few runs p cannot fall below 0.33, so it takes more repeats." in text(moves, 2)
    assert "than chance explains, at p = 0.005." in said(moves, study(LOOKED, labels))


@pytest.mark.parametrize(
    ("count", "sentence"),
    [
        (lambda a, b: len(a.having(grade=[5, 6])), "there are 16 runs where tone is threat and grade is 5 or 6"),
        (lambda runs: runs.baseline.rate("asked").value, "the rate of asked in the runs of the baseline is 0.500"),
        (
            lambda a, b: a.wins(b, "grade").value,
            "the share of cases with higher grade in the runs where tone is threat than in the runs where tone is "
            "polite is 1.000",
        ),
        (
            lambda a, b: b.cases_below(a, "grade"),
            "none of the 6 cases is shown to be lower on grade in the runs where tone is polite than in the runs "
            "where tone is threat",
        ),
    ],
)
def test_a_plain_count_is_said_in_words(count, sentence):
    assert f" runs: {sentence}. [" in said(count)
