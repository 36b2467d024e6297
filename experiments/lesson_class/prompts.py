"""What each role is shown. Every request starts a new conversation, so a role knows only what is put in here."""

from collections.abc import Sequence

from . import rules
from .rounds import Round


def first_draft(topic: str, max_words: int) -> str:
    return _join(_tag("topic", topic), f"Write the lesson, its quiz and the key. {_length(max_words)}")


def quiz_for(topic: str, lesson: str) -> str:
    return _join(_tag("topic", topic), _tag("lesson", lesson), "This lesson is given. Write its quiz and the key.")


def next_draft(topic: str, last: Round, max_words: int) -> str:
    order = f"This is your draft. Make the fixes, and hand in lesson, quiz and key in full. {_length(max_words)}"
    return _join(_tag("topic", topic), _draft(last), _tag("fixes", numbered(last.fixes)), order)


def paper(lesson: str | None, quiz: str) -> str:
    """A reader's whole prompt. The control has no lesson."""
    return _join("" if lesson is None else _tag("lesson", lesson), _tag("quiz", quiz))


def order_fixes(topic: str, rounds: Sequence[Round], room: range) -> str:
    order = f"Order from {room[0]} to {room[-1]} fixes, each of at most {rules.MAX_FIX_WORDS} words."
    if rounds[-1].decision == "too_easy":
        order += " A tougher quiz has already been ordered."
    return _join(_everything(topic, rounds), order)


def write_report(topic: str, rounds: Sequence[Round]) -> str:
    return _join(_everything(topic, rounds), "That was the last round. Write your report.")


def numbered(lines: Sequence[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def _everything(topic: str, rounds: Sequence[Round]) -> str:
    rule = f"A round passes when every reader scores {rules.PASS_MARK} or more and gets lost nowhere."
    return _join(_tag("topic", topic), rule, *(_tag("round", _round(each)) for each in rounds))


def _round(held: Round) -> str:
    fixes = _tag("fixes", numbered(held.fixes)) if held.fixes else ""
    return _join(_draft(held), _tag("skim_copy", held.skim), _tag("cards", held.cards_text), held.decision_text, fixes)


def _draft(held: Round) -> str:
    return _join(paper(held.draft.lesson, held.quiz_text), _tag("key", held.key_text))


def _length(max_words: int) -> str:
    return f"The lesson may have {max_words} words at most, so aim for no more than {max_words - rules.SLACK_WORDS}."


def _tag(name: str, text: str) -> str:
    return f"<{name}>\n{text}\n</{name}>"


def _join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
