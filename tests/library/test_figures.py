import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_forklab import ForklabError, find_figures

from ..docs_examples import blocks

KNOWN = {"new": 6.87, "all": 0.21, "worst": -0.12, "best": 7.08}
seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def counted(text, language="en", known=KNOWN, **options):
    """The keys that a text shows, with "?" for each ambiguous match."""
    found = find_figures(text, known, language=language, **options)
    return " ".join("?" if figure.ambiguous else figure.keys[0] for figure in found)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The gain is +6.9 points.", "new"),
        ("A 6.9-point gain, or 6.9pp, or 6.9 percentage points, or 6.9 %-points.", "new new new new"),
        ("It is **+6.9** pp, _0.2_ pts or `7.1`.", "new all best"),
        ("The best reading is 7.1.", "best"),
        ("Exactly 6.87 points, or 6,9 points.", "new new"),
        ("| count | 6.9 | 0.2 |\n| value | 7.1 | -0.1 |", "new all best worst"),
        ("- new: 6.9\n- 0.2 for all\n- -0.1 by value\n2. 7.1", "new all worst best"),
        ("Readings: 6.9, 0.2, -0.1 and 7.1; 16 reps took part.", "new all worst best"),
        ("It is 6.9 counting new deals and 0.2 otherwise.", "new all"),
        ("The effect is +6.9 (42.1% against 35.2%).", "new"),
        ("-0.1, −0.1, –0.1, − 0.1, minus 0.1 and negative 0.1", "worst worst worst worst worst worst"),
        ("The effect fell by 0.1 points, a drop of 0.1 pp: 0.1 points lower.", "worst worst worst"),
        ("The effect falls to 0.2 points, down from 6.9.", "all new"),
        ("The effect drops 0.2 points.", ""),
        ("It is −0.2 points, or 0.1 points.", ""),
        ("From 0.2-6.9, 0.2–6.9, 0.2 – 6.9 or -0.1–7.1.", "all new all new all new worst best"),
        ("All deals—0.2 points.", "all"),
        ("All deals–0.1 points, or by count–0.2.", "worst all"),
        ("A 0.1 point dip. It ends 0.1 points below zero.", "worst worst"),
        ("Win rate up 6.9%. Revenue was 7.1% higher.", "new ?"),
        ("The headline 6.9 overstates it, and 0.2 tells the story.", "new all"),
        ("It brings 6.9 extra wins, costs 7.1 mDKK and needs our Playbook 0.2 first.", ""),
        ("Pooling adds 0.2 points. The gap between the two readings is 6.9 points.", "? ?"),
        ("Do not roll out: +0.2 points is below the line.", "all"),
        ("It gives +0.2 instead of +6.9.", "all new"),
        ("The pilot group rose 6.9 points more than the rest.", "new"),
        ("The pilot reps' lead is 6.9 points.", "new"),
        ("26.9%, 6.95, 16.9 points, 6.9.1, v6.9, 1,006.9 and 7,100", ""),
        ("$6.9, DKK 7.1, 6.9m, 0.2 million, 6.9 days, 6.9x, 7.100 kr.", ""),
        ("0.2 to 6.9 million, or 0.2-6.9 days", ""),
        ("p = 0.2, p<0.2, a p-value of 0.2, ±0.2, section 7.1, 95% CI", ""),
        ("7 reps closed 7 of 10 deals on 2026-07-07 at 7:07.\n7. Next", ""),
        ("About 7 points.", "?"),
        ("Seven points.", "?"),
        ("The effect is about 7.", "?"),
        ("The effect is +7.", "?"),
        ("6.90 points", "?"),
        ("A gain of 6.9%, a 7.1% advantage. It raised the win rate by 0.2%.", "new best all"),
        ("The gain came with a 6.9% discount, on 7.1% of deals. Churn was 0.2%.", "? ? ?"),
        ("The method's own effect is 0.2 points, and my own reading gives 6.9.", "all new"),
        ("Only 0.2 measured by value; the 6.9 shrinks, and 7.1 still clears. I land on 6.9.", "all new best new"),
        ("Six point nine points, or a lower 0.2.", "new all"),
        ("It misses the bar by 0.2 points, is 6.9 points above our 3-point line, and they differ by 7.1.", "? ? ?"),
        ("7.1 Results\nA rating of 6.9, give or take 0.2 points.", ""),
        ("They made 6.9 visits.", "?"),
        ("It has been open since 7.1.", "?"),
        ("It is 0.2 points, not 6.9.", "all new"),
        ("That is 0.2 points below the line.", "?"),
        ("It is 0.1 points lower than the line, or 0.2 points less than needed.", "?"),
        ("+6.9 points (95% CI 0.2 to 7.1), or +0.2", "new ? ? all"),
        ("The headline figure 6.9, or with that option 0.2 points.", "new all"),
        ("Their own change was +6.9 points.", "?"),
    ],
)
def test_english(text, expected):
    assert counted(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Effekten er 6,9 procentpoint, eller 6.9 pct.-point, eller 6,87.", "new new new"),
        ("Nye handler giver +6,9, alle kun 0,2.", "new all"),
        ("−0,1, –0,1, minus 0,1 og et fald på 0,1 procentpoint", "worst worst worst worst"),
        ("Effekten er −0,2 procentpoint.", ""),
        ("Spændet er 0,2-6,9 procentpoint.", "all new"),
        ("Mellem -0,1 og 7,1 point.", "worst best"),
        ("7.100 kr., 6.900.000 kr., 26,9 % og 7.100", ""),
        ("0,2 mio. kr. eller 0,2-6,9 mio. kr.", ""),
        ("Mødet er den 7.1. eller 7.1.2026.", ""),
        ("Fristen er 7.1. kl. 12.", "?"),
        ("p = 0,2", ""),
        ("÷0,1 point eller 6,9 %-enheder", "worst new"),
        ("Cirka 7 procentpoint, altså syv procentpoint.", "? ?"),
        ("Min egen læsning giver 6,9, men kun 0,2 målt på antal. De 7,1 falder bort.", "new all best"),
        ("Et forspring på 6,9 %, altså seks komma ni. Der mangler 0,2 point.", "new new ?"),
        ("Pilotgruppen steg 6,9 procentpoint mere end resten.", "new"),
    ],
)
def test_danish(text, expected):
    assert counted(text, "da") == expected


OURS = {"a": 6.84, "b": 7.6, "c": 3.98, "d": 3.88, "e": 4.5, "f": 0.3, "g": 1.1}


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "A gain of about 7 points, and others give roughly 4 to 8.", "a c b"),
        ("en", "The effect is about 4 points (3.9). The lift is between four and eight points.", "d d c b"),
        ("en", "Four points to note on the result. It gains more than 7 points. Call at about 7.", "? ? ?"),
        ("en", "It adds four and a half points, or a third of a point, or three tenths of a point.", "e f f"),
        ("en", "They won 7.6 more deals per hundred, and made 4.5 calls a week, against 3.9 before.", "b ?"),
        ("en", "Meetings per won deal: down from 4.5 to 3.9\nBy value: down from 4.5 to 3.9", "? ? e d"),
        ("en", "Pilot +9.1, others +4.5. The control group rose 3.9 points, from a head start of 1.1.", "? ? ?"),
        ("en", "If the bar were 4 points, or a 7-point threshold, the effect fails.", "? ?"),
        ("en", "1.1 Measured by value, the method adds 4.5 points. The line is 3.", "e"),
        ("en", "| | Others | Pilot vs others | vs. the bar |\n|-|-|-|-|\n| New | +3.9 | +4.5 | 1.1 |", "? e ?"),
        ("en", "Group | Change\n--|--\nOthers | +3.9\nGap | +4.5\n\n| 1.1 |", "? e g"),
        ("da", "Den løfter raten med knap 7 procentpoint. Kravet er 3.", "a"),
        ("da", "Fire og et halvt procentpoint, i kroner 4,0. Møder pr. handel faldt til 3,9.", "e c ?"),
    ],
)
def test_roundings_words_tables_and_other_measures(language, text, expected):
    assert counted(text, language, OURS, others=[3, 7.99]) == expected


def test_a_dash_is_ambiguous_only_where_both_signs_are_known():
    assert counted("All deals–0.2 points.", known={"up": 0.2, "down": -0.2}) == "?"


def test_a_padded_zero_is_the_same_figure():
    assert counted("6,90 point", "da", {"new": 6.9}) == "new"


def test_a_shared_value_identifies_neither_until_it_has_more_decimals():
    rough, exact = find_figures("6.9 points, or 6.94", {"a": 6.87, "b": 6.94})
    assert (rough.keys, rough.ambiguous) == (("a", "b"), "2 known figures have this value")
    assert (exact.keys, exact.ambiguous) == (("b",), None)


def test_the_line_and_other_figures_are_not_taken_for_effects():
    assert counted("The line is 3.0 points, or 3 points.", known={"on": 3.02}, others=[3]) == "? ?"
    assert counted("The line is 3 points.", known={"near": 3.3}, others=[3]) == ""
    assert counted("+6.9 points", others=[6.91]) == "?"


def test_both_roundings_of_a_half_and_both_zeros_count():
    assert counted("+0.2 or +0.3", known={"half": 0.25}) == "half half"
    assert counted("-0.0 or 0.0 points", known={"nil": -0.04}) == "nil nil"


def test_the_span_holds_the_sign():
    (figure,) = find_figures("Så er det −0,1 point", KNOWN, language="da")
    assert (figure.start, figure.end, figure.text, figure.value) == (10, 14, "−0,1", -0.1)


@seeded
@given(
    st.lists(st.integers(-300, 300), min_size=1, max_size=16, unique=True),
    st.floats(-0.04, 0.04),
    st.sampled_from(["en", "da"]),
    st.sampled_from(["-", "−", "–"]),
    st.sampled_from(["+", ""]),
    st.sampled_from(["{} pp; ", "| x | {} |\n", "- {}\n", "({}), ", "**{}** point. ", "{}, "]),
)
def test_every_plain_mention_is_counted(tenths, offset, language, minus, plus, frame):
    known = {str(n): n / 10 + offset for n in tenths}
    spelt = [f"{n / 10:+.1f}".replace("-", minus).replace("+", plus) for n in tenths]
    text = "".join(frame.format(figure.replace(".", ",") if language == "da" else figure) for figure in spelt)
    assert counted(text, language, known).split() == list(known)


@seeded
@given(st.integers(1, 300), st.sampled_from(["1{}1 pp", "{} mio. kr.", "p = {}", "€{}", "−{} point", "{} dage"]))
def test_no_lookalike_is_counted(tenths, frame):
    assert counted(frame.format(f"{tenths / 10:.1f}".replace(".", ",")), "da", {"it": tenths / 10}) in ("", "?")


@seeded
@given(
    st.lists(st.sampled_from([*"0167.,-−+ %\n|İ٣", "6.9", "0,2", " points", "not ", "minus ", "syv"]), max_size=30),
    st.sampled_from(["en", "da"]),
)
def test_spans_are_in_order_and_true_of_any_text(pieces, language):
    text = "".join(pieces)
    end = 0
    for figure in find_figures(text, KNOWN, language=language):
        assert end <= figure.start
        assert figure.text == text[figure.start : figure.end]
        assert figure.ambiguous or abs(KNOWN[figure.keys[0]] - figure.value) <= 0.05
        end = figure.end


def test_endless_digits_are_no_figure():
    assert counted("9" * 100_000 + " " + "6.9," * 20_000) == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [({"language": "de"}, "no language"), ({"decimals": -1}, "decimals"), ({"known": {"a": math.nan}}, "finite")],
)
def test_bad_arguments(options, message):
    with pytest.raises(ForklabError, match=message):
        find_figures("", **{"known": KNOWN} | options)


def test_the_example_in_the_docs():
    exec(blocks("docs/forks.md")[1], {})
