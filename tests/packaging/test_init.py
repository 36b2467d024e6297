import json
import runpy
import shlex
import sysconfig
from pathlib import Path

import pytest

from pytest_forklab.cli import main
from pytest_forklab.cli.init import SKILL_OF

from ..docs_examples import ROOT

pytestmark = pytest.mark.usefixtures("few_lanes")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def verdicts(pytester, experiment):
    facts = json.loads((pytester.path / "records" / experiment / "fake" / "facts.json").read_text())
    return [hypothesis["verdict"] for hypothesis in facts["hypotheses"].values()]


def test_the_first_experiment_passes_and_its_indifferent_fake_finds_nothing(pytester):
    assert main(["init"]) == 0
    pytester.runpytest("-m", "fake").assert_outcomes(passed=49)
    assert verdicts(pytester, "refunds") == ["supported"]
    assert (pytester.path / "junit.xml").exists()
    pytester.runpytest("-m", "fake", "--forklab-fake=indifferent").assert_outcomes(passed=49)
    assert verdicts(pytester, "refunds") != ["supported"]


def test_the_commands_that_it_suggests_work(pytester, api, capsys):
    main(["init"])
    fake, plan, live = (shlex.split(line, comments=True) for line in capsys.readouterr().out.splitlines()[-3:])
    api.speak(runpy.run_path("test_refunds.py")["planted"])
    assert pytester.runpytest(*fake[1:]).ret == 0
    assert pytester.run(Path(sysconfig.get_path("scripts"), plan[0]), *plan[1:]).ret == 0
    pytester.runpytest(*live[1:])
    assert len(api.requests) == 96


@pytest.mark.parametrize("arguments", [[], ["--example", "coin-flip"]])
def test_nothing_is_overwritten(pytester, capsys, arguments):
    main(["init", *arguments])
    for path in contents(pytester.path):
        path.write_bytes(path.read_bytes() + b"\n# Mine.\n")
    before = contents(pytester.path)
    capsys.readouterr()
    assert main(["init", *arguments]) == 0
    assert contents(pytester.path) == before
    assert "wrote" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text"),
    [("pyproject.toml", "[tool.pytest.ini_options]\n"), ("setup.cfg", "[tool:pytest]\n"), ("pytest.toml", "")],
)
@pytest.mark.parametrize("folder", [".", "below"])
def test_a_projects_own_settings_are_not_shadowed(pytester, capsys, name, text, folder):
    (pytester.path / name).write_text(text)
    main(["init", folder])
    assert {path.name for path in contents(pytester.path)} == {name, "test_refunds.py"}
    assert "add --junitxml=junit.xml" in capsys.readouterr().out


def test_a_pyproject_without_pytest_settings_gets_them_beside_it(pytester):
    pytester.makepyprojecttoml("[project]\nname = 'mine'")
    main(["init"])
    assert (pytester.path / "pytest.ini").exists()


@pytest.mark.parametrize("name", SKILL_OF)
def test_each_example_passes_alone(pytester, name):
    assert main(["init", "--example", name]) == 0
    outcomes = pytester.runpytest_subprocess("-m", "fake").parseoutcomes()
    assert outcomes["passed"]
    assert outcomes.keys() <= {"passed", "deselected"}, "a skipped test means that its snapshot was not copied"
    assert [path.name for path in (pytester.path / "skills").iterdir()] == [SKILL_OF[name]]
    assert len(list((pytester.path / "snapshots").iterdir())) == 1


@pytest.mark.parametrize("own", ["conftest.py", "pytest.ini"])
def test_examples_join_a_project_and_leave_its_snapshots_alone(pytester, own):
    (pytester.path / own).touch()
    pytester.makepyfile(test_mine="def test_mine(snapshot): assert 1 == snapshot")
    pytester.runpytest("--snapshot-update")
    main(["init", "--example", "forecast_drift"])
    main(["init", "--example", "coin_flip"])
    result = pytester.runpytest_subprocess()
    assert result.parseoutcomes().keys() - {"deselected"} == {"passed"}
    result.stdout.fnmatch_lines(["test_mine.py .*"])
    assert verdicts(pytester, "coin_flip")
    assert verdicts(pytester, "forecast_drift")


def test_an_example_joins_the_first_experiment(pytester):
    main(["init"])
    main(["init", "--example", "forecast_drift"])
    result = pytester.runpytest_subprocess("test_refunds.py", "experiments", "-m", "fake", "--language=en")
    assert result.parseoutcomes().keys() - {"deselected"} == {"passed"}
    assert (pytester.path / "snapshots/test_forecast_drift.ambr").exists()


def test_with_no_place_for_a_conftest_nothing_is_written(pytester, capsys):
    pytester.makepyfile(**{"conftest": "", "experiments/conftest": ""})
    before = contents(pytester.path)
    assert main(["init", "--example", "coin_flip"]) == 2
    assert "Name an empty folder" in capsys.readouterr().err
    assert contents(pytester.path) == before


def test_a_misspelt_example(pytester, capsys):
    assert main(["init", "--example", "coinflip"]) == 2
    assert "Did you mean 'coin_flip'?" in capsys.readouterr().err
    assert not contents(pytester.path)


def test_every_study_and_skill_is_an_example():
    assert {path.parent.name for path in ROOT.glob("experiments/*/test_*.py")} == set(SKILL_OF)
    assert {path.parent.name for path in ROOT.glob("skills/*/SKILL.md")} == set(SKILL_OF.values())
