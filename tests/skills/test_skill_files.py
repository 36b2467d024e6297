"""Which of a skill's files an agent gets."""

import pytest

from pytest_forklab import ForklabError
from pytest_forklab.api import skills
from pytest_forklab.api.skills import as_skills

from ..plugin.project import text, use
from .conftest import SKILL_MD, write

ON_DEMAND = """
from pytest_forklab import Design, Experiment, Skill

reading = Experiment("reading", Design(ask=["Write a report."]))

@reading.trial
def test_ask(ask, model):
    model.run(ask, skills=[Skill("skill", on_demand=True)])
"""


def test_evals_tests_records_and_hidden_files_are_left_out(tmp_path, monkeypatch):
    kept = [".claude-plugin/plugin.json", "SKILL.md", "references/records/a.md", "scripts/test_data.py"]
    left_out = ["evals/evals.json", "skills/inner/evals/evals.json", "test_mine.py", "junit.xml", "records/x/lock"]
    left_out += [".env", ".git/HEAD", "env/pyvenv.cfg", "env/bin/python", "out/m/plan.json", "out/m/calls.jsonl"]
    write(tmp_path, dict.fromkeys(kept + left_out, "x"))
    assert list(skills.skill_files(tmp_path)) == kept
    monkeypatch.setattr(skills, "MAX_FILES", 3)
    with pytest.raises(ForklabError, match="more than 3 files"):
        skills.skill_files(tmp_path)


def test_on_demand_the_model_reads_other_text_files_and_an_edit_to_one_is_noticed(project, api):
    files = {"SKILL.md": SKILL_MD, "references/tone.md": "Skriv på dansk.".encode("utf-16"), "logo.png": b"\x89PNG\0"}
    folder = write(project.path / "skill", files | {"evals/evals.json": "THE ANSWERS"})
    paths = ["references/tone.md", "evals/evals.json", "logo.png", "../test_quotes.py"]
    turns = [
        [use("open_skill", name="report-writing")],
        [use("read_skill_file", name="report-writing", path=path) for path in paths],
        [text("Done.")],
    ]
    api.answer = lambda body: {"content": turns[len(body["messages"]) // 2]}
    assert project.write(ON_DEMAND).live().ret == 0
    [opened], (read, *refused) = (message["content"] for message in api.requests[-1]["messages"][2::2])
    assert opened["content"].endswith("read_skill_file:\nreferences/tone.md")
    assert (read["content"], [result["is_error"] for result in refused]) == ("Skriv på dansk.", [True] * 3)
    assert project.replay().ret == 0
    write(folder, {"references/tone.md": "Write in English."})
    project.live().stdout.fnmatch_lines(["*Write in English*"])
    assert len(api.requests) == 3


@pytest.mark.parametrize(("path", "others"), [("skill", {}), ("skill/SKILL.md", {"notes.md": "More."})])
def test_with_no_other_files_to_read_the_requests_are_those_of_stored_studies(project, api, path, others):
    write(project.path / "skill", {"SKILL.md": SKILL_MD, "evals/evals.json": "[]"} | others)
    turns = [[use("open_skill", name="report-writing"), use("open_skill", name="other")], [text("Done.")]]
    api.answer = lambda body: {"content": turns[len(body["messages"]) // 2]}
    project.write(ON_DEMAND.replace('"skill"', repr(path))).live()
    assert [tool["name"] for tool in api.requests[-1]["tools"]] == ["open_skill"]
    results = [block["content"] for block in api.requests[-1]["messages"][-1]["content"]]
    assert results == ["Lead with the decision.", "LookupError: the skills are report-writing"]


@pytest.mark.parametrize("given", [None, False, []])
def test_a_false_value_gives_no_skills(given):
    assert as_skills(given) == []
