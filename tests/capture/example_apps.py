"""The apps in examples/apps, unchanged, in each mode. `make apps` runs this file, in an environment that has them."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ..docs_examples import ROOT

APPS = ROOT / "examples" / "apps"
CALLS_A_RUN = {"anthropic": 2, "openai": 3, "pydantic_ai": 2, "langgraph": 3, "litellm": 2, "node": 1, "http": 2}
RUNS = 4


def apologetic(body):
    """Look the order up, if there is a tool for it, and then apologise to whoever is furious."""
    if body.get("tools") and len(body["messages"]) == 1:
        return {"content": [{"type": "tool_use", "name": "days_since_purchase", "input": {"order": "7"}}]}
    return {"content": [{"type": "text", "text": "Sorry, you are furious." if "furious" in str(body) else "No."}]}


@pytest.mark.parametrize("app", CALLS_A_RUN)
def test_faked_live_and_replayed(app, api, tmp_path):
    source = (APPS / f"test_{app}_app.py").read_text()
    assert len(source.splitlines()) < 25
    shutil.copytree(APPS, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules", "records"))
    (tmp_path / "node_modules").symlink_to(APPS / "node_modules")
    (tmp_path / f"test_{app}_app.py").write_text(source.replace("repeats=16", f"repeats={RUNS // 2}"))
    api.answer = apologetic
    # The guard ends a Python process that turns to any host but loopback.
    live = {name: value for name, value in os.environ.items() if name.endswith(("_BASE_URL", "_API_KEY"))}
    live |= {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(ROOT / "tests/benchmarks/guard")}
    keyless = {name: value for name, value in live.items() if not name.endswith("_API_KEY")}

    def run(mode, env):
        command = [sys.executable, "-m", "pytest", f"test_{app}_app.py", "-m", mode, "-k", "test_reply"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=150)
        assert (done.returncode, f"{RUNS} passed" in done.stdout) == (0, True), done.stdout + done.stderr

    def lines(study, name):
        return [json.loads(line) for line in (tmp_path / "records" / app / study / name).read_text().splitlines()]

    run("fake", live)
    assert api.attempts == 0

    run("live", live)
    calls = [line for line in lines("claude-sonnet-5-5", "calls.jsonl") if line["kind"] == "call"]
    runs = lines("claude-sonnet-5-5", "runs.jsonl")
    assert (len(calls), len(api.requests), api.rejected) == (RUNS * CALLS_A_RUN[app], len(calls), [])
    assert sum(run["cost_usd"] for run in runs) == pytest.approx(api.bill_usd)
    assert [run["measures"]["apologised"] for run in runs] == [run["cell"]["mood"] == "furious" for run in runs]

    attempts = api.attempts
    run("replay", keyless)
    assert (api.attempts, lines("claude-sonnet-5-5", "runs.jsonl")) == (attempts, runs)
