"""The class itself: write, read, mark and fix, until a round passes or the rounds run out."""

from collections import Counter

from pytest_forklab import Model

from . import prompts, rules
from .course import Course, Reader, role_text
from .forms import Card, Draft, Fixes, Guesses, Quiz, Report
from .rounds import Round


class Classroom:
    def __init__(self, model: Model, course: Course, topic: str) -> None:
        self.model = model
        self.course = course
        self.topic = topic
        self.rounds: list[Round] = []

    def hold(self) -> Report:
        for number in range(1, self.course.rounds + 1):
            before = self._sent_back()
            held = Round(number, self._write())
            self.rounds.append(held)
            self._read(held)
            held.decision, held.reasons = rules.decide(number, held.cards, held.draft.key)
            if held.decision != "passed" and number < self.course.rounds:
                self._order_fixes(held, rules.room_for_fixes(held.decision))
            held.sent_back = dict(sorted((self._sent_back() - before).items()))
            if held.decision == "passed":
                break
        prompt = prompts.write_report(self.topic, self.rounds)
        return self.model.run(prompt, system=role_text("lead"), submit=Report, role="lead")

    def _write(self) -> Draft:
        system, own, limit = role_text("writer"), self.course.lesson, self.course.max_words
        if self.rounds:
            prompt = prompts.next_draft(self.topic, self.rounds[-1], limit)
        elif own:
            quiz = self.model.run(prompts.quiz_for(self.topic, own), system=system, submit=Quiz, role="writer")
            return Draft(lesson=own, quiz=quiz.quiz, key=quiz.key)
        else:
            prompt = prompts.first_draft(self.topic, limit)
        return self.model.run(
            prompt, system=system, submit=Draft, check=lambda draft: rules.check_draft(draft, limit), role="writer"
        )

    def _read(self, held: Round) -> None:
        def take(reader: Reader | None) -> Guesses:
            if reader is None:
                prompt = prompts.paper(None, held.quiz_text)
                return self.model.run(prompt, system=role_text("control"), submit=Guesses, role="control")
            prompt = prompts.paper(held.skim if reader.skims else held.draft.lesson, held.quiz_text)
            return self.model.run(prompt, system=reader.system, submit=Card, role=reader.name)

        *cards, held.control = self.model.map(take, [*self.course.readers, None])
        for reader, card in zip(self.course.readers, cards, strict=True):
            assert isinstance(card, Card)
            held.cards[reader.name] = card

    def _order_fixes(self, held: Round, room: range) -> None:
        def check(ordered: Fixes) -> None:
            cards = [card for each in self.rounds for card in each.cards.values()]
            subject = "\n".join([self.topic, held.draft.lesson, held.quiz_text])
            rules.check_fixes(ordered.fixes, room, self.course.reader_names, cards, subject)

        prompt = prompts.order_fixes(self.topic, self.rounds, room)
        ordered = self.model.run(prompt, system=role_text("lead"), submit=Fixes, check=check, role="lead")
        held.reasoning = ordered.reasoning
        held.fixes = [rules.TOUGHER_QUIZ, *ordered.fixes] if held.decision == "too_easy" else ordered.fixes

    def _sent_back(self) -> Counter[str]:
        return Counter(call.role or "" for call in self.model.calls if len(call.request["messages"]) > 1)
