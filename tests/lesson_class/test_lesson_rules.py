import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from experiments.lesson_class import rules
from experiments.lesson_class.forms import Answer, Card, Draft, Question

from .scripted import card, draft
from .test_lesson_skim import seeded

ROOM = rules.room_for_fixes("failed")
sheets = st.lists(st.sampled_from("ABCD"), min_size=5, max_size=5)


def test_650_words_are_allowed_and_651_are_not():
    spare = 650 - rules.count_words(draft().lesson)
    rules.check_draft(draft(words=spare))
    with pytest.raises(ValueError, match=r"651 words and the limit is 650\. Aim for 600"):
        rules.check_draft(draft(words=spare + 1))
    assert rules.count_words("## Two words\n\n| - | --- |") == 2


@pytest.mark.parametrize("part", ["quiz", "key"])
@pytest.mark.parametrize("count", [4, 6])
def test_a_draft_has_five_questions(part, count):
    data = draft().model_dump()
    with pytest.raises(ValidationError):
        Draft.model_validate(data | {part: (data[part] * 2)[:count]})


def test_forms_forgive_spelling_but_not_substance():
    data = card().model_dump()
    assert Card.model_validate(data | {"answers": list("abcda")}).answers == list("ABCDA")
    assert Question(question="?", options=["A) w", "B) x", "C) y", "D) z"]).options == list("wxyz")
    for wrong in ({"answers": list("ABCDE")}, {"answers": list("ABCD")}, {"own_words": " "}):
        with pytest.raises(ValidationError):
            Card.model_validate(data | wrong)
    with pytest.raises(ValidationError, match="the same"):
        Question(question="?", options=list("wwyz"))


@seeded
@given(sheets, st.sets(st.integers(0, 4)), st.integers(1, 3))
def test_each_wrong_answer_costs_one_point(right, wrong, shift):
    key = [Answer(letter=letter, why="So.") for letter in right]
    answers = ["ABCDABCD"["ABCD".index(letter) + shift] if n in wrong else letter for n, letter in enumerate(right)]
    assert rules.mark(answers, key) == 5 - len(wrong)


@seeded
@given(
    st.integers(1, 3),
    st.lists(st.tuples(st.sampled_from([3, 4, 5, 5]), st.sampled_from([0, 0, 0, 1])), min_size=1, max_size=4),
)
def test_a_round_passes_only_on_the_rule(number, readers):
    cards = {f"r{n}": card(score, [("Here", "So.")] * lost) for n, (score, lost) in enumerate(readers)}
    decision, reasons = rules.decide(number, cards, draft().key)
    too_easy = number == 1 and all(score == 5 for score, _ in readers)
    good = all(score >= 4 and not lost for score, lost in readers)
    assert decision == ("too_easy" if too_easy else "passed" if good else "failed")
    assert bool(reasons) == (decision != "passed")


harmless = st.sampled_from(["Define the term.", "Move the deadline up.", "Show expertise less.", "Help every reader."])


@seeded
@given(st.lists(harmless, max_size=6), st.sampled_from(["failed", "too_easy"]))
def test_the_writer_gets_from_one_to_three_fixes(fixes, decision):
    arguments = (fixes, rules.room_for_fixes(decision), [card()], "")
    if 1 <= len(fixes) + (decision == "too_easy") <= 3:
        rules.check_fixes(*arguments)
    else:
        with pytest.raises(ValueError, match=f"not {len(fixes)}"):
            rules.check_fixes(*arguments)


def test_a_fix_may_quote_the_lesson_but_not_a_card():
    quote = "Fold along the crease that is nearest."
    cards = [card(lost={quote: quote}, change="It drags. Put a picture of the map at the top.")]
    rules.check_fixes([f'Simplify "{quote}"'], ROOM, cards, quote)
    with pytest.raises(ValueError, match="copies a card"):
        rules.check_fixes(["First: put a picture of the map at the top!"], ROOM, cards, quote)


def test_the_lead_cannot_write_the_lesson_through_a_fix():
    with pytest.raises(ValueError, match="over 60 words"):
        rules.check_fixes(["word " * 61], ROOM, [], "")
