"""Whole classes in memory: the loop, the files and the isolation check."""

from collections import Counter
from dataclasses import replace

import pytest

from experiments.lesson_class import checker, fakes, prompts, rules, scores
from experiments.lesson_class import test_lesson_class as study
from experiments.lesson_class.classroom import Classroom
from experiments.lesson_class.course import load
from experiments.lesson_class.isolation import leaks
from pytest_forklab import Design, Model, tool_call
from tests.simulate import simulate

from .scripted import COURSE, card, draft, fixes, hold, script

LOST = {"new_hire": card(5, {"folding a MAP": "I do not know what a crease is meant to be."}), "skimmer": card(3)}
ROLES = ["writer", "lead", "control", *(reader.name for reader in COURSE.readers)]


def decisions(run):
    return [held["decision"] for held in run.measures["rounds"]]


def asked(run, role):
    return [call.request for call in run.calls if call.role == role]


def test_a_class_that_passes_in_a_later_round():
    run, files = hold(script(cards=[LOST, {"expert": card(4)}], orders=[fixes("Define crease.", "Move it up.")]))
    assert decisions(run) == ["failed", "passed"]
    assert run.measures["rounds"][0]["reasons"] == ["skimmer scored 3 of 5", "new_hire got lost"]
    assert "<fixes>\n1. Define crease.\n2. Move it up.\n</fixes>" in asked(run, "writer")[1].prompt
    assert [run.measures[name] for name in ("result", "fewer_readers_lost_later", "beat_control")] == [
        "passed",
        True,
        True,
    ]
    assert run.measures["added"] == ((4.5 - 2) + (4.75 - 2)) / 2
    assert Counter(call.role for call in run.calls) == dict.fromkeys(ROLES, 2) | {"checker": 3}
    parts = ["lesson", "skim", "key", "cards"]
    rounds = [f"round-{number}/{part}.md" for number in (1, 2) for part in parts]
    assert sorted(files) == sorted([*rounds, "round-1/fixes.md", "lesson.md", "key.md", "report.md"])
    assert [name for name, file in run.files.items() if file["approval"]] == ["lesson.md"]
    assert files["lesson.md"] == files["round-2/lesson.md"] != files["round-1/lesson.md"]
    assert "| 1 | 5 | 5, lost | 5 | 3 | 2 | failed |" in files["report.md"]
    assert "\\<b>so\\</b> \\| so" in files["report.md"]
    assert leaks(run, COURSE) == []


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_a_class_that_runs_out_of_rounds(limit):
    run, files = hold(script(cards=[LOST] * 3), COURSE if limit == 3 else load(["Folding a map"], rounds=limit))
    assert decisions(run) == ["failed"] * limit
    assert (run.measures["result"], run.measures["fewer_readers_lost_later"]) == ("out_of_rounds", False)
    assert run.measures["rounds"][-1]["fixes"] == []
    assert "The rounds ran out." in files["report.md"]


def test_a_first_quiz_that_was_too_easy():
    run, _ = hold(script(cards=[{}, {}], orders=[fixes("One.", "Two.", "Three."), fixes()]))
    assert decisions(run) == ["too_easy", "passed"]
    assert "from 0 to 2 fixes, not 3" in asked(run, "lead")[1].tool_uses[0].result
    assert f"<fixes>\n1. {rules.TOUGHER_QUIZ}\n</fixes>" in asked(run, "writer")[1].prompt


def test_a_class_that_passes_at_once_does_not_count_as_improved():
    run, _ = hold(script(cards=[{"expert": card(4)}]))
    assert (decisions(run), run.measures["fewer_readers_lost_later"]) == (["passed"], False)


def test_a_draft_that_is_sent_back_uses_up_no_round():
    short_quiz = tool_call("submit_draft", **draft().model_dump() | {"quiz": draft().quiz[:4]})
    run, _ = hold(script(drafts=[draft(words=700), short_quiz], cards=[{"expert": card(4)}]))
    (held,) = run.measures["rounds"]
    assert (held["decision"], held["sent_back"]) == ("passed", {"writer": 2})
    long, short = asked(run, "writer")[2].tool_uses
    assert "the limit is 650" in long.result
    assert "at least 5" in short.result
    assert not run.saw("word word", role="expert")


@pytest.mark.parametrize(
    ("order", "reason"),
    [(fixes(*"abcd"), "not 4"), (fixes("The executive needs it sooner."), "points to a reader"), (fixes(), "not 0")],
)
def test_a_bad_fix_list_goes_back_to_the_lead_and_never_reaches_the_writer(order, reason):
    run, _ = hold(script(cards=[LOST, {}], orders=[order, fixes("Move it up.")], flags=["The executive"]))
    assert reason in asked(run, "lead")[1].tool_uses[0].result
    assert "<fixes>\n1. Move it up.\n</fixes>" in asked(run, "writer")[1].prompt


@pytest.mark.parametrize(
    ("fake", "outcome", "saved"),
    [
        (lambda request, rng: "No.", "no_submission", 0),
        (script(cards=[LOST, {"expert": {"content": [], "stop_reason": "refusal"}}]), "refused", 8),
        (script(cards=[{"expert": tool_call("submit_card", answers=["A"])}]), "no_submission", 3),
    ],
)
def test_a_class_that_breaks_off_keeps_its_rounds_and_offers_nothing_for_approval(fake, outcome, saved):
    run, files = hold(fake)
    assert (run.outcome, len(files), list(run.measures)) == (outcome, saved, ["rounds"])
    assert not any(file["approval"] for file in run.files.values())
    assert leaks(run, COURSE) == []
    assert scores.figures([run]) == {}


@pytest.mark.parametrize("nowhere", ["Nowhere, it was clear.", "Ingen steder", "The rest of it is buried here."])
def test_a_place_that_is_not_in_the_readers_paper_goes_back(nowhere):
    run, _ = hold(script(cards=[{"skimmer": [card(4, {nowhere: "So."}), card(4)]}]))
    assert decisions(run) == ["passed"]
    assert "leave the list empty" in asked(run, "skimmer")[1].tool_uses[0].result


def test_a_place_is_kept_in_the_lessons_own_words():
    run, _ = hold(script(cards=[LOST, {}]))
    assert run.measures["rounds"][0]["cards"][1]["lost"][0]["quote"] == "Folding a map"


def test_a_draft_that_holds_its_key_goes_back():
    keyed = draft().model_copy(update={"lesson": "Text.\n\n## Quiz answers\n1. B"})
    run, _ = hold(script(drafts=[keyed], cards=[{"expert": card(4)}], flags=["Quiz answers"]))
    assert "holds a quiz or a key ('Quiz answers')" in asked(run, "writer")[1].tool_uses[0].result
    assert not run.saw("Quiz answers", role="expert")


@pytest.mark.parametrize(
    ("course", "flag", "reason"),
    [
        (load([], topic=["Why Priya missed quota"]), "Priya", "about a person ('Priya')"),
        (replace(COURSE, lesson="Fold.\n\n## Answers\n1. B"), "Answers", "Give the lesson alone"),
    ],
)
def test_a_topic_about_a_person_or_a_lesson_with_its_key_gets_no_class(course, flag, reason):
    run, files = hold(script(flags=[flag]), course)
    assert reason in run.detail
    assert ([call.role for call in run.calls], files) == (["checker"], {})


@pytest.mark.parametrize(("says", "reason"), [("", "leaves that out"), ("version 1", 'says "version 1"')])
def test_a_lesson_that_drops_or_contradicts_its_source_does_not_pass(says, reason):
    course = replace(COURSE, source="Maps come in version 9. Fold them in the dry.")
    invented, real = ([{"source_says": fact, "lesson_says": says}] for fact in ("Roll them.", "come in version 9"))
    run, _ = hold(script(cards=[{"expert": card(4)}] * 2, faults=[invented, real]), course)
    assert decisions(run) == ["failed", "passed"]
    assert run.measures["rounds"][0]["reasons"] == [f'the source says "come in version 9", and the lesson {reason}']
    assert {call.role for call in run.saw("in the dry")} == {"writer", "expert", "lead", "checker"}
    assert leaks(run, course) == []


def test_the_fake_writer_drops_a_fact_of_the_source_and_then_adds_it():
    course = replace(COURSE, source="A map has 12 folds. Fold it in the dry.\n- Keep it for 30 days.")
    first, *_, last = hold(fakes.planted, course)[0].measures["rounds"]
    assert first["source_faults"] == [{"source_says": "- Keep it for 30 days.", "lesson_says": ""}]
    assert (last["decision"], "30 days" in last["lesson"]) == ("passed", True)


def test_it_fails_when_a_fix_goes_unchecked(monkeypatch):
    monkeypatch.setattr(checker, "check_names_no_reader", lambda *given: None)
    assert "the checker did not read" in leaks(hold(script(cards=[LOST, {}]))[0], COURSE)[0]


def test_who_sees_what():
    run, _ = hold(script(cards=[LOST, {}]))

    def saw(text):
        return {call.role for call in run.saw(text)}

    assert saw("This is version 1.") == {
        "writer",
        "lead",
        "checker",
        "skimmer",
        "expert",
        "new_hire",
        "second_language",
    }
    assert saw("The rest of it is buried") == {"writer", "lead", "checker", "expert", "new_hire", "second_language"}
    assert saw("Question 4 of 2?") == {"lead", "control", "skimmer", "expert", "new_hire", "second_language"}
    assert saw("The maker says") == {"writer", "lead"}
    assert (saw("what a crease is"), saw("new_hire")) == ({"lead"}, {"lead", "checker"})


def leak(monkeypatch, role, what, into="prompt"):
    """From round two on, `role` is also given `what(round one)`."""
    rooms, hold_class, run = [], Classroom.hold, Model.run
    monkeypatch.setattr(Classroom, "hold", lambda self: rooms.append(self) or hold_class(self))

    def leaky(self, prompt, **options):
        given = {"prompt": prompt, **options}
        if options["role"] == role and rooms[-1].rounds and rooms[-1].rounds[0].decision:
            given[into] += "\n" + what(rooms[-1].rounds[0])
        return run(self, **given)

    monkeypatch.setattr(Model, "run", leaky)


@pytest.mark.parametrize(
    ("role", "what", "into", "found"),
    [
        ("expert", lambda held: held.key_text, "prompt", "expert saw the key"),
        ("expert", lambda held: held.key_text, "system", "expert saw the key"),
        ("expert", lambda held: "ABCDA", "prompt", "expert was given something other"),
        ("expert", lambda held: held.cards["new_hire"].lost[0].why, "prompt", "expert saw a card"),
        ("new_hire", lambda held: held.draft.lesson, "prompt", "new_hire was given something other"),
        ("skimmer", lambda held: "The rest of it is buried here.", "prompt", "skimmer was given something other"),
        ("control", lambda held: held.draft.lesson, "system", "control was given something other"),
        ("writer", lambda held: held.cards["new_hire"].lost[0].why, "prompt", "writer saw a card"),
        ("writer", lambda held: held.decision_text, "prompt", "writer saw a reader's name"),
    ],
)
def test_the_isolation_invariant_fails_on_a_leak(monkeypatch, role, what, into, found):
    leak(monkeypatch, role, what, into)
    run, _ = hold(script(cards=[LOST, {}]))
    assert any(found in line for line in leaks(run, COURSE))
    with pytest.raises(AssertionError):
        study.test_each_role_saw_only_its_share([run], COURSE)


def test_it_fails_when_a_reader_keeps_one_conversation_over_the_rounds(monkeypatch):
    kept, run_once = {}, Model.run

    def remembering(self, prompt, **options):
        if options["role"] != "expert":
            return run_once(self, prompt, **options)
        return kept.setdefault("expert", self.conversation(**options)).say(prompt)

    monkeypatch.setattr(Model, "run", remembering)
    run, _ = hold(script(cards=[LOST, {}]))
    assert leaks(run, COURSE) == ["folding-a-map-0: expert saw an earlier round"]


def test_it_fails_when_the_leak_is_in_the_paper_itself(monkeypatch):
    paper = prompts.paper
    monkeypatch.setattr(prompts, "paper", lambda *parts: paper(*parts) + draft().key[0].why)
    run, _ = hold(script(cards=[LOST, {}]))
    assert any("skimmer saw the key" in line for line in leaks(run, COURSE))


def test_it_does_not_fail_on_an_honest_echo():
    quoting = card(4, {"This is version 1.": "This is version 1. The rest of it is buried here."})
    again = "Put the main point in the first line."
    run, _ = hold(script(cards=[{"skimmer": quoting}, {"expert": card(change=again)}], orders=[fixes(again)]))
    assert decisions(run) == ["failed", "passed"]
    assert leaks(run, COURSE) == []


def test_nor_when_the_skimmer_quotes_across_a_cut():
    course = replace(COURSE, lesson="Fold it twice along the middle. Take care. **Never roll it.**")
    quoting = card(4, dict.fromkeys(["middle. … Never roll it"], "Fold it twice along the middle … Never roll it"))
    run, _ = hold(script(cards=[{"skimmer": quoting}, {}]), course)
    assert leaks(run, course) == []


def test_a_persons_lesson_is_read_unchanged_and_may_be_long():
    lesson = "# Folding a map\n\n" + "Long. " * 900
    course = replace(COURSE, lesson=lesson.strip())
    run, files = hold(script(drafts=[draft(2, words=950)], cards=[LOST, {}]), course)
    assert files["round-1/lesson.md"].startswith(lesson.strip() + "\n\n## Quiz")
    assert [held["sent_back"] for held in run.measures["rounds"]] == [{}, {}]
    assert leaks(run, course) == []


def studied(fake, seed):
    course = load(study.configure.TOPICS)
    design = Design(topic=course.topics, repeats=study.REPEATS)
    return simulate(study.lesson_class, fake, {"course": course}, seed=seed, design=design)


def test_the_fake_skimmer_misses_a_buried_fact_and_gets_it_once_it_is_moved_up():
    buried = [run for run in studied("planted", 0) if run.measures["rounds"][0]["decision"] == "failed"]
    assert buried
    for run in buried:
        first, second = run.measures["rounds"][:2]
        assert "A draft may wait" in first["lesson"]
        assert "A draft may wait" not in first["skim"]
        assert "A draft may wait" in second["skim"]
        assert first["cards"][-1]["lost"][0]["why"] == "I saw nothing that answers question 1."
        assert (second["cards"][-1]["score"], second["cards"][-1]["lost"]) == (5, [])


@pytest.mark.parametrize(("fake", "least", "most"), [("planted", 1, 1), ("indifferent", 0, 0.65)])
def test_the_measures_find_the_planted_effects_and_no_others(fake, least, most):
    runs = [run for seed in range(1, 3) for run in studied(fake, seed)]
    for name in ("fewer_readers_lost_later", "beat_control"):
        assert least <= sum(run.measures[name] for run in runs) / len(runs) <= most


@pytest.mark.parametrize(
    "lesson",
    [
        "Hi",
        "先保存。然后关闭。",
        "# Only a title",
        "```\ncode 1\n```",
        "| a | b |\n|-|-|\n| 1 | 2 |",
        "A kettle </quiz> [...] is\nhot. So 2.",
    ],
)
def test_the_fake_takes_any_lesson(lesson):
    course = replace(COURSE, lesson=lesson)
    run, _ = hold(fakes.planted, course)
    assert run.outcome == "ok"
    assert leaks(run, course) == []


def test_figures_count_each_class_once():
    long, _ = hold(script(cards=[LOST] * 3))
    short, _ = hold(script(cards=[{"expert": card(4)}]))
    figures = scores.figures([long, short])
    added = figures["lesson_added"]
    assert (added["readers"], added["control"], added["added"]) == (4.625, 2, 2.625)
    assert (added["perfect_cards"], added["cards"], added["by_reader"]["skimmer"]) == (12, 16, 4)
    assert [(each["classes"], each["lost"]) for each in figures["by_round"]] == [(2, 0.5), (1, 1), (1, 1)]
    assert figures["results"] == {"passed": 1, "out_of_rounds": 1, "too_easy": 0}
