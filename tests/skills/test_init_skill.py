"""`forklab init --skill`, and `claude_code` under a fake. Nothing here starts Claude Code."""

import json
import re
import subprocess
import sys

import pytest

from pytest_forklab.api.claude_code import process
from pytest_forklab.api.claude_code.task import Task
from pytest_forklab.cli import main
from pytest_forklab.records.study import Study

from ..docs_examples import ROOT, blocks
from .conftest import SKILL_MD, facts, verdicts, write

PAGE = "docs/how-to/claude-code.md"


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    monkeypatch.setattr(process, "bundled_binary", lambda: None)


def test_from_a_skills_folder_to_fake_verdicts_and_a_plan(project, skill_folder, capsys):
    assert main(["init", "--skill", "."]) == 0
    test = skill_folder / "evals" / "test_report_writing.py"
    assert len(test.read_text().splitlines()) < 85
    for check in (["format", "--check"], ["check", "--select=E,F"]):
        subprocess.run([sys.executable, "-m", "ruff", *check, "--isolated", "--line-length=120", test], check=True)

    result = project.pytester.runpytest("-m", "fake")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*Each expectation*", "*POLITE*of 12*of 12*", "*What the skill costs*"])
    result.stdout.fnmatch_lines(["*Each query*", "*A poem.*no*of 24*"])
    assert main(["show", "report-writing/fake"]) == 0  # Found in evals/records.
    records = skill_folder / "evals" / "records"
    found = verdicts(facts(records, "report-writing", "fake")) | verdicts(
        facts(records, "report-writing-triggers", "fake")
    )
    assert [name for name, verdict in found.items() if verdict != "supported"] in ([], ["this_version_is_no_worse"])
    assert len(found) >= 4
    assert {path.name for path in skill_folder.glob("[!.]*")} <= {"SKILL.md", "tone.md", "evals", "pytest.ini"}

    assert project.pytester.runpytest("-m", "fake", "--forklab-fake=default").ret == 0
    assert verdicts(facts(records, "report-writing", "fake"))["the_skill_raises_the_share_met"] != "supported"

    test.write_text(test.read_text().replace("repeats=12", "repeats=2").replace("repeats=24", "repeats=2"))
    command = "from pytest_forklab.cli import main; exit(main(['plan', '--studies=10', '--pool=1']))"
    plan = project.pytester.run(sys.executable, "-c", command)
    assert plan.ret == 0
    plan.stdout.fnmatch_lines(["*test_the_skill_raises_the_share_met*", "*planted*", "*indifferent*"])
    # Claude Code's own 6,000 tokens are priced with each of the 4 or more calls, and a batch does not halve them.
    listed, batched = re.findall(r"USD ([\d.]+) at list price(?:, USD ([\d.]+))?", plan.stdout.str())[-1]
    assert float(batched or listed) == float(listed) >= 0.05


def test_unusable_cases_are_named_and_left_out_in_the_file(project, capsys):
    cases = [
        {"id": 1, "prompt": "Report.", "expected_output": "A report."},
        {"id": 'two"\n', "prompt": "Report.", "files": ["gone\nimport this.csv"], "expected_output": "A report."},
        {"id": 3, "prompt": "Report.", "scorers": ["mine"]},
    ]
    files = {"SKILL.md": SKILL_MD, "scripts/sum.py": "", "evals/evals.json": json.dumps(cases)}
    write(project.path / "my skills" / "søren's", files)
    assert main(["init", "--skill", "my skills/søren's"]) == 0
    said = capsys.readouterr().out
    for note in ('Case two" is left out: its file gone', "Case 3 is left out: it has no expectations", 'add "Bash"'):
        assert note in said
    assert project.pytester.runpytest("test_report_writing.py", "-m", "fake").ret == 0
    assert facts(project.path / "records", "report-writing", "fake")["outcomes"] == {"ok": 48}

    write(project.path / "my skills" / "søren's", {"evals/evals.json": json.dumps(cases[1:])})
    assert main(["init", "--skill", "my skills/søren's"]) == 2
    assert "No case of report-writing can be tested" in capsys.readouterr().err


@pytest.mark.parametrize("needs_command", [False, True])
def test_a_skill_that_a_command_opens_does_not_count_as_chosen(project, skill_folder, capsys, needs_command):
    cases = [
        {"id": 1, "prompt": "/report-writing on sales", "expectations": ["LEADS"]},
        {"id": 2, "prompt": "Report on hiring.", "expectations": ["LEADS"]},
        {"id": 3, "prompt": "A song.", "should_trigger": False, "expectations": ["RHYMES"]},
    ]
    head = f"report: any kind.\ndisable-model-invocation: {json.dumps(needs_command)}"
    write(skill_folder, {"evals/evals.json": json.dumps(cases), "SKILL.md": SKILL_MD.replace("report.", head)})
    assert main(["init", "--skill", "."]) == 0
    said = capsys.readouterr().out
    assert "Case 3 should not trigger the skill" in said
    assert ("each case opens it with /report-writing" in said) == needs_command
    result = project.pytester.runpytest("-m", "fake")
    assert result.ret == 0
    if needs_command:
        result.stdout.no_re_match_line(".*(gets_opened|triggers)")
    else:
        result.stdout.fnmatch_lines(["*Skill opened in * of 12)*"])
    study = Study(skill_folder / "evals/records/report-writing/fake")
    assert {(run.cell["skill"], run.calls[0].request.prompt) for run in study.runs} == {
        ("with", "/report-writing on sales"),
        ("with", "/report-writing " * needs_command + "Report on hiring."),
        ("without", "on sales"),
        ("without", "Report on hiring."),
    }
    on_sales = [run for run in study.runs if run.cell["case"] == "1"]
    assert all(("follows the skill" in run.measures["reply"]) == (run.cell["skill"] == "with") for run in on_sales)


def test_our_own_skills_have_evals_with_no_case_left_out(project, capsys):
    for skill in (ROOT / "skills").iterdir():
        assert main(["init", "--skill", str(skill)]) == 0
    assert "left out" not in capsys.readouterr().out
    assert 'TOOLS = ["Agent"]' in (project.path / "test_test_class.py").read_text()
    assert project.run("--collect-only").ret == 0


def test_the_docs_example_and_a_live_run_without_the_extra(project, api):
    write(project.path, {"report-writing/SKILL.md": SKILL_MD})
    assert project.write(blocks(PAGE)[0]).run().ret == 0
    project.live().stdout.fnmatch_lines(["*pip install 'pytest-forklab[[]claude-code[]]'*"])
    assert api.attempts == 0


@pytest.mark.parametrize("count", [3, 300])
def test_an_edit_to_any_input_file_changes_the_step_and_many_files_keep_it_small(count):
    task = Task("Go.", {}, {}, (), "claude-sonnet-5-5", None, 100, 1)
    files = {f"{number}.csv": "a" for number in range(count)}
    assert task.arguments(files) != task.arguments(files | {"2.csv": "b"})
    assert len(json.dumps(task.arguments(files))) < 300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("' '", "A prompt is text that is not empty"),
        ("'Hi', tools=['bash']", "names of Claude Code's tools"),
        ("'Hi', tools=[print]", "names of Claude Code's tools"),
        ("'Hi', model='openai:gpt-5'", "needs one of Anthropic's models"),
        ("'Hi', skills=['a', 'b']", "Two skills are named report-writing"),
        ("'Hi', plugins='nowhere'", "There is no plugin at"),
        ("'Hi', max_turns=0", "max_turns must be"),
    ],
)
def test_bad_arguments(project, arguments, message):
    write(project.path, {"a/SKILL.md": SKILL_MD, "b/SKILL.md": SKILL_MD})
    project.write(f"""
        from pytest_forklab import Design, Experiment
        one = Experiment("one", Design(arm=["a"]))

        @one.trial
        def test_it(claude_code):
            claude_code({arguments})
    """)
    assert project.run().ret == 1
    assert message in project.cases()["test_it[a-0]"][1]
