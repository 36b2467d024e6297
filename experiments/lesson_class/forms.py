"""What each role hands in. A reply that does not fit its form goes back to the model with the reason."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, field_validator

QUESTIONS = 5
LETTERS = "ABCD"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Line = Annotated[Text, AfterValidator(lambda text: " ".join(text.split()))]
Letter = Annotated[Literal["A", "B", "C", "D"], BeforeValidator(lambda letter: str(letter).strip().upper())]


class Question(BaseModel):
    question: Line
    options: list[Line] = Field(min_length=4, max_length=4, description="A to D in order, without their letters.")

    @field_validator("options")
    @classmethod
    def _four_different_ones(cls, options: list[str]) -> list[str]:
        if all(re.match(rf"{letter}[.):] ", option) for letter, option in zip(LETTERS, options, strict=True)):
            options = [option[3:] for option in options]
        if len(set(options)) < len(options):
            raise ValueError("Two options are the same.")
        return options


class Answer(BaseModel):
    letter: Letter
    why: Line = Field(description="One sentence on why this option is right.")


class Quiz(BaseModel):
    """Submit the quiz and its key."""

    quiz: list[Question] = Field(min_length=QUESTIONS, max_length=QUESTIONS)
    key: list[Answer] = Field(min_length=QUESTIONS, max_length=QUESTIONS, description="In the order of the quiz.")


class Lesson(BaseModel):
    lesson: Text = Field(description="The lesson in Markdown, without the quiz or the key.")


class Draft(Quiz, Lesson):  # In this order the lesson is the first field, so the model writes it before its quiz.
    """Submit the lesson, its quiz and the key."""


class Guesses(BaseModel):
    """Submit your answers."""

    answers: list[Letter] = Field(min_length=QUESTIONS, max_length=QUESTIONS, description="One letter a question.")


class Place(BaseModel):
    quote: Text = Field(description="The words of the lesson or the quiz at which you got lost, copied exactly.")
    why: Line


class Card(Guesses):
    """Submit your card."""

    lost: list[Place] = Field(description="Each place where you got lost, as a quote and why. Empty if there was none.")
    change: Line = Field(description="The one thing that you would change.")
    own_words: Line = Field(description="The lesson in your own words, in two or three sentences.")


class Passages(BaseModel):
    """Submit the passages that you found."""

    quotes: list[str]


class SourceFault(BaseModel):
    source_says: Text = Field(description="The fact, copied exactly from the source.")
    lesson_says: str = Field(
        description="What contradicts it, copied exactly from the lesson. Empty if it is left out."
    )

    def __str__(self) -> str:
        instead = f'says "{self.lesson_says}"' if self.lesson_says else "leaves that out"
        return " ".join(f'the source says "{self.source_says}", and the lesson {instead}'.split())


class SourceFaults(BaseModel):
    """Submit the facts that the lesson contradicts or leaves out."""

    faults: list[SourceFault]


class Fixes(BaseModel):
    """Submit the fixes that you order."""

    reasoning: Line = Field(description="Why these, and what you leave alone. The writer does not see this.")
    fixes: list[Line] = Field(description="Orders for the writer, the most important first.")


class Report(BaseModel):
    """Submit your report for the person who must approve the lesson."""

    summary: Line = Field(description="How the class ended, in a few sentences.")
    changed: list[Line] = Field(description="What changed from the first round to the last.")
    open_points: list[Line] = Field(description="What the person should check before saying yes.")
