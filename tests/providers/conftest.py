import json
from random import Random
from urllib.request import Request, urlopen

import pytest

from pytest_forklab import Call, Conversation
from pytest_forklab.calls.fakes import fake_reply
from pytest_forklab.calls.recording import Recording
from pytest_forklab.providers import known_providers, resolve

from ..plugin.project import Project

MODEL_IDS = ["claude-sonnet-5-5", "openai:gpt-6.2-sol", "openai-chat:gpt-5-mini", "google:gemini-2.5-flash"]


class Loop:
    """The tool loop alone, in place of a run's log. The stand-in answers, or a fake if one is given."""

    def __init__(self, api, model_id):
        self.api, self.calls, self.fake = api, [], None
        self.recording = Recording()
        self.provider, self.model = resolve(model_id, known_providers({}))

    def conversation(self, *, submit=None, max_tokens=1000, **options):
        effort = self.provider.wire.effort_for(self.model, None)
        return Conversation(
            self, self.provider, self.model, scorer=None, effort=effort, max_tokens=max_tokens, submit=submit, **options
        )

    def run(self, prompt="Go.", **options):
        return self.conversation(**options).say(prompt)

    def says(self, *contents):
        """Have the stand-in give these replies in turn. Each is a list of blocks, or a whole message."""
        replies = iter(contents)
        self.api.answer = lambda body: reply if isinstance(reply := next(replies), dict) else {"content": reply}

    def call(self, provider, request, *, role, scorer):
        wire = provider.wire
        assert wire.fault_in(request) is None
        reply = fake_reply(self.fake, wire, request, Random(len(self.calls))) if self.fake else self._post(request)
        assert wire.is_reply(reply)
        self.calls.append(Call(str(len(self.calls)), role, scorer, request, reply, 0.0, wire.name, provider.name))
        return self.calls[-1]

    def tool(self, call, use, execute):
        return execute()

    def _post(self, request):
        base, key = ("", self.api.key) if self.provider.name == "anthropic" else ("/v1", self.api.openai.key)
        headers = {"authorization": f"Bearer {key}", "anthropic-version": "2026-10-21"}
        with urlopen(
            Request(self.api.url + base + self.provider.wire.path, json.dumps(request).encode(), headers)
        ) as r:
            return json.load(r)


@pytest.fixture(params=MODEL_IDS)
def loop(request, api):
    """For each provider in turn."""
    yield Loop(api, request.param)
    assert api.rejected == []


@pytest.fixture
def project(pytester):
    return Project(pytester)


@pytest.fixture
def claude(api):
    return Loop(api, MODEL_IDS[0])
