"""The rules that code can check, so that no model can bend one. A ValueError sends a reply back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from pytest_forklab import exact_quote

from .forms import QUESTIONS, Answer, Card, Draft, SourceFault

MAX_WORDS = 650
SLACK_WORDS = 50  # The writer is told to aim this far below the limit.
PASS_MARK = 4
MAX_FIXES = 3
MAX_FIX_WORDS = 60
ROUNDS = 3
TOUGHER_QUIZ = "Write a tougher quiz: five questions that cannot be answered without having understood the lesson."

Decision = Literal["passed", "failed", "too_easy"]


def count_words(text: str) -> int:
    """Markdown's own marks, such as `##` and `|`, are no words."""
    return sum(any(map(str.isalnum, piece)) for piece in text.split())


def check_draft(draft: Draft, max_words: int = MAX_WORDS) -> None:
    """The form has already counted the questions."""
    if (words := count_words(draft.lesson)) > max_words:
        raise ValueError(
            f"The lesson has {words} words and the limit is {max_words}. Aim for {max_words - SLACK_WORDS}."
        )


def check_card(card: Card, paper: str) -> None:
    """Each place must be in what the reader was given. Its quote becomes the paper's own words."""
    for place in card.lost:
        try:
            place.quote = exact_quote(place.quote, paper)
        except ValueError as error:
            raise ValueError(f"{error} If you got lost nowhere, leave the list empty.") from None


def mark(answers: Sequence[str], key: Sequence[Answer]) -> int:
    return sum(given == right.letter for given, right in zip(answers, key, strict=True))


def decide(
    number: int, cards: Mapping[str, Card], key: Sequence[Answer], source_faults: Sequence[SourceFault] = ()
) -> tuple[Decision, list[str]]:
    """How round `number` went, and why it did not pass."""
    scores = {name: mark(card.answers, key) for name, card in cards.items()}
    reasons = [f"{name} scored {score} of {QUESTIONS}" for name, score in scores.items() if score < PASS_MARK]
    reasons += [f"{name} got lost" for name, card in cards.items() if card.lost]
    reasons += map(str, source_faults)
    if number == 1 and min(scores.values()) == QUESTIONS:
        return "too_easy", ["every score was perfect, so the quiz is too easy", *reasons]
    return "failed" if reasons else "passed", reasons


def room_for_fixes(decision: Decision) -> range:
    """How many fixes the lead may order. Where code orders a tougher quiz, that is one of the three."""
    return range(MAX_FIXES) if decision == "too_easy" else range(1, MAX_FIXES + 1)


def check_fixes(fixes: Sequence[str], room: range, cards: Iterable[Card], subject: str) -> None:
    """`subject` is the text that the writer already has."""
    if len(fixes) not in room:
        raise ValueError(f"Order from {room[0]} to {room[-1]} fixes, not {len(fixes)}. Choose those that help most.")
    private = [text for card in cards for text in telltales(card_texts(card), subject)]
    for number, fix in enumerate(fixes, 1):
        if any(plain(text) in plain(fix) for text in private):
            raise ValueError(f"Fix {number} copies a card, and the writer never sees one. Use your own words.")
        if count_words(fix) > MAX_FIX_WORDS:
            raise ValueError(f"Fix {number} has over {MAX_FIX_WORDS} words. Order the change; the writer writes it.")


def card_texts(card: Card) -> list[str]:
    """Each part of a card, and each of its sentences."""
    parts = [*(place.why for place in card.lost), card.change, card.own_words]
    return parts + [sentence for part in parts for sentence in re.split(r"(?<=[.!?]) ", part) if sentence != part]


def telltales(texts: Iterable[str], public: str) -> list[str]:
    """Those of `texts` that would prove a leak: too long to recur by chance, and no mere quote from `public`."""
    public = plain(public)
    return [text for text in texts if count_words(text) >= 6 and plain(text) not in public]


def plain(text: str) -> str:
    """The words alone, in lower case, with a space at each end."""
    return " " + "".join(word + " " for word in re.findall(r"[^\W_]+", text.casefold()))
