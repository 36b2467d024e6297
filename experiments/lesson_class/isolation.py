"""Proves on the recorded requests that each role saw only its share."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pytest_forklab import Request, Run

from . import prompts, rules
from .course import Course, role_text
from .rounds import Round


def leaks(run: Run, course: Course) -> list[str]:
    """Everything that a role of this run was shown and should not have been."""
    rounds = [Round.from_json(data) for data in run.measures["rounds"]]
    requests: dict[str | None, list[Request]] = {}
    for call in run.calls:
        requests.setdefault(call.role, []).append(call.request)
    found = list(_writer(requests.get("writer", []), rounds, course, course.topics[str(run.cell["topic"])]))
    for reader in [*course.readers, None]:
        name, system = (reader.name, reader.system) if reader else ("control", role_text("control"))
        papers = [prompts.paper(reader, course, held) for held in rounds]
        source = course.source if reader and reader.checks_facts else None
        found += _reader(name, requests.get(name, []), system, papers, rounds, source or "")
    ordered = [fix for held in rounds for fix in held.fixes if fix != rules.TOUGHER_QUIZ]
    checked = _shown(requests.get("checker", []))
    found += [f"writer was given a fix that the checker did not read: {fix!r}" for fix in ordered if fix not in checked]
    return [f"{run.label}: {leak}" for leak in dict.fromkeys(found)]


def _reader(
    name: str, requests: list[Request], system: str, papers: list[str], rounds: list[Round], source: str
) -> Iterator[str]:
    # Nothing but its own paper: once a round, each time in a new conversation.
    opened = Counter(request.prompt for request in requests if len(request["messages"]) == 1)
    if opened - Counter(papers) or any(request.system != system for request in requests):
        yield f"{name} was given something other than its role and the paper of the round"
    if any(held.quiz_text in said for request in requests for said in request.said[1:] for held in rounds):
        yield f"{name} saw an earlier round"
    # And no secret, wherever it was put. This would still catch a leak that was built into the paper itself.
    shown = _shown(requests)
    public = "\n".join(
        [system, source, *(text for held in rounds for text in (held.draft.lesson, held.skim, held.quiz_text))]
    )
    keys = [text for held in rounds for text in (held.key_text, *(answer.why for answer in held.draft.key))]
    for what, secrets in (("the key", keys), ("a card", _card_texts(rounds))):
        if leaked := _among(secrets, shown, public):
            yield f"{name} saw {what}: {leaked!r}"


def _writer(requests: list[Request], rounds: list[Round], course: Course, topic: str) -> Iterator[str]:
    shown = _shown(requests)
    own = [role_text("writer"), prompts.first_draft(topic, course), rules.TOUGHER_QUIZ]
    own += [prompts.quiz_for(topic, course)]
    own += [prompts.next_draft(topic, course, replace(held, fixes=[])) for held in rounds]
    for index, held in enumerate(rounds):
        ordered_before = [fix for earlier in rounds[:index] for fix in earlier.fixes]  # A card may ask for one again.
        if leaked := _among(_card_texts([held]), shown, "\n".join(own + ordered_before)):
            yield f"writer saw a card: {leaked!r}"
    # The checker has read the fixes. Whatever else is neither the writer's own nor a fix may hold no reader's name.
    known = set("\n".join([*own, *(prompts.numbered(held.fixes) for held in rounds)]).splitlines())
    others = rules.plain("\n".join(line for line in shown.splitlines() if line not in known))
    for reader in course.readers:
        if rules.plain(reader.name).strip() and rules.plain(reader.name) in others:
            yield f"writer saw a reader's name: {reader.name!r}"


def _shown(requests: list[Request]) -> str:
    """What was put before a role. Its own replies are left out: two readers may well write the same sentence."""
    return "\n".join(text for request in requests for text in (request.system, *request.said))


def _card_texts(rounds: list[Round]) -> list[str]:
    return [text for held in rounds for card in held.cards.values() for text in rules.card_texts(card)]


def _among(secrets: list[str], shown: str, public: str) -> str | None:
    shown = rules.plain(shown)
    found = [secret for secret in dict.fromkeys(secrets) if rules.plain(secret) in shown]
    return next(iter(rules.telltales(found, public)), None) if found else None
