"""Opt-in: a real model behind the real SDK. docs/how-to/local-model.md says how to start one."""

import os
from urllib.parse import urlsplit

import pytest

from pytest_forklab.cli import main

SERVER = os.environ.get("FORKLAB_LOCAL_SERVER", "")


@pytest.mark.skipif(not SERVER, reason="needs a local model server, named by FORKLAB_LOCAL_SERVER")
def test_live_and_replayed(project, monkeypatch):
    assert urlsplit(SERVER).hostname in ("127.0.0.1", "localhost", "::1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", SERVER)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    project.edit("repeats=6", "repeats=1").edit("fakes=FAKES", "max_tokens=200")
    project.edit("submit=Quote)", "submit=Quote, max_turns=4)").edit("{anchor}.", "{anchor}. Submit a quote.")
    project.live("--forklab-model=local", "--forklab-price=local=0,0", "--forklab-concurrency=1", "--forklab-no-cache")
    # So small a model talks nonsense, so only the plumbing is checked.
    facts = project.json("facts", "local")
    assert facts["finished"] == 2
    assert facts["tokens"]["output"] > 0
    assert any(
        block["type"] == "tool_use"
        for call in project.lines("calls", "local", "call")
        for block in call["reply"]["content"]
    )
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert project.replay("--forklab-model=local").ret == 0
    assert main(["verify", str(project.folder("local"))]) == 0
