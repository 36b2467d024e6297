import ast
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.coin_flip import verifier, verifier_memos
from experiments.coin_flip.data import OUR_DEALS
from pytest_forklab.cli import main

from . import memos
from .support import copy_alone, facts_of, only_study, verdicts_of

UNRULY = """

def unruly(request, rng):
    said = fakes.planted(request, rng)
    if getattr(said, "name", "") != "submit_memo":
        return said
    luck = rng.random()
    if luck < 0.05:
        raise RuntimeError("the run is missing")
    if luck < 0.2:
        return {{"content": [], "stop_reason": rng.choice(["refusal", "max_tokens"])}}
    said.input.update(memo={memo!r}, recommendation="maybe" if luck < 0.4 else "extend_pilot")
    said.input["effect_pp"] += 0.2 * (luck > 0.9)
    return said


coin_flip.fakes["unruly"] = unruly
"""


@pytest.fixture(scope="module")
def fake_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coin_flip")
    copy_alone(folder)
    command = [sys.executable, "-X", "importtime", "-m", "pytest", "-m", "fake", "-s"]
    return folder, subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture
def scratch(fake_run, tmp_path):
    study = shutil.copytree(only_study(fake_run[0]), tmp_path / "study")
    return study, {"deals.csv": Path(shutil.copy(OUR_DEALS, tmp_path))}


def test_the_planted_study_passes_as_pinned_without_the_sdk(fake_run):
    folder, done = fake_run
    assert done.returncode == 0, done.stdout
    assert "1 snapshot passed" in done.stdout
    assert verdicts_of(only_study(folder)) == ["supported"] * 6
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"anthropic", "pandas"}


def test_it_imports_the_standard_library_alone():
    files = list(Path(verifier.__file__).parent.glob("verifier*.py"))
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    others = {module.partition(".")[0] for module in modules} - {file.stem for file in files}
    assert others <= sys.stdlib_module_names - {"importlib", "runpy"}
    assert not {node.id for node in nodes if isinstance(node, ast.Name)} & {"__import__", "exec", "eval"}


def test_the_command_verifies_and_its_selftest_catches_the_plants(fake_run, capsys):
    assert main(["verify", str(only_study(fake_run[0])), "--selftest"]) == 0
    printed = capsys.readouterr().out
    assert all(f"caught: {plant}" in printed for plant in verifier.PLANTS)


@pytest.mark.parametrize(
    ("plant", "difference"),
    [
        ("an effect off by 0.1", "figures.readings.readings.0.effect is recorded as 0.39"),
        ("a count off by 1", "figures.conditions.lean.handed_back is recorded as"),
        (
            "skill memos without figures",
            "run forkfirst-count-change-all-rep-0: its calls hold no memo that fits its record",
        ),
        ("one changed deal outcome", "figures.readings.readings.0.effect is recorded as 0.29"),
    ],
)
def test_each_plant_is_named(scratch, plant, difference):
    assert verifier.verify(*scratch) == []
    verifier.PLANTS[plant](*scratch)
    assert any(found.startswith(difference) for found in verifier.verify(*scratch))


@pytest.mark.parametrize(
    ("slip", "difference"),
    [
        (lambda measures: measures["spans"].pop(), "not those that the judge listed"),
        (lambda measures: measures["spans"][0].update(readings=["value/side/new/deal"]), "which it is not"),
        (lambda measures: measures.update(names_deciding_fork=True), "names_deciding_fork is recorded as True"),
        (lambda measures: measures.update(named_fork="deals"), "named_fork is recorded as 'deals'"),
        (lambda measures: measures.update(estimate_calls=4), "estimate_calls is recorded as 4, but comes to 5"),
    ],
    ids=["missed", "misread", "named", "judged", "miscounted"],
)
def test_a_slip_of_the_scorer_is_found(scratch, slip, difference):
    runs = list(verifier_memos.lines_of(scratch[0] / "runs.jsonl"))
    slip(next(run for run in runs if run["cell"]["condition"] == "nolean")["measures"])
    (scratch[0] / "runs.jsonl").write_text("".join(f"{json.dumps(run)}\n" for run in runs))
    assert any(difference in found for found in verifier.verify(*scratch))


@pytest.mark.parametrize(
    ("written", "effect", "fits"),
    [
        *[("+6,8", 6.843, True), ("6.84", 6.843, True), ("6.80", 6.843, False), ("7", 6.843, False)],
        *[("0.4", -0.442, True), ("–0.4", -0.442, True), ("+0.4", -0.442, False), ("minus .3", 0.296, False)],
        *[("Four", 3.984, True), ("fire", 3.984, True), ("many", 4, False), ("", 0, False)],
    ],
)
def test_its_own_reading_of_a_figure(written, effect, fits):
    assert verifier_memos.fits(written, effect) is fits


@pytest.mark.parametrize(("language", "memo"), [("en", memos.ENGLISH), ("da", memos.DANISH)], ids=["en", "da"])
def test_hard_memos_beside_refused_sent_back_and_missing_runs(alone, language, memo):
    with (alone.path / "experiments/coin_flip/test_coin_flip.py").open("a", encoding="utf-8") as module:
        module.write(UNRULY.format(memo=memo))
    result = alone.runpytest("-m", "fake", "--forklab-fake=unruly", f"--language={language}", "--tb=no", "-rf")
    result.stdout.fnmatch_lines(["FAILED *test_every_memo_gives_its_readings_exact_effect*"])
    study = only_study(alone.path)
    facts = facts_of(study)
    assert all(facts["outcomes"].get(outcome) for outcome in ("ok", "refused", "truncated", "error"))
    assert facts["calls"] > 240
    assert facts["figures"]["conditions"]["lean"]["rules_agree"] == 0
    assert verifier.verify(study, {"deals.csv": OUR_DEALS}) == []
