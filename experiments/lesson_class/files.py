"""The files that a class leaves for a person to read."""

from collections.abc import Sequence

from pytest_forklab import Recorder

from .forms import QUESTIONS, Report
from .prompts import numbered
from .rounds import Round
from .rules import TOUGHER_QUIZ
from .skim import escape


def save_rounds(recorder: Recorder, rounds: Sequence[Round]) -> None:
    for held in rounds:
        texts = {"lesson": _with_quiz(held.draft.lesson, held), "skim": _with_quiz(held.skim, held), "key": _key(held)}
        if held.decision:
            texts["cards"] = f"# Cards of round {held.number}\n\n{held.decision_text}\n\n{held.cards_text}\n"
        if held.fixes:
            fixes = numbered([escape(fix) + " (Ordered by code.)" * (fix == TOUGHER_QUIZ) for fix in held.fixes])
            texts["fixes"] = (
                f"# Fixes after round {held.number}\n\n{fixes}\n\n## The lead's reasons\n\n{escape(held.reasoning)}\n"
            )
        for name, text in texts.items():
            recorder.save(f"round-{held.number}/{name}.md", text)


def save_result(recorder: Recorder, topic: str, rounds: Sequence[Round], report: Report) -> None:
    """The last lesson waits for a person whether or not it passed: the report says which."""
    last = rounds[-1]
    recorder.save("lesson.md", _with_quiz(last.draft.lesson, last), approval=True)
    recorder.save("key.md", _key(last))
    recorder.save("report.md", _report(topic, rounds, report))


def _with_quiz(lesson: str, held: Round) -> str:
    return f"{lesson}\n\n## Quiz\n\n{held.quiz_text}\n"


def _key(held: Round) -> str:
    return f"# Key of round {held.number}\n\n{held.key_text}\n"


def _decision(held: Round) -> str:
    fixes = numbered([escape(fix) for fix in held.fixes])
    return f"{held.decision_text} The writer was told:\n\n{fixes}" if held.fixes else held.decision_text


def _report(topic: str, rounds: Sequence[Round], report: Report) -> str:
    last = rounds[-1]
    header = ["round", *map(escape, last.cards), "control", "decision"]
    rows = [header, ["---"] * len(header)]
    for held in rounds:
        scores = [f"{held.score(card)}{', lost' if card.lost else ''}" for card in held.cards.values()]
        rows.append([str(held.number), *scores, str(held.control_score), str(held.decision).replace("_", " ")])
    parts = [
        f"# Report: {escape(topic)}",
        last.decision_text + ("" if last.decision == "passed" else " The rounds ran out."),
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        f"Code marked these scores, out of {QUESTIONS}. The control took the quiz without the lesson, so in the last "
        f"round the lesson added {last.readers_score - last.control_score:+.1f}. The readers are simulated.",
        "## Each round",
        *(_decision(held) for held in rounds),
        "## The lead's summary",
        escape(report.summary),
    ]
    for heading, points in (("What changed", report.changed), ("To check before you approve", report.open_points)):
        parts += [f"## {heading}", "\n".join(f"- {escape(point)}" for point in points) or "The lead lists nothing."]
    return "\n\n".join([*parts, "Read `lesson.md`, then answer with `forklab approve`.\n"])
