"""Every round of every class against the raw replies."""

import json
import re
from collections import defaultdict
from statistics import fmean

import pytest

from pytest_forklab.records.approvals import approvals, record_answer
from pytest_forklab.records.study import Study

from . import records
from .shown import each, press, rows
from .test_report_studies import copied, rewrite_runs

CLASS = {
    "lesson": ".lesson > .markdown",
    "changed": ".lesson > .markdown mark.changed",
    "lost": ".lesson > .markdown mark.lost-here",
    "by_code": ".code-fix",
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
    decisions, underlined, marked, by_round = set(), 0, 0, defaultdict(list)
    for label, run in records.runs(folder).items():
        view.get_by_label("topic").select_option(topics[run["cell"]["topic"]])
        view.get_by_label("repeat").select_option(str(run["repeat"]))
        writer, lead, control = (said[label].pop(role) for role in ("writer", "lead", "control"))
        del said[label]["checker"]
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
                    "lost": [f"{place['quote']} {place['why']}" for place in card["lost"]],
                    "change": [card["change"]],
                    "words": [card["own_words"]],
                }
                for reader, card in cards.items()
            }
            quotes = {place["quote"] for card in cards.values() for place in card["lost"]}
            assert set(shown["lost"]) == {quote for quote in quotes if quote in draft["lesson"]}
            marked += len(shown["lost"])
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
            assert shown["fixes"] == ([] if last else lead[index]["fixes"])
            assert ["tougher quiz" in fix for fix in shown["by_code"]] == [True] * ("too easy" in decision)
            assert ["waiting for a person" in text for text in shown["person"]] == [True] * last
        assert lead[-1]["summary"] in view.locator(".report").text_content()
    assert len(decisions) == 3
    assert underlined
    assert marked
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


def test_removed_and_moved_sentences_and_changed_options_are_shown(fakes, tmp_path, visit, report):
    def change(run):
        first, second = run["measures"]["rounds"][:2]
        first["lesson"] = "# T\n\nOne goes. Two stays. Three stays. Four moves.\n\nFive stays. Six is buried."
        second["lesson"] = "# T\n\nFour moves. Two stays. Three stays. New here.\n\nFive stays.\n\nSix is buried."
        second["quiz"], second["key"] = json.loads(json.dumps([first["quiz"], first["key"]]))
        second["quiz"][2]["options"][1] = "another"
        second["cards"][0]["lost"] = [{"quote": "**three** stays … New here", "why": "So."}]
        return run

    folder = copied(fakes, tmp_path, "lesson_class")
    rewrite_runs(folder, change)
    page = visit(report(folder))
    press(page, "round", 2)
    page.get_by_text("The quiz and its key; changed").click()
    page.locator(".quiz").wait_for()
    marks = {name: f".markdown mark.{name}" for name in ("changed", "moved", "lost-here")}
    [shown] = each(page.locator(".lesson"), removed="del", quiz=".quiz .changed", **marks)
    assert {name: records.letters("".join(texts)) for name, texts in shown.items()} == {
        "removed": records.letters("One goes."),
        "changed": records.letters("New here."),
        "moved": records.letters("Four moves. Six is buried."),
        "lost-here": records.letters("Three stays New here"),
        "quiz": records.letters("another"),
    }


def test_the_list_gives_each_class_its_decision_and_an_edit_is_shown_as_approved(fakes, tmp_path, visit, report):
    folder = copied(fakes, tmp_path, "lesson_class")
    paths = {records.label(file): folder / file["path"] for file in approvals(Study(folder))}
    edited, refused, deleted = (f"excel-pivot-tables-{repeat}" for repeat in range(3))
    paths[edited].write_text("My own words.")
    paths[deleted].unlink()
    for file in approvals(study := Study(folder)):
        if state := {edited: "yes", refused: "not_yet"}.get(records.label(file)):
            record_answer(study, file, state, who="Pat")
    page = visit(report(folder))
    listed = rows(page.locator(".classes"))
    results = [run["measures"]["result"] == "passed" for run in records.runs(folder).values()]
    assert sorted(row[1] == "✓ passed" for row in listed) == sorted(results)
    wanted = ["✓ approved by a person", "✕ a person said not yet", "the file is gone", "◷ waiting for a person"]
    assert [row[3] for row in listed[:4]] == wanted
    colours = page.locator(".classes td:last-child .tag").evaluate_all("all => all.map(x => getComputedStyle(x).color)")
    assert len(set(colours)) == 4
    last_round = page.get_by_role("group", name="round").get_by_role("button").last
    last_round.click()
    assert page.locator(".edited .markdown").text_content().strip() == "My own words."
    page.locator(f'[data-key="class {deleted}"]').click()
    last_round.click()
    assert "deleted" in page.locator(".approval").text_content()
    assert page.locator(".edited").count() == 0
