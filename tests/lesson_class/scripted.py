"""Holds one class in memory, with roles that say what a test tells them to."""

from experiments.lesson_class import test_lesson_class as study
from experiments.lesson_class.course import load
from experiments.lesson_class.forms import Card, Draft, Fixes, Guesses, Passages, Quiz, Report, SourceFaults
from pytest_forklab import Design, Experiment

from ..simulate import carry_out, fake_context

KEY = "ABCDA"
COURSE = load(["Folding a map"])


def draft(version=1, *, words=0):
    return Draft(
        lesson=f"# Folding a map\n\nThis is version {version}. The rest of it is buried here." + " word" * words,
        quiz=[{"question": f"Question {n} of {version}?", "options": list("wxyz")} for n in range(5)],
        key=[{"letter": letter, "why": f"The maker says that {letter} is the right one."} for letter in KEY],
    )


def card(score=5, lost=(), change="Put a picture of the folded map at the top."):
    answers = [*KEY[:score], *("B" if right == "A" else "A" for right in KEY[score:])]
    places = [{"quote": quote, "why": why} for quote, why in dict(lost).items()]
    return Card(answers=answers, lost=places, change=change, own_words="One folds the map along its old creases.")


def fixes(*orders):
    return Fixes(reasoning="These matter most.", fixes=list(orders))


def script(*, drafts=(), cards=(), orders=(), flags=(), faults=()):
    """A fake. `cards` has a dict for each version of the lesson, of the cards that are not perfect, by reader.

    The checker quotes any of `flags` that its text holds, and `faults` has its findings on the source for each round.
    """
    drafts, orders, versions = iter(drafts), iter(orders), iter(range(1, 99))

    faults = iter(faults)

    def fake(request, rng):
        if "submit_passages" in request.tools:
            return Passages(quotes=[flag for flag in flags if flag in request.prompt])
        if "submit_source_faults" in request.tools:
            return SourceFaults(faults=next(faults, []))
        if "submit_draft" in request.tools:
            return next(drafts, None) or draft(next(versions))
        if "submit_quiz" in request.tools:
            first = draft(next(versions))
            return Quiz(quiz=first.quiz, key=first.key)
        if "submit_fixes" in request.tools:
            return next(orders, fixes("Shorten the opening."))
        if "submit_report" in request.tools:
            return Report(summary="It went <b>so</b> | so.", changed=[], open_points=["# Check [this](http://x)."])
        if "submit_guesses" in request.tools:
            return Guesses(answers=card(2).answers)
        version = int(request.prompt.split("Question 0 of ")[1].split("?")[0])
        (name,) = [reader.name for reader in COURSE.readers if reader.system in request.system]
        given = cards[version - 1].get(name, card())
        return given[len(request.tool_uses)] if isinstance(given, list) else given

    return fake


def hold(fake, course=COURSE):
    """The run, and its files by name."""
    experiment = Experiment("scripted", Design(topic=course.topics), fakes={"scripted": fake})
    (slot,) = experiment.design
    context = fake_context(experiment, slot)
    error, result = carry_out(context, study.test_class, {"course": course}), context.result
    if result.run.outcome == "error":
        raise error
    return result.run, {name: result.texts[file["path"]] for name, file in result.run.files.items()}
