"""The docs' experiments, as they are printed."""

import os
import signal
from collections import Counter

import pytest

from pytest_forklab import ForklabError, Skill
from pytest_forklab.cli import main

from ..docs_examples import blocks

pytestmark = pytest.mark.usefixtures("few_lanes")

CONVERSATIONS, JUDGE, OWN = (f"docs/how-to/{name}.md" for name in ("conversations", "judge-a-skill", "own-agent"))


@pytest.fixture
def skill(project):
    (project.path / "report-writing").mkdir()
    path = project.path / "report-writing" / "SKILL.md"
    path.write_text(blocks(JUDGE, "markdown")[0])
    return path


def speak_as(api, project, name):
    module = {"__file__": str(project.module)}
    exec(project.module.read_text(), module)
    api.speak(module[name])


@pytest.mark.parametrize(("page", "fake", "calls"), [(CONVERSATIONS, "yielding", 900), (JUDGE, "planted", 120)])
def test_fake_live_under_xdist_and_replayed(project, api, skill, page, fake, calls):
    source = blocks(page)[0]
    assert len(source.splitlines()) < 50
    speak_as(api, project.write(source), fake)
    for args in (["-m", "fake"], ["-m", "live", "-n", "1", "--forklab-concurrency=4"], ["-m", "replay"]):
        assert project.run(*args, "-q").ret == 0
        assert "supported" in project.properties().values()
    assert (len(api.requests), api.rejected) == (calls, [])
    assert main(["verify", str(project.folder())]) == 0


def test_a_kill_in_the_third_turn_resumes_there(project, api):
    project.write(blocks(CONVERSATIONS)[0])
    one_run = "test_quotes.py::test_answer[q11-pushy-0]"
    api.latency = 0.2
    process = project.spawn("-m", "live", one_run)
    api.on_request = lambda body: len(api.requests) == 3 and os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    assert project.live(one_run).ret == 0
    assert [len(body["messages"]) for body in api.requests] == [1, 3, 5, 5]


@pytest.mark.parametrize("rubric_in_a_file", [False, True])
def test_a_rubric_edit_buys_only_the_judge_and_keeps_the_old_grades(project, api, skill, rubric_in_a_file):
    speak_as(api, project.write(blocks(JUDGE)[0]), "planted")
    rubric = project.path / "rubric.txt"
    if rubric_in_a_file:
        rubric.write_text("Grade it.")
        project.edit("system=RUBRIC", "system=Path('rubric.txt').read_text()")
    assert project.live().ret == 0
    grades, costs = [run["measures"]["grade"] for run in project.lines("runs")], project.json("facts")["cost_usd"]
    assert costs["judges"] == pytest.approx(sum(run["judge_cost_usd"] for run in project.lines("runs")))
    judged = [body for body in api.requests if body["model"] == "claude-opus-5-5"]
    assert not any(word in str(body) for body in judged for word in ("churn", "without", "Lead with"))
    rubric.write_text("Grade it harshly.")
    if not rubric_in_a_file:
        project.edit("decide today", "decide now")
    assert project.replay("--forklab-rescore").ret == 1
    assert project.live("-k", "churn or raises").ret == 1  # The other runs' old grades do not count.
    assert project.live().ret == 0
    assert Counter(body["model"] for body in api.requests) == {"claude-sonnet-5-5": 60, "claude-opus-5-5": 120}
    assert [run["measures"]["grade"] for run in project.lines("superseded")] == grades
    assert project.properties()["test_the_skill_raises_the_grade.registered"] == "post-hoc"
    assert main(["verify", str(project.folder())]) == 0


def test_a_skill_on_demand_shows_only_its_description_until_opened(project, api, skill):
    def answer(body):
        opens = len(body["messages"]) == 1 and "outage" in str(body["messages"])
        call = {"type": "tool_use", "name": "open_skill", "input": {"name": "report-writing"}}
        return {"content": [call if opens else {"type": "text", "text": "Done."}]}

    api.answer = answer
    assert project.write(blocks(JUDGE)[1]).run().ret == 0
    project.live()
    assert {(run["cell"]["ask"], run["measures"]["skill_opened"]) for run in project.lines("runs")} == {
        ("update", False),
        ("report", True),
    }
    for body in api.requests:
        assert "Use when asked for a report" in str(body["system"])
        assert ("Lead with the decision" in str(body)) == (len(body["messages"]) == 3)
    assert project.replay().ret == 0
    skill.write_text(skill.read_text().replace("Lead with", "Begin with"))
    project.live().stdout.fnmatch_lines(["+messages*Begin with the decision*"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_skill_as_people_save_it(tmp_path, encoding, newline):
    body = "Først the decision.\n\n---\n\nThen: the rest.\n---"
    text = f"---\nname: no\ndescription: >\n  Brug {'på ' * 500}\nlicense: MIT\n---  \n\n{body}\n"
    (tmp_path / "SKILL.md").write_text(text, encoding=encoding, newline=newline)
    skill = Skill(tmp_path)
    assert (skill.name, skill.description, skill.body) == ("no", f"Brug {'på ' * 500}".strip(), body)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Just words.\n---\nMore.\n---\nAnd more.", "is not a skill"),
        ("---\nname: a\n---\n", "has no instructions"),
        ("---\nname: a\n---\nDo it.", "has no description"),
        ("---\ndescription: 'Use it\n---\nDo it.", "is not YAML"),
    ],
)
def test_a_broken_skill(tmp_path, text, message):
    (tmp_path / "SKILL.md").write_text(text)
    with pytest.raises(ForklabError, match=message):
        assert Skill(tmp_path).description


def test_a_pydantic_ai_agent_through_a_client_of_the_users(project, api):
    pytest.importorskip("pydantic_ai")
    example, _, hook = blocks(OWN)
    project.write(example).pytester.makeconftest(hook)
    for mode in ("fake", "live", "replay"):
        project.run("-m", mode)
        assert project.properties()["runs"] == "32"
    assert (len(api.requests), api.rejected) == (32, [])


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_first_experiments(project, api, page):
    project.write(blocks(page)[0])
    assert project.run().ret == 0
    project.live()
    assert project.json("facts")["outcomes"].keys() == {"ok"}
    assert project.replay().ret == 0
