"""One round of a class, and its parts as text: the same text goes to the models and into the saved files."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from . import rules
from .forms import LETTERS, QUESTIONS, Card, Draft, Guesses, SourceFault
from .skim import escape, skim_copy


@dataclass
class Round:
    """It fills as the round goes on, so a class that breaks off still shows how far it came."""

    number: int
    draft: Draft
    cards: dict[str, Card] = field(default_factory=dict)
    control: Guesses | None = None
    source_faults: list[SourceFault] = field(default_factory=list)
    decision: rules.Decision | None = None
    reasons: list[str] = field(default_factory=list)
    reasoning: str = ""
    fixes: list[str] = field(default_factory=list)
    sent_back: dict[str, int] = field(default_factory=dict)

    def score(self, handed_in: Guesses) -> int:
        return rules.mark(handed_in.answers, self.draft.key)

    @property
    def lost(self) -> int:
        """How many readers got lost."""
        return sum(bool(card.lost) for card in self.cards.values())

    @property
    def readers_score(self) -> float:
        return fmean(map(self.score, self.cards.values()))

    @property
    def control_score(self) -> int:
        assert self.control
        return self.score(self.control)

    @cached_property
    def skim(self) -> str:
        return skim_copy(self.draft.lesson)

    @cached_property
    def quiz_text(self) -> str:
        return "\n\n".join(
            f"{number}. {question.question}\n"
            + "\n".join(f"   - {letter}) {option}" for letter, option in zip(LETTERS, question.options, strict=True))
            for number, question in enumerate(self.draft.quiz, 1)
        )

    @property
    def key_text(self) -> str:
        return "\n".join(f"{n}. {answer.letter}: {answer.why}" for n, answer in enumerate(self.draft.key, 1))

    @property
    def cards_text(self) -> str:
        parts = [
            f"## {escape(name)}: {self.score(card)} of {QUESTIONS}\n\n- Answers: {' '.join(card.answers)}\n"
            + "".join(f'- Got lost at "{escape(" ".join(p.quote.split()))}": {escape(p.why)}\n' for p in card.lost)
            + ("" if card.lost else "- Got lost nowhere.\n")
            + f"- Would change: {escape(card.change)}\n- In my own words: {escape(card.own_words)}"
            for name, card in self.cards.items()
        ]
        if self.control:
            heading = f"## control, who had no lesson: {self.control_score} of {QUESTIONS}"
            parts.append(f"{heading}\n\n- Answers: {' '.join(self.control.answers)}")
        return "\n\n".join(parts)

    @property
    def decision_text(self) -> str:
        if self.decision == "passed":
            return f"Round {self.number} passed."
        return f"Round {self.number} did not pass: {escape('; '.join(self.reasons))}."

    def to_json(self) -> dict[str, Any]:
        return {
            "number": self.number,
            **self.draft.model_dump(),
            "skim": self.skim,
            "words": rules.count_words(self.draft.lesson),
            "cards": [{"reader": name, "score": self.score(c), **c.model_dump()} for name, c in self.cards.items()],
            "control": self.control and {"score": self.control_score, **self.control.model_dump()},
            "source_faults": [fault.model_dump() for fault in self.source_faults],
            **{name: getattr(self, name) for name in ("decision", "reasons", "reasoning", "fixes", "sent_back")},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Round":
        return cls(
            data["number"],
            Draft.model_validate(data),
            {card["reader"]: Card.model_validate(card) for card in data["cards"]},
            data["control"] and Guesses.model_validate(data["control"]),
            [SourceFault.model_validate(fault) for fault in data["source_faults"]],
            **{name: data[name] for name in ("decision", "reasons", "reasoning", "fixes", "sent_back")},
        )
