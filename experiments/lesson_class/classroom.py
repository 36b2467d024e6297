"""The class itself: write, read, mark and fix, until a round passes or the rounds run out."""

from collections import Counter
from functools import partial

from pytest_forklab import Model

from . import checker, prompts, rules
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
            held.decision, held.reasons = rules.decide(number, held.cards, held.draft.key, held.source_faults)
            if held.decision != "passed" and number < self.course.rounds:
                self._order_fixes(held, rules.room_for_fixes(held.decision))
            held.sent_back = dict(sorted((self._sent_back() - before).items()))
            if held.decision == "passed":
                break
        prompt = prompts.write_report(self.topic, self.course, self.rounds)
        return self.model.run(prompt, system=role_text("lead"), submit=Report, role="lead")

    def _write(self) -> Draft:
        def check(draft: Draft) -> None:
            rules.check_draft(draft, self.course.max_words)
            checker.check_holds_no_quiz(self.model, draft.lesson)

        system = role_text("writer")
        if self.rounds:
            prompt = prompts.next_draft(self.topic, self.course, self.rounds[-1])
        elif self.course.lesson:
            quiz = self.model.run(prompts.quiz_for(self.topic, self.course), system=system, submit=Quiz, role="writer")
            return Draft(lesson=self.course.lesson, quiz=quiz.quiz, key=quiz.key)
        else:
            prompt = prompts.first_draft(self.topic, self.course)
        return self.model.run(prompt, system=system, submit=Draft, check=check, role="writer")

    def _read(self, held: Round) -> None:
        def take(reader: Reader | None) -> Guesses:
            prompt = prompts.paper(reader, self.course, held)
            if reader is None:
                return self.model.run(prompt, system=role_text("control"), submit=Guesses, role="control")
            check = partial(rules.check_card, paper=f"{reader.lesson_of(held)}\n\n{held.quiz_text}")
            return self.model.run(prompt, system=reader.system, submit=Card, check=check, role=reader.name)

        *cards, held.control = self.model.map(take, [*self.course.readers, None])
        for reader, card in zip(self.course.readers, cards, strict=True):
            assert isinstance(card, Card)
            held.cards[reader.name] = card
        if self.course.source:
            held.source_faults = checker.source_faults(self.model, self.course.source, held.draft.lesson)

    def _order_fixes(self, held: Round, room: range) -> None:
        def check(ordered: Fixes) -> None:
            cards = [card for each in self.rounds for card in each.cards.values()]
            subject = "\n".join([self.topic, self.course.source or "", held.draft.lesson, held.quiz_text])
            rules.check_fixes(ordered.fixes, room, cards, subject)
            checker.check_names_no_reader(self.model, self.course, ordered.fixes)

        prompt = prompts.order_fixes(self.topic, self.course, self.rounds, room)
        ordered = self.model.run(prompt, system=role_text("lead"), submit=Fixes, check=check, role="lead")
        held.reasoning = ordered.reasoning
        held.fixes = [rules.TOUGHER_QUIZ, *ordered.fixes] if held.decision == "too_easy" else ordered.fixes

    def _sent_back(self) -> Counter[str]:
        return Counter(call.role or "" for call in self.model.calls if len(call.request["messages"]) > 1)
