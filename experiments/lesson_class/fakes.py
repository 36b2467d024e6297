"""Fake roles. They know only what their request holds, and nothing that they do is a finding about a model."""

import re
from random import Random

from pydantic import BaseModel

from pytest_forklab import Request

from . import fake_writer
from .fake_writer import FLAWS, GAP, contradictions, questions_in, section, sentences
from .forms import LETTERS, Card, Fixes, Guesses, Passages, Report, SourceFault, SourceFaults
from .rules import count_words, plain

NAMES_A_READER = "Reader 1 asked for this."


def planted(request: Request, rng: Random) -> BaseModel:
    """Readers answer from the text that they were given, and trip over the flaws that the writer plants."""
    if "submit_passages" in request.tools:  # It cannot read, and knows only the fake lead's slip.
        return Passages(quotes=[NAMES_A_READER] if NAMES_A_READER in request.prompt else [])
    if "submit_source_faults" in request.tools:
        return _source_faults(request.prompt)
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
        lost += [] if found else [(f"{number}. {question}", f"I saw nothing that answers question {number}.")]
    if "submit_guesses" in request.tools:
        return Guesses.model_validate({"answers": answers})
    lost += [(flaw.words, "I stopped here.") for flaw in FLAWS if flaw.words in lesson and flaw.trips in request.system]
    return _card(answers, lost, lesson)


def indifferent(request: Request, rng: Random) -> BaseModel:
    """Readers guess and get lost at random, whatever they were given, so neither the lesson nor a fix helps."""
    answers = rng.choices(LETTERS, k=len(questions_in(request.prompt)))
    if "submit_guesses" in request.tools:
        return Guesses.model_validate({"answers": answers})
    if "submit_card" in request.tools:
        return _card(
            answers, [(f"1. {questions_in(request.prompt)[0][0]}", "For no reason.")] if rng.random() < 0.5 else [], ""
        )
    return planted(request, rng)


def _card(answers: list[str], lost: list[tuple[str, str]], lesson: str) -> Card:
    change = "I would mend the place where I got lost." if lost else "I would add one more worked example."
    own_words = f"A fake reader, who was given {count_words(lesson)} words, has no words of its own."
    places = [{"quote": quote, "why": why} for quote, why in lost]
    return Card.model_validate({"answers": answers, "lost": places, "change": change, "own_words": own_words})


def _source_faults(prompt: str) -> SourceFaults:
    """A sentence of the source counts as taught only if the lesson has it word for word, and nothing against it."""
    source, lesson = section("source", prompt), section("lesson", prompt)
    faults = [SourceFault(source_says=fact, lesson_says=said) for said, fact in contradictions(source, lesson).items()]
    known = {fault.source_says for fault in faults}
    dropped = [fact for fact in sentences(source) if plain(fact) not in plain(lesson) and fact not in known]
    return SourceFaults(faults=faults + [SourceFault(source_says=fact, lesson_says="") for fact in dropped])


def _fixes(request: Request, rng: Random) -> Fixes:
    cards = section("cards", request.prompt)
    missed = sorted(set(re.findall(r"answers question (\d)", cards)))
    fixes = [fake_writer.TEACH_THE_SOURCE] if "the source says" in request.prompt.rpartition("</cards>")[2] else []
    fixes += [f"Open a paragraph with the fact behind question {' and '.join(missed)}."] if missed else []
    fixes += [flaw.fix for flaw in FLAWS if flaw.words in cards]
    least, most = map(int, re.findall(r"Order from (\d) to (\d)", request.prompt)[-1])
    fixes = fixes[:most] or ["Tighten the wording."] * least
    if fixes and not request.tool_uses and rng.random() < 0.15:
        fixes[0] += f" {NAMES_A_READER}"  # Code sends this back.
    return Fixes(reasoning="A fake lead takes the complaints in a fixed order, as far as there is room.", fixes=fixes)


def _report(request: Request) -> Report:
    ending = re.findall(r"(?m)^Round \d+ (?:passed|did not pass).*", request.prompt)[-1].replace("\\", "")
    ordered = re.findall(r"(?s)<fixes>\n(.*?)\n</fixes>", request.prompt)
    return Report(
        summary=f"This is a fake lead's report on a fake class. {ending}",
        changed=[f"Ordered: {line[3:]}" for fixes in ordered for line in fixes.splitlines()],
        open_points=["No model wrote or read anything here. Hold the class with -m live."],
    )
