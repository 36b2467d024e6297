"""The measures of one class, and the figures over all of them."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from pytest_forklab import Run

from .forms import QUESTIONS
from .rounds import Round


def measures(rounds: Sequence[Round]) -> dict[str, Any]:
    """A class stops at its first good round, so its last round flatters it. These take every round into account.

    For the same reason a class with no later round counts against `fewer_readers_lost_later`. Leaving it out would
    keep only the classes that began badly, and those improve by chance alone.
    """
    first, *later = rounds
    added = fmean(held.readers_score - held.control_score for held in rounds)
    return {
        "result": "passed" if rounds[-1].decision == "passed" else "out_of_rounds",
        "rounds_used": len(rounds),
        "fewer_readers_lost_later": bool(later) and all(held.lost < first.lost for held in later),
        "added": round(added, 6),
        "beat_control": round(added, 6) > 0,
    }


def figures(runs: Iterable[Run]) -> dict[str, Any]:
    """Over the classes that reached their end. Scores are out of five, and each class counts once."""
    ended = [run for run in runs if "result" in run.measures]
    if not ended:
        return {}
    classes = [[Round.from_json(data) for data in run.measures["rounds"]] for run in ended]
    scores = [held.score(card) for rounds in classes for held in rounds for card in held.cards.values()]
    by_number = [[rounds[n] for rounds in classes if n < len(rounds)] for n in range(max(map(len, classes)))]
    return {
        "lesson_added": {
            "readers": _mean(fmean(held.readers_score for held in rounds) for rounds in classes),
            "control": _mean(fmean(held.control_score for held in rounds) for rounds in classes),
            "added": _mean(run.measures["added"] for run in ended),
            "by_reader": {
                name: _mean(fmean(held.score(held.cards[name]) for held in rounds) for rounds in classes)
                for name in classes[0][0].cards
            },
            "by_topic": {
                topic: _mean(run.measures["added"] for run in ended if run.cell["topic"] == topic)
                for topic in dict.fromkeys(run.cell["topic"] for run in ended)
            },
            "perfect_cards": scores.count(QUESTIONS),
            "cards": len(scores),
        },
        "by_round": [
            {
                "round": number,
                "classes": len(rounds),
                "lost": _mean(held.lost for held in rounds),
                "readers": _mean(held.readers_score for held in rounds),
                "control": _mean(held.control_score for held in rounds),
            }
            for number, rounds in enumerate(by_number, 1)
        ],
        "results": {
            **{end: sum(run.measures["result"] == end for run in ended) for end in ("passed", "out_of_rounds")},
            "too_easy": sum(rounds[0].decision == "too_easy" for rounds in classes),
        },
    }


def outline(run: Run) -> str:
    """A class on one line: each round's scores, with * for a reader who got lost and the control's in brackets."""
    rounds = [
        " ".join(f"{card['score']}{'*' if card['lost'] else ''}" for card in held["cards"])
        + f" ({held['control']['score']}) {held['decision']}"
        for held in run.measures["rounds"]
        if held["decision"]
    ]
    return f"{run.label} {run.outcome}: {', '.join(rounds)}"


def _mean(values: Iterable[float]) -> float:
    return round(fmean(values), 3)
