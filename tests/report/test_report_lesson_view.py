"""Every round of every class against the raw replies."""

import json
import re
from collections import defaultdict
from statistics import fmean

import pytest

from . import records
from .shown import each, rows

CLASS = {
    "lesson": ".lesson > .markdown",
    "changed": ".lesson > .markdown mark",
    "decision": ".decision > p + p .tag",
    "control": ".control-score",
    "fixes": ".fixes li",
    "person": ".by-person",
}


def accepted(folder):
    """By run and role, the submissions that were not sent back."""
    calls = [line for line in records.lines(folder / "calls.jsonl") if line["kind"] == "call"]
    returned = {
        (records.label(call), call["after"]) for call in calls if '"is_error": true' in json.dumps(call["messages"])
    }
    found = defaultdict(lambda: defaultdict(list))
    for call in calls:
        if (records.label(call), call["id"]) not in returned:
            found[records.label(call)][call["role"]] += [
                block["input"] for block in call["reply"]["content"] if block["type"] == "tool_use"
            ]
    return found


def sentences(lesson):
    parts = (re.sub(r"^(#+|-|\d+\.) ", "", line.strip()).replace("*", "") for line in lesson.splitlines())
    return [sentence for part in parts for sentence in re.split(r"(?<=[.?!]) +", part) if sentence]


def test_every_round_of_every_class(fakes, visit, report):
    folder = fakes / "lesson_class" / "fake"
    said = accepted(folder)
    topics = json.loads((folder / "facts.json").read_text())["settings"]["topics"]
    page = visit(report(folder))
    view = page.locator("[data-section=view]")
    decisions, underlined, by_round = set(), 0, defaultdict(list)
    for label, run in records.runs(folder).items():
        view.get_by_label("topic").select_option(topics[run["cell"]["topic"]])
        view.get_by_label("repeat").select_option(str(run["repeat"]))
        writer, lead, control = (said[label].pop(role) for role in ("writer", "lead", "control"))
        assert len(said[label]) == 4
        for index, draft in enumerate(writer):
            if index:
                view.get_by_text("Next round").click()
            [shown] = each(page.locator(".class"), **CLASS)
            assert (shown["run"], shown["round"]) == (label, str(index + 1))
            assert records.letters(shown["lesson"][0]) == records.letters(draft["lesson"])
            earlier = sentences(writer[max(0, index - 1)]["lesson"])
            changed = [sentence for sentence in sentences(draft["lesson"]) if sentence not in earlier]
            assert records.letters("".join(shown["changed"])) == records.letters("".join(changed))
            underlined += len(changed)

            def score(card, key=draft["key"]):
                return sum(given == right["letter"] for given, right in zip(card["answers"], key, strict=True))

            cards = {reader: handed_in[index] for reader, handed_in in said[label].items()}
            on_page = each(
                page.locator(".reader"), score=".score", lost=".lost li", change=".change", words=".own-words"
            )
            assert {card.pop("reader"): card for card in on_page} == {
                reader: {
                    "score": [f"{score(card)} of 5"],
                    "lost": card["lost"],
                    "change": [card["change"]],
                    "words": [card["own_words"]],
                }
                for reader, card in cards.items()
            }
            assert shown["control"] == [f"{score(control[index])} of 5"]
            lowest = min(map(score, cards.values()))
            passed = lowest >= 4 and not any(card["lost"] for card in cards.values())
            decision = (
                "✕ the quiz was too easy" if (index, lowest) == (0, 5) else "✓ passed" if passed else "✕ did not pass"
            )
            assert shown["decision"] == [decision]
            decisions.add(decision)
            lost = sum(bool(card["lost"]) for card in cards.values())
            by_round[index + 1].append((lost, fmean(map(score, cards.values())), score(control[index])))
            last = index == len(writer) - 1
            assert [fix for fix in shown["fixes"] if "tougher quiz" not in fix] == (
                [] if last else lead[index]["fixes"]
            )
            assert ["waiting for a person" in text for text in shown["person"]] == [True] * last
        assert lead[-1]["summary"] in view.locator(".report").text_content()
    assert len(decisions) == 3
    assert underlined
    for row, (number, held) in zip(rows(view.locator(".overall")), by_round.items(), strict=True):
        assert list(map(float, row)) == pytest.approx(
            [number, len(held), *map(fmean, zip(*held, strict=True))], abs=0.006
        )


def test_ai_and_person_differ_in_colour_and_in_words(fakes, visit, report):
    page = visit(report(fakes / "lesson_class" / "fake"))
    page.get_by_role("group", name="round").get_by_role("button").last.click()
    look = "node => [getComputedStyle(node).borderLeftColor, node.querySelector('.tag').textContent]"
    (ai_colour, ai), (person_colour, person) = (
        page.locator(kind).first.evaluate(look) for kind in (".by-ai", ".by-person")
    )
    assert (ai, person) == ("AI", "Person")
    assert ai_colour != person_colour
