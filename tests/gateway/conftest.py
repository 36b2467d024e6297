import os

import pytest

from pytest_forklab.gateway.faults import Fault
from pytest_forklab.gateway.http_transport import HttpTransport

from .support import serving

KEY = "sk-dummy-0123456789-0123456789"


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def keys(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)


@pytest.fixture
def server(monkeypatch, keys):
    with serving() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        yield server


@pytest.fixture
def answer_with(monkeypatch, keys):
    """Puts an async function of the request's body in place of the network."""
    return lambda answer: monkeypatch.setattr(
        HttpTransport, "request", lambda self, _, path, body, **more: answer(body)
    )


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(Fault, "pause", lambda fault, attempt: 0.001)
