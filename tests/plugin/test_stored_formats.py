"""A study that an earlier release recorded opens whole. Add a folder for each new format, and never change one."""

import shutil
from pathlib import Path

import pytest

from pytest_forklab.cli import main


@pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("format_*")), ids=lambda path: path.name)
def test_it_replays_verifies_reports_and_needs_no_call(project, api, stored):
    project.module.unlink()
    shutil.copytree(stored, project.path, dirs_exist_ok=True)
    study = project.path / "records" / "stored" / "stand-in"
    shutil.move(project.path / "study", study)
    for mode in ("replay", "live"):
        project.run("-m", mode, "--forklab-moved", "stored_study.py").assert_outcomes(passed=3)
        assert project.properties()["test_most_are_fair.registered"] == "pre-registered"
        assert main(["verify", str(study)]) == main(["report", str(study)]) == 0
    assert api.attempts == 0


def test_a_later_format_is_refused_by_name(project, api):
    project.live("--forklab-budget=0")
    plan = project.folder() / "plan.json"
    plan.write_text(plan.read_text().replace('"format": 2', '"format": 3'))
    project.live().stdout.fnmatch_lines(["*plan.json has format 3, and this release reads up to 2. Upgrade*"])
    assert api.attempts == 0
