import ast
import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_forklab.cli import main
from pytest_forklab.verify import checks, plants
from pytest_forklab.verify.folder import Folder, digest

from ..docs_examples import ROOT, blocks

SAMPLE = Path(__file__).with_name("sample.py")
FAKE = Path("records/sample/fake")


def write_project(folder):
    shutil.copy(SAMPLE, folder / "test_sample.py")
    (folder / "verifier.py").write_text(blocks("docs/verify.md")[0])
    (folder / "key.txt").write_text("The key.\n")
    (folder / "pytest.ini").write_text("[pytest]\n")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    write_project(folder)
    done = subprocess.run([sys.executable, "-m", "pytest", "-m", "fake"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return folder


@pytest.fixture
def study(recorded, tmp_path, monkeypatch):
    """A fake study of the sample, moved away from where it was recorded."""
    monkeypatch.chdir(shutil.copytree(recorded, tmp_path / "project"))
    return FAKE


@pytest.fixture
def verify(capsys):
    def run(*arguments):
        capsys.readouterr()
        code = main(["verify", *map(str, arguments)])
        return code, "".join(capsys.readouterr())

    return run


def edit_json(path, change):
    value = json.loads(path.read_text())
    change(value)
    path.write_text(json.dumps(value))


def mend_digest(study):
    calls, lines = digest(study / "calls.jsonl")
    edit_json(study / "facts.json", lambda facts: facts["records"].update(calls=calls, lines=lines))


def test_it_shares_no_code_with_what_it_checks():
    for path in (ROOT / "pytest_forklab/verify").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "forklab" not in ast.unparse(node), path
                assert getattr(node, "level", 0) <= 1, path
    code = "import sys, pytest_forklab.cli.verify; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.split(".")[1] for name in loaded if name.startswith("pytest_forklab.")} == {"cli", "errors", "verify"}


def test_a_fake_study_passes_and_says_that_it_is_fake(study, verify):
    code, said = verify(study)
    assert code == 0, said
    assert "FAKE study" in said
    assert "also by verifier.py: 12 of 12 runs, 36 calls" in said
    assert "not checked: test_descriptive is descriptive" in said


def test_a_live_study_passes_and_every_plant_is_caught(pytester, api, verify):
    write_project(pytester.path)
    api.speak(runpy.run_path(str(SAMPLE))["planted"])
    api.fault = lambda n, body: "overloaded" if n == 3 else None
    pytester.runpytest("-m", "live")
    (folder,) = pytester.path.glob("records/sample/*/")
    before = {path: path.read_bytes() for path in pytester.path.rglob("*") if path.is_file()}
    code, said = verify(folder, "--selftest")
    assert code == 0, said
    assert "FAKE" not in said
    assert f"Selftest: {len(plants.PLANTS) + 1} of {len(plants.PLANTS) + 1} planted errors caught." in said
    assert before == {path: path.read_bytes() for path in before}

    dearer = dict.fromkeys(["input", "output", "cache_write", "cache_read"], 50)
    calls, stated = folder / "calls.jsonl", json.dumps({"claude-sonnet-5-5": dearer})
    calls.write_text(calls.read_text().replace('"cost_usd":', f'"prices":{stated},"cost_usd":'))
    code, said = verify(folder)
    assert code == 1
    assert "may have corrected its data" in said


def test_a_study_that_changed_after_its_data_came_in_passes_as_post_hoc(pytester, api, verify):
    write_project(pytester.path)
    api.speak(runpy.run_path(str(SAMPLE))["planted"])
    options = ["-m", "live", "--forklab-price=claude-sonnet-5-5=3,7"]
    pytester.runpytest(*options)
    Path("key.txt").write_text("Another key.\n")
    Path("test_sample.py").write_text(SAMPLE.read_text().replace("repeats=2", "repeats=3").replace("> 0.2", "> 0.1"))
    pytester.runpytest(*options)
    code, said = verify("records")
    assert code == 0, said
    assert "18 of 18 runs" in said

    (facts,) = Path("records").glob("*/*/facts.json")
    facts.write_text(facts.read_text().replace('"post-hoc"', '"pre-registered"'))
    code, said = verify("records")
    assert code == 1
    assert "test_paired is called pre-registered, but its claim or alpha is not the plan's." in said
    assert "test_median is called pre-registered, but the design is not the plan's." in said


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda facts: facts.update(model="another"), "the model or a setting is not the plan's"),
        (lambda facts: facts["design"].update(unit=None), "the design is not the plan's"),
    ],
)
def test_a_pre_registered_verdict_has_the_plans_model_and_unit(study, verify, change, difference):
    for name in ("plan.json", "facts.json"):
        edit_json(study / name, lambda value: value.update(mode="live"))
    assert difference not in verify(study)[1]
    edit_json(study / "facts.json", change)
    assert difference in verify(study)[1]


def test_a_verdict_cannot_shed_what_it_rests_on(study, verify):
    def shed(facts):
        facts["hypotheses"]["test_paired"].update(estimate=None, verdict="supported")
        facts["hypotheses"]["test_movement"]["movement"]["spec"].update(negated=True)
        facts["hypotheses"]["test_median"].update(verdict=None)

    edit_json(study / "facts.json", shed)
    said = verify(study)[1]
    assert "DIFFERS: test_paired claims a comparison" in said
    assert "DIFFERS: The `not` of test_movement" in said
    assert "not checked: test_median has no verdict" in said


@pytest.mark.parametrize(
    ("plant", "difference"),
    [
        ("a reply reworded", "calls.jsonl has changed since"),
        ("a line appended to calls.jsonl", "was killed, let it finish"),
        ("a damaged line in calls.jsonl", "is damaged, and not by a kill"),
        ("a prompt changed", "does not give its id"),
        ("a system prompt changed", "The setup on line 1"),
        ("a call removed", "lacks the call"),
        ("a call recorded twice", "is recorded twice"),
        ("a token count changed", "The count of output tokens"),
        ("a call's cost changed", "The cost of the fake call"),
        ("a run removed", "The count of finished runs is 12, but the records give 11"),
        ("a run recorded twice", "runs.jsonl holds the run"),
        ("a measure behind an estimate changed", "The estimate of test_paired"),
        ("a bar moved", "The comparison of test_paired"),
        ("a verdict changed", "The verdict of test_paired"),
        ("an item added", "The set 'moved' of test_movement"),
        ("a pinned quote reworded", "The quote 'Fine. (planted)' is not in 'note'"),
        ("a saved file edited", "note.md has changed"),
        ("a sealed file edited", "key.txt has changed since the plan"),
    ],
)
def test_each_error_is_named_for_what_it_is(study, verify, plant, difference):
    next(function for name, function in plants.PLANTS.items() if name.startswith(plant))(Folder(study))
    code, said = verify(study)
    assert code == 1
    assert difference in said


def test_the_selftest_fails_when_a_check_goes_blind(study, verify, monkeypatch):
    monkeypatch.setattr(checks, "_quotes", lambda study, findings: None)
    code, said = verify(study, "--selftest")
    assert code == 1
    assert said.count("MISSED") == said.count("MISSED: a pinned quote reworded") == 1


@pytest.mark.parametrize(
    ("source", "expected", "text"),
    [
        ("def verify(study, sealed): return []\nPLANTS = {'x': lambda *_: None}", 1, "MISSED: x. No difference"),
        ("def verify(study, sealed): return []", 1, "must pass an untouched copy and have PLANTS"),
        ("def verify(study, sealed): return ['a\\x1b[2J\\nb']", 1, "DIFFERS: verifier.py: a\\x1b[2J\\nb"),
        ("def verify(study, sealed): pass", 1, "must return a list"),
        ("def verify(study, sealed): 1 / 0", 1, "stopped at ZeroDivisionError"),
        ("raise SystemExit(0)", 1, "does not load"),
        ("def verify(study, sealed): raise NotImplementedError('own data')", 0, "cannot check this study: own data"),
        (
            "def verify(study, sealed): return [sealed['key.txt'].read_text()][1:]\n"
            "PLANTS = {'x': lambda study, sealed: sealed['key.txt'].unlink()}",
            1,
            "MISSED: x. Broken(",
        ),
    ],
)
def test_a_studys_own_verifier(study, verify, monkeypatch, source, expected, text):
    monkeypatch.setattr("pytest_forklab.verify.selftest.PLANTS", {})
    Path("verifier.py").write_text(source)
    code, said = verify(study, "--selftest")
    assert (code, text in said) == (expected, True), said
    assert Path("key.txt").exists()


def test_generic_runs_no_code_of_the_study(study, verify):
    Path("verifier.py").write_text("open('ran', 'w').close()")
    assert verify(study, "--generic")[0] == 0
    assert not Path("ran").exists()


def test_a_study_without_its_project_is_checked_as_far_as_it_can_be(study, verify, tmp_path):
    code, said = verify(shutil.copytree(study, tmp_path / "a/b/c/alone"), "--selftest")
    assert code == 0, said
    assert "The sealed file key.txt is not here." in said
    assert "verifier.py, is not here." in said


def test_torn_lines_and_converted_line_ends_are_no_damage(study, verify):
    calls = study / "calls.jsonl"
    calls.write_bytes(calls.read_bytes() + b'{"kind":"ca\n{"kind":"torn"}\n{"kind":"to')
    mend_digest(study)
    for path in filter(Path.is_file, [Path("key.txt"), *study.rglob("*")]):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    code, said = verify(study)
    assert code == 0, said


def test_an_edit_that_an_invocation_noticed_stays_a_difference(study, verify):
    edit_json(study / "facts.json", lambda facts: facts["records"].update(edited=True))
    assert verify(study)[0] == 1


@pytest.mark.parametrize("name", ["plan.json", "facts.json", "runs.jsonl", "calls.jsonl"])
@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe\x00\n", b"[1]\n", b'{"format": 1}\n', b'{"format": 2}\n'])
def test_a_ruined_file_is_a_difference_and_no_traceback(study, verify, name, content):
    (study / name).unlink()
    if content is not None:
        (study / name).write_bytes(content)
    code, said = verify(study, "--selftest")
    assert code == 1
    assert "DIFFERS" in said


def test_a_folder_of_studies(study, verify):
    edit_json(shutil.copytree(study, study.with_name("edited")) / "facts.json", lambda facts: facts.update(calls=1))
    study.with_name("early").mkdir()
    shutil.copy(study / "plan.json", study.with_name("early"))
    code, said = verify("records")
    assert code == 1
    assert "1 of 2 studies verified." in said
    assert "early: registered, with no runs yet" in said
    assert verify(study.with_name("early"))[0] == verify("nowhere")[0] == verify("key.txt")[0] == 2


def test_an_estimate_over_another_experiment_is_checked_where_its_study_is_there(study, verify):
    def borrow(facts):
        facts["hypotheses"]["test_median"]["estimate"]["spec"]["terms"][0]["experiment"] = "other"

    edit_json(study / "facts.json", borrow)
    assert "not checked: The estimate of test_median needs the study of other" in verify(study)[1]
    other = shutil.copytree(study, "records/other/fake")
    assert verify(study)[0] == 0
    Path(other, "runs.jsonl").write_text("")
    assert "DIFFERS: The estimate of test_median" in verify(study)[1]
