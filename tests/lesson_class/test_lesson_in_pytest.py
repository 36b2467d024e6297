"""The study as a person runs it: through pytest, fake, live against the stand-in, and replayed."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from experiments.lesson_class import fakes
from experiments.lesson_class.forms import Passages
from pytest_forklab import Request
from pytest_forklab.cli import main
from pytest_forklab.records.approvals import approvals
from pytest_forklab.records.study import Study, find_studies

from ..docs_examples import ROOT, SHARED_BY_THE_STUDIES, blocks

STUDY = "experiments/lesson_class"


@pytest.fixture
def alone(pytester):
    """The study copied by itself into a person's folder."""
    shutil.copytree(ROOT / STUDY, pytester.path / STUDY, ignore=shutil.ignore_patterns("__pycache__"))
    pytester.mkdir("snapshots")
    for name in ("conftest.py", *SHARED_BY_THE_STUDIES, "pyproject.toml", "snapshots/test_lesson_class.ambr"):
        shutil.copy(ROOT / name, pytester.path / name)
    return pytester


@pytest.fixture(autouse=True)
def the_copy_is_imported(monkeypatch):
    """Otherwise a run in this process would configure the repository's own experiment."""
    for name in [name for name in sys.modules if name.split(".")[0] in ("experiments", "conftest")]:
        monkeypatch.delitem(sys.modules, name)


def saved(study):
    files = study.folder / "files"
    return {str(path.relative_to(files)): path.read_bytes() for path in files.rglob("*") if path.is_file()}


def test_the_fake_study_supports_both_hypotheses_and_the_indifferent_one_neither(alone):
    for fake, supported in (("planted", 2), ("indifferent", 0)):
        result = alone.runpytest("-m", "fake", f"--forklab-fake={fake}")
        assert result.ret == 0
        assert ("1 snapshot passed." in result.outlines) == bool(supported)
        facts = Study(alone.path / "records/lesson_class/fake").facts
        assert [each["verdict"] for each in facts["hypotheses"].values()].count("supported") == supported
        assert (facts["figures"]["lesson_added"]["added"] > 3) == bool(supported)


def test_the_whole_study_live(alone, api):
    api.speak(fakes.planted)
    assert alone.runpytest("-m", "live").ret == 0
    (study,) = find_studies(alone.path / "records")
    standing = [(each["verdict"], each["registered"]) for each in study.facts["hypotheses"].values()]
    assert standing == [("supported", "pre-registered")] * 2
    assert (len(study.runs), study.facts["calls"]) == (12, len(api.requests))


def test_a_topic_about_a_person_gets_one_call_and_no_lesson(alone, api):
    def checks(request, rng):
        return Passages(quotes=["Merkel"]) if "named individual" in request.system else fakes.planted(request, rng)

    api.speak(checks)
    arguments = (STUDY, "-m", "live", "--topic=How Merkel negotiates", "--rounds=1")
    result = alone.runpytest(*arguments)
    assert (result.ret, len(api.requests)) == (1, 1)
    result.stdout.fnmatch_lines(["*about a person ('Merkel')*"])
    alone.runpytest(*arguments, "--not-a-person")
    assert len(list(alone.path.glob("records/*/*/files/*/lesson.md"))) == 1


def test_own_readers_rounds_repeats_or_a_source_pass_on_the_fake(alone):
    (alone.mkdir("mine") / "night nurse.md").write_text("You read on a phone at four in the morning.")
    assert alone.runpytest("-m", "fake", "--readers=mine", "--rounds=1", "--repeats=2").ret == 0
    (alone.path / "facts.txt").write_text("Refunds take 14 days. They need a receipt.")
    assert alone.runpytest("-m", "fake", "--topic=Refunds", "--source=facts.txt").ret == 0
    (lesson,) = alone.path.glob("records/*/fake/files/refunds*/lesson.md")
    assert "They need a receipt." in lesson.read_text()


def test_a_wrong_option_is_one_error_and_leaves_the_last_lesson(alone):
    source = "Reps may give 10% off. Quotes are valid for 30 days."
    alone.makefile(".md", facts=source, empty="", wrong="# Deals\n\nReps may give 25% off. Quotes never expire.")
    alone.makefile(".docx", facts=source)
    assert alone.runpytest("-m", "fake", "--lesson=wrong.md", "--source=facts.md").ret == 0
    study = Study(alone.path / "records/lesson_class/fake")
    before = saved(study)
    first, *_, last = study.runs[0].measures["rounds"]
    assert [fault["lesson_says"] for fault in first["source_faults"]] == [
        "Reps may give 25% off.",
        "Quotes never expire.",
    ]
    assert "25%" not in last["lesson"]
    (report,) = (text.decode() for name, text in before.items() if name.endswith("report.md"))
    assert 'the source says "Quotes are valid for 30 days.", and the lesson says "Quotes never expire."' in report

    wrong = [["--topic=Tea", f"--source={name}"] for name in ("fcts.md", "empty.md", "facts.docx")]
    for options in [*wrong, ["--source=facts.md"], ["--source=facts.md", "--topic=A", "--topic=B"]]:
        result = alone.runpytest("-m", "fake", *options)
        assert (result.ret, len(str(result.stderr).strip().splitlines())) == (pytest.ExitCode.USAGE_ERROR, 1)
    for option in ("--rounds=0", "--repeats=0"):  # These fail in the experiment's own `configure`.
        result = alone.runpytest("-m", "fake", option)
        assert (result.ret, result.parseoutcomes()) == (pytest.ExitCode.INTERRUPTED, {"errors": 1})
    assert saved(study) == before


def test_a_persons_own_lesson_from_file_to_approval(alone, api, tmp_path_factory, capsys):
    api.speak(fakes.planted)
    lesson = tmp_path_factory.mktemp("elsewhere") / "my lesson.txt"
    text = "Making coffee\n\nFill it to 2 litres. Wait for 3 minutes at the café.\n\nPour it over the beans."
    lesson.write_text(text, encoding="utf-16", newline="\r\n")
    assert alone.runpytest(STUDY, "-m", "live", f"--lesson={lesson}").ret == 0
    (study,) = find_studies(alone.path / "records")
    (run,) = study.runs
    assert (study.plan["hypotheses"], run.measures["rounds"][0]["lesson"]) == ({}, text)
    assert main(["approve", "--yes", "--by", "Pat"]) == 0
    assert [file["state"] for file in approvals(study)] == ["yes"]

    lesson.write_text(text + " Then serve.", encoding="utf-8")
    result = alone.runpytest(STUDY, "-m", "live", f"--lesson={lesson}", "--rounds=1")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["The rounds ran out. Read *report.md"])
    states = [file["state"] for study in find_studies(alone.path / "records") for file in approvals(study)]
    assert sorted(states) == ["pending", "yes"]


def test_a_rerun_keeps_a_persons_edit(alone, api):
    api.speak(fakes.planted)
    arguments = (STUDY, "--topic=Excel pivot tables", "--rounds=1")
    alone.runpytest("-m", "live", *arguments)
    (lesson,) = alone.path.glob("records/*/*/files/*/lesson.md")
    lesson.write_text("My own words.", encoding="utf-8")
    for again in (["live"], ["replay"], ["replay", "--forklab-rescore"], ["live", "--repeats=2"]):
        alone.runpytest("-m", *again, *arguments).stdout.fnmatch_lines(["* scored*"])
        assert lesson.read_text(encoding="utf-8") == "My own words.", again


def test_the_invariant_fails_in_pytest_when_the_key_is_leaked(alone):
    classroom = alone.path / STUDY / "classroom.py"
    honest = "self.model.run(prompt, system=reader.system"
    classroom.write_text(classroom.read_text().replace(honest, honest + " + held.key_text"))
    result = alone.runpytest("-m", "fake", "--topic=Maps")
    assert result.parseoutcomes()["failed"] == 1
    result.stdout.fnmatch_lines(["*expert saw the key*"])


def test_live_the_readers_overlap_a_kill_in_round_two_resumes_and_replay_gives_the_same_files(alone, api):
    options = [STUDY, "--topic=Excel pivot tables"]
    api.speak(fakes.planted)

    def form(body):
        return next(iter(Request(body).tools))

    def kill_at_the_first_card_of_round_two(body):
        if form(body) == "submit_card" and any("<fixes>" in Request(each).prompt for each in api.requests):
            child.kill()

    api.on_request = kill_at_the_first_card_of_round_two
    api.hold_while = lambda body: form(body) in ("submit_card", "submit_guesses") and api.peak_in_flight < 5
    child = subprocess.Popen([sys.executable, "-m", "pytest", "-m", "live", *options], stdout=subprocess.DEVNULL)
    assert child.wait(timeout=120) == -9
    api.wait_until_idle()
    assert api.peak_in_flight >= 5  # Four readers and the control.
    (study,) = find_studies(alone.path / "records")
    lines = [json.loads(line) for line in (study.folder / "calls.jsonl").read_text().splitlines()]
    kept = [line for line in lines if line["kind"] == "call"]
    assert Counter(line["role"] for line in kept)["expert"] == 1

    api.on_request, before = lambda body: None, len(api.requests)
    code = alone.runpytest("-m", "live", *options).ret
    (run,) = Study(study.folder).runs
    assert (code, run.measures["result"]) in [(0, "passed"), (1, "out_of_rounds")]
    bought = api.requests[before:]
    assert form(bought[0]) in ("submit_card", "submit_guesses")
    assert len(bought) == len(run.calls) - len(kept)
    assert {line["id"] for line in kept} < set(run.call_ids)

    files, attempts = saved(study), api.attempts
    assert any(name.endswith("round-2/cards.md") for name in files)
    assert alone.runpytest("-m", "replay", *options).ret == 0
    shutil.rmtree(study.folder / "files")
    assert alone.runpytest("-m", "replay", "--forklab-rescore", *options).ret == 0
    assert (saved(study), api.attempts) == (files, attempts)


def test_the_how_to_example(pytester):
    (example,) = blocks("docs/how-to/several-agents.md")
    pytester.makepyfile(test_review=example)
    pytester.runpytest("-m", "fake").assert_outcomes(passed=3)
    assert [file["state"] for file in approvals(Study(pytester.path / "records/review/fake"))] == ["pending"] * 2
    pytester.makepyfile(test_review=example.replace("model.run(notice,", "model.run(notice + BRIEF,"))
    pytester.runpytest("-m", "fake").assert_outcomes(passed=2, failed=1)
