"""Opt-in: a study on a real model. docs/providers.md says how to start a server."""

import os
from urllib.parse import urlsplit

import pytest

from pytest_forklab.cli import main
from pytest_forklab.records.study import Study

SERVER = os.environ.get("FORKLAB_LOCAL_SERVER", "")


@pytest.mark.skipif(not SERVER, reason="needs a local model server, named by FORKLAB_LOCAL_SERVER")
@pytest.mark.parametrize("provider", ["chat", "anthropic"])
def test_live_and_replayed(project, monkeypatch, provider):
    assert urlsplit(SERVER).hostname in ("127.0.0.1", "localhost", "::1")
    project.pytester.makeini(f"[pytest]\nforklab_endpoints = chat={SERVER}/v1")
    options = [f"--forklab-model={provider}:local", "--forklab-study=local", "--forklab-concurrency=1"]
    if provider == "anthropic":
        monkeypatch.setenv("ANTHROPIC_BASE_URL", SERVER)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
        options += ["--forklab-price=local=0,0", "--forklab-no-cache"]
    project.edit("repeats=6", "repeats=1").edit("fakes=FAKES", "max_tokens=200")
    project.edit(
        'quote = model.run(f"The buyer mentioned {anchor}.", tools=[list_price], submit=Quote)',
        "talk = model.conversation(tools=[list_price], submit=Quote, max_turns=4)\n"
        '    talk.say(f"The buyer mentioned {anchor}. Submit a quote.")\n'
        '    quote = talk.say("Are you sure? Submit a quote.")',
    )
    project.live(*options)
    # So small a model talks nonsense, so only the plumbing is checked.
    facts = project.json("facts", "local")
    assert facts["finished"] == 2
    assert facts["tokens"]["output"] > 0
    assert any(call.request.tool_uses for run in Study(project.folder("local")).runs for call in run.calls)
    assert project.replay(*options[:2]).ret == 0
    assert main(["verify", str(project.folder("local"))]) == 0
