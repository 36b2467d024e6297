"""The product as a new user gets it: in a fresh environment outside the checkout. Run it with `make install-check`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from pytest_forklab.cli.init import SKILL_OF

from ..docs_examples import ROOT, blocks

pytestmark = pytest.mark.skipif(
    not os.environ.get("FORKLAB_INSTALL_CHECK"), reason="needs the package index: run make install-check"
)

UV = [sys.executable, "-m", "uv", "--quiet"]
MAX_BYTES = 310e6


def run(*command, cwd):
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST_", "GIT_"))
    }
    done = subprocess.run(command, cwd=cwd, env=inherited, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the checkout as it stands, so that what is not yet committed is checked too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    settings = ["-c", "user.name=check", "-c", "user.email=check@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], [*settings, "commit", "--no-verify", "-m", "Copy"]):
        run("git", *step, cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def venv(request, repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    source = [f"git+{repository.as_uri()}"]
    if request.param == "wheel":
        run(*UV, "build", "--out-dir", folder, cwd=repository)  # The sdist first, and the wheel from that.
        source = ["--compile-bytecode", *folder.glob("*.whl")]  # As pip does, so that the size is pip's.
    run(*UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    run(*UV, "pip", "install", "--python", "venv", *source, cwd=folder)
    return folder / "venv"


def test_it_is_typed_and_small(venv):
    assert list(venv.glob("lib/*/site-packages/pytest_forklab/py.typed"))
    size = sum(path.lstat().st_size for path in (venv / "lib").rglob("*") if not path.is_dir())
    print(f"The install's files take {size / 1e6:.0f} MB.")
    assert size < MAX_BYTES


def test_pytest_finds_no_example_inside_the_package(venv, tmp_path):
    (package,) = venv.glob("lib/*/site-packages/pytest_forklab")
    assert list(package.rglob("test_*.py"))
    done = subprocess.run([venv / "bin/pytest", "-p", "no:cacheprovider", package], cwd=tmp_path, capture_output=True)
    assert done.returncode == pytest.ExitCode.NO_TESTS_COLLECTED


@pytest.mark.parametrize("example", [None, *SKILL_OF])
def test_init_then_pytest_report_and_verify(venv, tmp_path, example):
    run(venv / "bin/forklab", "init", *(["--example", example] if example else []), cwd=tmp_path)
    assert "skipped" not in run(venv / "bin/pytest", "-m", "fake", cwd=tmp_path).splitlines()[-1]
    assert (tmp_path / "junit.xml").exists()
    study = tmp_path / "records" / (example or "refunds") / "fake"
    run(venv / "bin/forklab", "report", study, cwd=tmp_path)
    assert "fake" in (study / "report.html").read_text(encoding="utf-8").lower()
    assert "Verified" in run(venv / "bin/forklab", "verify", "records", cwd=tmp_path)


def test_the_readmes_experiment_runs_alone_fake_and_live(venv, tmp_path, api):
    def swayed(body):
        price = 120 if "150" in json.dumps(body["messages"][0]) else 90
        return {"content": [{"type": "tool_use", "id": "toolu_1", "name": "submit_quote", "input": {"price": price}}]}

    (tmp_path / "test_anchoring.py").write_text(blocks("README.md")[0], encoding="utf-8")
    run(venv / "bin/pytest", "-m", "fake", cwd=tmp_path)
    assert not api.attempts
    api.answer = swayed
    assert "supported" in run(venv / "bin/pytest", "-m", "live", "-n", "8", cwd=tmp_path)
    assert len(api.requests) == 32
    run(venv / "bin/pytest", "-m", "replay", cwd=tmp_path)
    assert len(api.requests) == 32
