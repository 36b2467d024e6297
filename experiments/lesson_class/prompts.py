"""What each role is shown. Every request starts a new conversation, so a role knows only what is put in here."""

from collections.abc import Sequence

from . import rules
from .course import Course, Reader
from .rounds import Round


def first_draft(topic: str, course: Course) -> str:
    return _join(_brief(topic, course), f"Write the lesson, its quiz and the key. {_length(course.max_words)}")


def quiz_for(topic: str, course: Course) -> str:
    lesson = tag("lesson", course.lesson or "")
    return _join(_brief(topic, course), lesson, "This lesson is given. Write its quiz and the key.")


def next_draft(topic: str, course: Course, last: Round) -> str:
    order = f"This is your draft. Make the fixes, and hand in lesson, quiz and key in full. {_length(course.max_words)}"
    return _join(_brief(topic, course), _draft(last), tag("fixes", numbered(last.fixes)), order)


def paper(reader: Reader | None, course: Course, held: Round) -> str:
    """A reader's whole prompt. None is the control, who has no lesson."""
    source = tag("source", course.source) if course.source and reader and reader.checks_facts else ""
    lesson = tag("lesson", reader.lesson_of(held)) if reader else ""
    return _join(source, lesson, tag("quiz", held.quiz_text))


def order_fixes(topic: str, course: Course, rounds: Sequence[Round], room: range) -> str:
    order = f"Order from {room[0]} to {room[-1]} fixes, each of at most {rules.MAX_FIX_WORDS} words."
    if rounds[-1].decision == "too_easy":
        order += " A tougher quiz has already been ordered."
    return _join(_everything(topic, course, rounds), order)


def write_report(topic: str, course: Course, rounds: Sequence[Round]) -> str:
    return _join(_everything(topic, course, rounds), "That was the last round. Write your report.")


def numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _brief(topic: str, course: Course) -> str:
    return _join(tag("topic", topic), tag("source", course.source) if course.source else "")


def _everything(topic: str, course: Course, rounds: Sequence[Round]) -> str:
    rule = f"A round passes when every reader scores {rules.PASS_MARK} or more and gets lost nowhere."
    if course.source:
        rule += " The lesson must also teach every fact of the source, and contradict none."
    return _join(_brief(topic, course), rule, *(tag("round", _round(each)) for each in rounds))


def _round(held: Round) -> str:
    fixes = tag("fixes", numbered(held.fixes)) if held.fixes else ""
    return _join(_draft(held), tag("skim_copy", held.skim), tag("cards", held.cards_text), held.decision_text, fixes)


def _draft(held: Round) -> str:
    return _join(tag("lesson", held.draft.lesson), tag("quiz", held.quiz_text), tag("key", held.key_text))


def _length(max_words: int) -> str:
    return f"The lesson may have {max_words} words at most, so aim for no more than {max_words - rules.SLACK_WORDS}."


def tag(name: str, text: str) -> str:
    return f"<{name}>\n{text}\n</{name}>"


def _join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
