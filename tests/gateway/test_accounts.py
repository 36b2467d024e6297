"""Whose key and headers a call is sent with."""

import asyncio

import anthropic
import pytest

from pytest_forklab.gateway.http_transport import HttpTransport

from .conftest import KEY
from .support import Buying, SkippingLoop, message, respond

OWN = "sk-proj-7fQ2mL9xR4vB8nC1kD5hJ3wZ6yT0"
USUAL = {"authorization": f"Bearer {KEY}"}


def sent_headers(server):
    names = ("authorization", "x-api-key", "openai-project", "x-team")
    return [{name: each["headers"][name] for name in names if name in each["headers"]} for each in server.requests]


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ({"authorization": f"Bearer {OWN}"}, {"authorization": f"Bearer {OWN}"}),
        ({"authorization": "Bearer sk-1234"}, {"authorization": "Bearer sk-1234"}),
        ({"x-api-key": OWN}, {"x-api-key": OWN}),
        ({"x-api-key": "", "authorization": f"Bearer {OWN}"}, {"x-api-key": KEY, "authorization": f"Bearer {OWN}"}),
        ({"authorization": "", "openai-project": "mine"}, USUAL | {"openai-project": "mine"}),
        ({"x-api-key": KEY}, USUAL),
        *(({"x-api-key": dummy}, USUAL) for dummy in ("x", "sk-test", "YOUR_API_KEY", "sk-xxxxxxxx", "not-needed")),
    ],
)
def test_a_clients_own_key_and_headers_are_sent_but_no_dummy(server, given, sent):
    Buying().once(headers=given)
    assert sent_headers(server) == [sent]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_key_that_only_the_client_has_is_used_whatever_it_looks_like(server, monkeypatch, provider):
    monkeypatch.delenv(f"{provider.upper()}_API_KEY")
    server.answer = lambda handler: handler.send(401, {"error": {"message": handler.headers["authorization"]}})
    tried = Buying()
    tried.gateway.prepare(tried.providers[provider], "gpt-5", batch=True)
    tried.once(provider, headers={"authorization": "Bearer test-key"})
    assert sent_headers(server) == [{"authorization": "Bearer test-key"}]
    assert ("the app's own client" in tried.halted, "test-key" in tried.said() + str(tried.journal)) == (True, False)


def test_each_account_warms_its_own_cache(keys, monkeypatch):
    async def request(self, method, path, body, *, headers, **more):
        warmed.extend([headers["x-api-key"]] * (body["max_tokens"] == 0))
        return respond(message())

    async def two_runs_each():
        calls = (
            study.call(run=run, system="Long. " * 900, headers={"x-api-key": key}) for run, key in enumerate(own * 2)
        )
        await asyncio.gather(*calls)

    monkeypatch.setattr(HttpTransport, "request", request)
    own, warmed, study = [f"{OWN}a", f"{OWN}b"], [], Buying(cache=True)
    study.finish(two_runs_each(), SkippingLoop)
    assert sorted(warmed) == own


@pytest.mark.parametrize(("path", "more"), [("", {"x-team": "a"}), ("/another", {})])
def test_the_hooks_client_keeps_its_key_and_another_server_gets_no_headers(server, path, more):
    client = anthropic.AsyncAnthropic(base_url=server.url + path)
    Buying(client=client).once(headers={"authorization": f"Bearer {OWN}", "x-team": "a"})
    assert sent_headers(server) == [USUAL | more]
