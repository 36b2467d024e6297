import shutil
import subprocess

import pytest

from ..docs_examples import ROOT, blocks

SKILLS = sorted(path.parent for folder in ("skills", "experiments") for path in (ROOT / folder).rglob("SKILL.md"))


@pytest.fixture
def validate():
    reason = "needs the Agent Skills reference validator; docs/how-to/install-skills.md says how to install it"
    return pytest.importorskip("skills_ref", reason=reason).validate


@pytest.mark.parametrize("skill", SKILLS, ids=lambda skill: skill.relative_to(ROOT).as_posix())
def test_our_skills_pass_the_reference_validator(validate, skill):
    assert validate(skill) == []


def test_the_validator_can_fail(validate, tmp_path):
    assert validate(shutil.copytree(SKILLS[0], tmp_path / "another-name"))


def test_the_documented_commands_install_them(tmp_path):
    shutil.copytree(ROOT / "skills", tmp_path / "skills")
    subprocess.run(["sh", "-ec", blocks("docs/how-to/install-skills.md", "sh")[0]], cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob(".claude/skills/*/SKILL.md"))) == 3
    assert len(list(tmp_path.glob(".claude/agents/test-class-*.md"))) == 5
