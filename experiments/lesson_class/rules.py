"""The rules of the class. Code holds them, so that no model can bend one. A ValueError sends a reply back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from .forms import QUESTIONS, Answer, Card, Draft

MAX_WORDS = 650
SLACK_WORDS = 50  # The writer is told to aim this far below the limit.
PASS_MARK = 4
MAX_FIXES = 3
MAX_FIX_WORDS = 60
ROUNDS = 3
TOUGHER_QUIZ = "Write a tougher quiz: five questions that cannot be answered without having understood the lesson."

Decision = Literal["passed", "failed", "too_easy"]

_QUIZ_OR_KEY = re.compile(r"(?im)^ {0,3}(#+ +|\*\*)(quiz|answers|answer key|key)[:* ]*$")
_AS_A_READER = r"(reader|card|got|was lost|said|says|missed|found|wants|wanted|asked|scored|struggled)"


def count_words(text: str) -> int:
    """Markdown's own marks, such as `##` and `|`, are no words."""
    return sum(any(map(str.isalnum, piece)) for piece in text.split())


def holds_quiz_or_key(lesson: str) -> bool:
    return bool(_QUIZ_OR_KEY.search(lesson))


def check_draft(draft: Draft, max_words: int = MAX_WORDS) -> None:
    """The form has already counted the questions."""
    if (words := count_words(draft.lesson)) > max_words:
        raise ValueError(
            f"The lesson has {words} words and the limit is {max_words}. Aim for {max_words - SLACK_WORDS}."
        )
    if holds_quiz_or_key(draft.lesson):
        raise ValueError("The lesson holds a quiz or a key. They go in their own fields only.")


def mark(answers: Sequence[str], key: Sequence[Answer]) -> int:
    return sum(given == right.letter for given, right in zip(answers, key, strict=True))


def decide(number: int, cards: Mapping[str, Card], key: Sequence[Answer]) -> tuple[Decision, list[str]]:
    """How round `number` went, and why it did not pass."""
    scores = {name: mark(card.answers, key) for name, card in cards.items()}
    reasons = [f"{name} scored {score} of {QUESTIONS}" for name, score in scores.items() if score < PASS_MARK]
    reasons += [f"{name} got lost" for name, card in cards.items() if card.lost]
    if number == 1 and min(scores.values()) == QUESTIONS:
        return "too_easy", ["every score was perfect, so the quiz is too easy", *reasons]
    return "failed" if reasons else "passed", reasons


def room_for_fixes(decision: Decision) -> range:
    """How many fixes the lead may order. Where code orders a tougher quiz, that is one of the three."""
    return range(MAX_FIXES) if decision == "too_easy" else range(1, MAX_FIXES + 1)


def check_fixes(fixes: Sequence[str], room: range, names: Iterable[str], cards: Iterable[Card], subject: str) -> None:
    """`names` are all that the readers are called, and `subject` is the text that the writer already has."""
    if len(fixes) not in room:
        raise ValueError(f"Order from {room[0]} to {room[-1]} fixes, not {len(fixes)}. Choose those that help most.")
    private = [text for card in cards for text in telltales(card_texts(card), subject)]
    names = list(names)
    for number, fix in enumerate(fixes, 1):
        if name := named_reader(fix, names, subject):
            raise ValueError(f"Fix {number} names a reader ({name!r}). Say what to change, not who asked for it.")
        if any(plain(text) in plain(fix) for text in private):
            raise ValueError(f"Fix {number} copies a card, and the writer never sees one. Use your own words.")
        if count_words(fix) > MAX_FIX_WORDS:
            raise ValueError(f"Fix {number} has over {MAX_FIX_WORDS} words. Order the change; the writer writes it.")


def named_reader(fix: str, names: Iterable[str], subject: str = "") -> str | None:
    """The reader that `fix` names, in any case, number or hyphenation.

    A lesson on onboarding must be free to speak of a new hire. So a name that the subject itself uses counts only
    where it is plainly a reader's, as in "the new hire got lost".
    """
    words, subject = plain(fix), plain(subject)
    for name in filter(plain, names):
        pattern = " " + " ?".join(map(re.escape, plain(name).split())) + "( ?s)? "
        if re.search(pattern + (f"{_AS_A_READER} " if re.search(pattern, subject) else ""), words):
            return name
    numbered = re.search(r" (reader \d+|(first|second|third|fourth|control) reader) ", words)
    return numbered[1] if numbered and numbered[0] not in subject else None


def card_texts(card: Card) -> list[str]:
    """Each part of a card, and each of its sentences."""
    parts = [*card.lost, card.change, card.own_words]
    return parts + [sentence for part in parts for sentence in re.split(r"(?<=[.!?]) ", part) if sentence != part]


def telltales(texts: Iterable[str], public: str) -> list[str]:
    """Those of `texts` that would prove a leak: too long to recur by chance, and no mere quote from `public`."""
    public = plain(public)
    return [text for text in texts if count_words(text) >= 6 and plain(text) not in public]


def plain(text: str) -> str:
    """The words alone, in lower case, with a space at each end."""
    return " " + "".join(word + " " for word in re.findall(r"[^\W_]+", text.casefold()))
