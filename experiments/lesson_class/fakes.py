"""Fake roles. They know only what their request holds, and nothing that they do is a finding about a model."""

import re
from random import Random

from pydantic import BaseModel

from pytest_forklab import Request

from . import fake_writer
from .fake_writer import FLAWS, GAP, questions_in, section
from .forms import LETTERS, Card, Fixes, Guesses, Report
from .rules import plain


def planted(request: Request, rng: Random) -> BaseModel:
    """Readers answer from the text that they were given, and trip over the flaws that the writer plants."""
    if "submit_fixes" in request.tools:
        return _fixes(request, rng)
    if "submit_report" in request.tools:
        return _report(request)
    if "submit_card" not in request.tools and "submit_guesses" not in request.tools:
        return fake_writer.write(request, rng)
    lesson = section("lesson", request.prompt)
    read = plain(lesson)
    answers, lost = [], []
    for number, (question, options) in enumerate(questions_in(request.prompt), 1):
        found = [LETTERS[n] for n, option in enumerate(options) if plain(question.replace(GAP, option)) in read]
        answers.append(rng.choice(found or list(LETTERS)))
        lost += [] if found else [f"I saw nothing that answers question {number}."]
    if "submit_guesses" in request.tools:
        return Guesses.model_validate({"answers": answers})
    lost += [f'I stopped at "{flaw.words}".' for flaw in FLAWS if flaw.words in lesson and flaw.trips in request.system]
    return _card(answers, lost, lesson)


def indifferent(request: Request, rng: Random) -> BaseModel:
    """Readers guess and get lost at random, whatever they were given, so neither the lesson nor a fix helps."""
    answers = rng.choices(LETTERS, k=len(questions_in(request.prompt)))
    if "submit_guesses" in request.tools:
        return Guesses.model_validate({"answers": answers})
    if "submit_card" in request.tools:
        return _card(answers, ["Somewhere in the middle."] if rng.random() < 0.5 else [], "")
    return planted(request, rng)


def _card(answers: list[str], lost: list[str], lesson: str) -> Card:
    change = "I would mend the place where I got lost." if lost else "I would add one more worked example."
    own_words = f"A fake reader, who was given {len(lesson.split())} words, has no words of its own."
    return Card.model_validate({"answers": answers, "lost": lost, "change": change, "own_words": own_words})


def _fixes(request: Request, rng: Random) -> Fixes:
    cards = section("cards", request.prompt)
    missed = sorted(set(re.findall(r"answers question (\d)", cards)))
    fixes = [f"Open a paragraph with the fact behind question {' and '.join(missed)}."] if missed else []
    fixes += [flaw.fix for flaw in FLAWS if flaw.words in cards]
    least, most = map(int, re.findall(r"Order from (\d) to (\d)", request.prompt)[-1])
    fixes = fixes[:most] or ["Tighten the wording."] * least
    if fixes and not request.tool_uses and rng.random() < 0.15:
        fixes[0] += " Reader 1 asked for this."  # Code sends this back.
    return Fixes(reasoning="A fake lead takes the complaints in a fixed order, as far as there is room.", fixes=fixes)


def _report(request: Request) -> Report:
    ending = re.findall(r"(?m)^Round \d+ (?:passed|did not pass).*", request.prompt)[-1].replace("\\", "")
    ordered = re.findall(r"(?s)<fixes>\n(.*?)\n</fixes>", request.prompt)
    return Report(
        summary=f"This is a fake lead's report on a fake class. {ending}",
        changed=[f"Ordered: {line[3:]}" for fixes in ordered for line in fixes.splitlines()],
        open_points=["No model wrote or read anything here. Hold the class with -m live."],
    )
