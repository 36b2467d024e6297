"""The fake writer: a lesson of invented facts with planted flaws, a fill-the-gap quiz, and fixes made to the letter."""

import re
from random import Random
from typing import NamedTuple

from pytest_forklab import Request

from .forms import LETTERS, QUESTIONS, Answer, Draft, Question, Quiz
from .rules import MAX_WORDS, TOUGHER_QUIZ, count_words, plain

GAP = "[...]"
TEACH_THE_SOURCE = "Add the facts of the source that are missing, and take out what contradicts them."


class Flaw(NamedTuple):
    """`words` lose a reader whose description holds `trips`, until the lead orders `fix` and they become `mended`."""

    words: str
    trips: str
    fix: str
    mended: str


FLAWS = [
    Flaw("the QRB", "jargon", "Spell out the abbreviation under the first heading.", "the review board"),
    Flaw("a ballpark figure", "idiom", "Say plainly how exact the estimate must be.", "a rough estimate"),
    Flaw("never fails", "claim", "Soften the promise at the end.", "usually works"),
]

LESSON = """\
# {topic}

A fake writer invented the facts below. Nothing in them is true of the subject.

## Before you start

Every job begins with a checklist of {0} items. The finished list goes to the QRB. A draft may wait {1} days at most.

Each request needs a budget of {2} hours. For that, a ballpark figure will do. **Write it down** before you begin.

## The steps

1. Collect the last {3} examples of the work. Keep them in one folder.
2. Compare them with your own plan. A difference above {4} percent calls for a second look.
3. Store the result for {5} months. Tell your team where it is.

## Afterwards

Review the whole routine every {6} weeks. Done this way, it {promise}."""


def write(request: Request, rng: Random) -> Quiz:
    lesson, fixes = section("lesson", request.prompt), section("fixes", request.prompt)
    if "submit_quiz" in request.tools:
        return _quiz(lesson, rng, tough=True)
    facts = sentences(section("source", request.prompt))
    if not lesson:
        promise = FLAWS[2].words if rng.random() < 0.6 else FLAWS[2].mended
        lesson = LESSON.format(*rng.sample(range(11, 60), 7), topic=section("topic", request.prompt), promise=promise)
        if facts:  # It forgets the last fact.
            lesson = "\n\n".join([f"# {section('topic', request.prompt)}", *facts[:-1]])
        quiz = _quiz(lesson, rng, tough=rng.random() > 0.25)
        if not request.tool_uses and rng.random() < 0.2:
            lesson += "\n\n" + "Padding. " * (MAX_WORDS + count_words(" ".join(facts)))  # Code sends this back.
        return Draft(lesson=lesson, quiz=quiz.quiz, key=quiz.key)
    letters = re.findall(r"(?m)^\d\. ([A-D]):", section("key", request.prompt))
    asked = list(zip(questions_in(request.prompt), letters, strict=True))
    if TEACH_THE_SOURCE in fixes:
        for said in contradictions(section("source", request.prompt), lesson):
            lesson = lesson.replace(said, "").strip()
        lesson = "\n\n".join([lesson, *(fact for fact in facts if plain(fact) not in plain(lesson))])
    for flaw in FLAWS:
        if flaw.fix in fixes and (flaw is not FLAWS[2] or rng.random() < 0.6):  # It is fond of its promise.
            lesson = lesson.replace(flaw.words, flaw.mended)
    for number in re.findall(r"\d", "".join(re.findall(r"behind question (.*)", fixes))):
        (question, options), letter = asked[int(number) - 1]
        fact = question.replace(GAP, options[LETTERS.index(letter)])
        lesson = re.sub(r"(?<=[.!?])\s+(?=" + r"\s+".join(map(re.escape, fact.split())) + ")", "\n\n", lesson)
    quiz = _quiz(lesson, rng, tough=True) if TOUGHER_QUIZ in fixes or TEACH_THE_SOURCE in fixes else _form(asked)
    return Draft(lesson=lesson, quiz=quiz.quiz, key=quiz.key)


def section(tag: str, prompt: str) -> str:
    """The last part of a prompt that has this tag."""
    return prompt.rpartition(f"<{tag}>\n")[2].partition(f"\n</{tag}>")[0] if f"<{tag}>\n" in prompt else ""


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"(?<=[.!?]) |\n", text) if count_words(part) > 2]


def contradictions(source: str, lesson: str) -> dict[str, str]:
    """The lesson's sentences that are not in the source and open with the word that a fact does, with that fact."""
    facts = {word: fact for fact in sentences(source) if len(word := plain(fact).split()[0]) > 3 and fact[0] != "#"}
    own = [said for said in sentences(lesson) if plain(said) not in plain(source) and said[0] != "#"]
    return {said: facts[word] for said in own if (word := plain(said).split()[0]) in facts}


def questions_in(prompt: str) -> list[tuple[str, list[str]]]:
    blocks = [block.splitlines() for block in section("quiz", prompt).split("\n\n") if block]
    return [(question[3:], [option[8:] for option in options]) for question, *options in blocks]


def _quiz(lesson: str, rng: Random, *, tough: bool) -> Quiz:
    """A tough quiz asks about two facts that are buried in a paragraph, and an easy one about opening sentences."""
    opening, buried = [], []
    for block in re.split(r"\n\n+|\n(?= *(?:\d+\.|[-*]) )|(?m:^#.*\n)", re.sub(r"(?s)```.*?```", "", lesson)):
        text = re.sub(r"^(\d+\.|[-*]) ", "", " ".join(block.split()))
        first, *rest = re.split(r"(?<=[.!?]) (?=[A-Z*])", text)
        opening.append(first)
        buried += rest
    facts = [*_facts(buried)[: 2 if tough else 0], *_facts(opening)] or [" ".join(lesson.split()[:30])]
    asked = []
    for fact in (facts * QUESTIONS)[:QUESTIONS]:
        gap = re.search(r"\b\d+\b", fact) or max(re.finditer(r"[^\W_]+", fact), key=lambda word: len(word[0]))
        others = map(str, rng.sample(range(11, 60), 4)) if gap[0].isdigit() else ["kettle", "walrus", "comet", "tuba"]
        options = rng.sample([gap[0], *[other for other in others if plain(other) != plain(gap[0])][:3]], 4)
        asked.append(((fact[: gap.start()] + GAP + fact[gap.end() :], options), LETTERS[options.index(gap[0])]))
    return _form(asked)


def _facts(sentences: list[str]) -> list[str]:
    """The sentences to ask about, those with a number first."""
    usable = [text for text in sentences if 4 <= count_words(text) <= 60 and not re.search(r"\||\]\(", text)]
    return sorted(usable, key=lambda text: not re.search(r"\d", text))


def _form(asked: list[tuple[tuple[str, list[str]], str]]) -> Quiz:
    why = "Option {} is what the lesson says at that place."
    return Quiz(
        quiz=[Question(question=question, options=options) for (question, options), _ in asked],
        key=[Answer.model_validate({"letter": letter, "why": why.format(letter)}) for _, letter in asked],
    )
