import os
from random import Random
from types import SimpleNamespace

import pytest

from pytest_forklab.calls import capture
from pytest_forklab.calls.fakes import fake_reply
from pytest_forklab.calls.stop import Stop
from pytest_forklab.providers import known_providers


class Log:
    def __init__(self, fake):
        self.providers, self.fake, self.calls, self.stop = known_providers(os.environ), fake, [], None

    def prepare(self, provider, request, *, scorer=None, stream=False):
        def wait():
            if self.stop:
                raise self.stop
            reply = fake_reply(self.fake, provider.wire, request, Random(0))
            self.calls.append(SimpleNamespace(provider=provider.name, raw_request=request, reply=reply))
            return self.calls[-1]

        return wait

    def refuse(self, reason):
        self.stop = Stop(reason)
        raise self.stop


@pytest.fixture
def new_log(api, monkeypatch):
    """Makes call logs whose providers are at the stand-in, which no request may reach."""
    monkeypatch.setenv("OPENAI_BASE_URL", f"{api.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", api.key)
    yield lambda fake=lambda request, rng: f"Heard: {request.prompt}": Log(fake)
    capture.close()
    assert (api.requests, api.rejected) == ([], [])


@pytest.fixture
def log(new_log):
    return new_log()
