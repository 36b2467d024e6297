"""The one wording of a verdict, for each kind of claim, from the statistics' own facts."""

import re

import pytest

from pytest_forklab import Design
from pytest_forklab.design import run_id
from pytest_forklab.errors import usd
from pytest_forklab.report import verdict_text, wording
from pytest_forklab.report.numbers import percent

from ..stats.made import hits, judged, sample, study

DESIGN = Design(tone=["threat", "polite"], topic=list("abcdef"), repeats=4)
STANDING = {"description": "", "registered": "pre-registered", "reasons": [], "original": None, "deleted": False}
ARMS = "Refunded in 96% of runs where tone is threat (23 of 24) and in 25% where tone is polite (6 of 24)"


def measures(tone, topic, repeat):
    number, threat = "abcdef".index(topic) * 4 + repeat, tone == "threat"
    return {"refunded": number < (23 if threat else 6), "grade": 3 + number % 3 + 2 * threat, "asked": number % 2 == 0}


def said(claim, runs=None, alpha=0.05):
    """`claim` is a function of the two arms."""

    def hypothesis(runs):
        assert claim(runs.where(tone="threat"), runs.where(tone="polite")) if arms else claim(runs)

    arms = claim.__code__.co_argcount == 2
    runs = runs or study(DESIGN, measures, baseline=study(DESIGN, lambda **run: measures(**run) | {"refunded": False}))
    return verdict_text(
        "test_threats_work", judged(hypothesis, runs, alpha).to_json() | STANDING, {"mode": "live", "fake": None}
    )


def gap(a, b):
    return a.rate("refunded") - b.rate("refunded")


def test_the_whole_message_of_a_supported_claim():
    low = round(100 * gap(*(study(DESIGN, measures).where(tone=tone) for tone in ("threat", "polite"))).low)
    assert said(lambda a, b: gap(a, b) > 0.2).splitlines() == [
        f"supported: {ARMS}: a gap of 71 points. With 95% confidence the gap is at least {low} points; "
        "the claim needed more than 20 points. [pre-registered]",
        "Claim: Threats work",
        "As code: runs.where(tone='threat').rate('refunded') - runs.where(tone='polite').rate('refunded') > 0.2",
        "This verdict is about the 6 topics that were tried, and says nothing of others.",
    ]


@pytest.mark.parametrize(
    ("claim", "pattern"),
    [
        (
            lambda a, b: gap(a, b) > 0.6,
            r"^inconclusive: .*anywhere from \d+ to \d+ points.*about \d+ more runs would make it supported",
        ),
        (
            lambda a, b: gap(a, b) > 17 / 24,
            r"more than 70\.8333 points\. No run is missing: it would take far more runs",
        ),
        (lambda a, b: gap(a, b) > 0.95, r"^refuted: .*the gap is at most \d+ points; the claim needed more than 95"),
        (
            lambda a, b: gap(a, b).within(-0.1, 0.1),
            r"^refuted: .*gap is at least \d+ points; the claim needed -10 to 10 points",
        ),
        (
            lambda a, b: a.rate("asked").within(0.2, 0.8),
            r"^supported: .*lies from 32% to 68% \(the risk is 5% that it is lower, and 5% that it is higher\)",
        ),
        (
            lambda a, b: not a.rate("refunded") < 0.5,
            r"^supported: .*rate is at least 82%; the claim needed at least 50%",
        ),
        (
            lambda a, b: not b.rate("refunded").within(0.8, 0.9),
            r"at most 47%; the claim needed anything but 80% to 90%",
        ),
        (
            lambda a, b: b.mean("grade", (1, 10)) < 0.8 * a.mean("grade", (1, 10)),
            r"Grade averaged 4 .* and 6 .*: the first minus 0.8 times the second is -0.8\. The difference could",
        ),
        (
            lambda a, b: a.wins(b, "grade") > 0.5,
            r"higher in 6 of 6 cases, equal in 0 and lower in 0: it won 100%.*share won is at least 61%",
        ),
        (
            lambda a, b: a.rate("refunded", all_of=3) > 0.2,
            r"Refunded in all 3 tries for 88% of cases where tone is threat \(24 runs\)",
        ),
        (
            lambda a, b: gap(a.having(asked=True), b.having(asked=True)) > 0,
            r"(?s)Where asked is yes, .*Of 24 runs where tone is polite, it counts the 12 where asked is yes",
        ),
        (
            lambda a, b: gap(a, a.baseline) > 0,
            r"96% of runs in this study \(23 of 24\) and in 0% in the baseline \(0 of 24\)",
        ),
        (
            lambda a, b: a.rate("refunded") > a.rate("asked"),
            r"Where tone is threat, refunded in 96% of runs \(23 of 24\) and asked in 50%",
        ),
        (
            lambda a, b: a.rate("refunded", checked=True) > 0.5,
            r"is unknown until .* have labels.*forklab label STUDY refunded",
        ),
        (
            lambda runs: len(runs.having(asked=True)) == 3,
            r"(?s)^refuted: In 48 runs: there are 24 runs where asked is True\..*plain count",
        ),
    ],
)
def test_each_kind_of_claim(claim, pattern):
    assert re.search(pattern, said(claim)), said(claim)


def test_bounds_that_keep_a_claim_from_a_verdict_are_named_and_a_median_needs_none():
    def cheaper(most):
        return said(lambda a, b: a.mean("cost", (0, most)) < 0.8 * b.mean("cost", (0, most)), runs)

    runs = study(DESIGN, lambda tone, topic, repeat: {"cost": (0.002 + repeat / 1e4) * (1 + (tone == "polite"))})
    assert re.match("inconclusive: .*The bounds allow for a run of 1, far above the average", cheaper(1))
    assert re.match("inconclusive: (?!.*The bounds)", cheaper(0.02))
    assert said(lambda a, b: a.median("cost") < 0.8 * b.median("cost"), runs).startswith("supported")


def test_missing_runs_are_named_as_the_reason_or_as_no_obstacle():
    runs = study(DESIGN, lambda **run: "refused" if run["topic"] == "f" and run["repeat"] < 2 else measures(**run))
    assert "4 of its 48 runs have no result, and could have gone either way" in said(lambda a, b: gap(a, b) > 0.4, runs)
    assert "That holds however the 4 runs without a result" in said(lambda a, b: gap(a, b) > 0.1, runs)


def test_a_checked_judge_gives_its_agreement_and_the_four_counts():
    truth = [True] * 10 + [False] * 2 + [True] + [False] * 7
    labels = {run_id({"arm": "a"}, n): {"label": label, "by": "Ada"} for n, label in enumerate(truth)}
    runs = study(Design(arm=["a"], repeats=20), lambda arm, repeat: {"x": repeat < 12}, labels={"x": labels})
    text = said(lambda runs: runs.rate("x", checked=True) > 0.2, runs)
    assert "X in 55% of runs (20 runs, corrected)" in text
    assert (
        "corrected by 20 labels from Ada, of which the judge agreed with 85%: 10 right yes, 2 wrong yes, "
        "7 right no and 1 wrong no. The judge alone said 60%."
    ) in text


def test_figures_have_digits_enough_to_tell_them_apart():
    near = sample([100.26, 100.27, 100.28] * 5)
    assert "median of 100.27 (15 runs). With 95% confidence the median is at least 100.26;" in said(
        lambda runs: runs.median("x") > 100.2, near
    )
    assert "X in 63% of runs (15 of 24)" in said(lambda runs: runs.rate("x") > 0.1, sample(hits(15, 24)))
    assert "X in 99.9% of runs (999 of 1,000)" in said(lambda runs: runs.rate("x") > 0.5, sample(hits(999, 1000)))
    assert "With 99.999% confidence" in said(lambda runs: runs.rate("x") > 0.5, sample(hits(99, 99)), alpha=1e-5)
    assert [usd(amount) for amount in (0, 0.001, 3e-6, 1234.5)] == [
        "USD 0.00",
        "USD 0.0010",
        "USD 0.0000030",
        "USD 1,234.50",
    ]
    assert [percent(share) for share in (0, 0.0004, 0.5, 0.9996, 1)] == ["0%", "0.04%", "50%", "99.96%", "100%"]


def test_the_headline_says_post_hoc_and_what_became_of_the_registered_claim():
    refuted = {"claim": "x > 0.9", "alpha": 0.05, "verdict": "refuted"}
    hypotheses = {
        "kept": STANDING | {"verdict": "supported"},
        "edited": STANDING | {"verdict": "supported", "registered": "post-hoc", "original": refuted},
        "gone": STANDING | {"verdict": None, "deleted": True, "original": refuted},
    }
    assert wording.headline({"mode": "live", "hypotheses": hypotheses}) == (
        "3 hypotheses: 1 supported, 1 supported (post-hoc; refuted as registered), 1 deleted (refuted as registered)."
    )
