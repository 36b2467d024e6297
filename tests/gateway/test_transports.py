"""Plain HTTP against the makers' SDKs, and the SDK for other credentials."""

import asyncio
import gc
import json
import socket
import ssl
import subprocess
import sys
import time
from contextlib import suppress

import anthropic
import openai
import pytest
import trustme
from yarl import URL

from pytest_forklab.gateway import Refusal, connection, http_transport, sender

from ..docs_examples import ROOT
from .conftest import KEY
from .support import MODEL, REQUESTS, Buying, message, serving


def through_the_sdk(provider, **more):
    client = (anthropic.Anthropic if provider == "anthropic" else openai.OpenAI)(max_retries=0)
    if provider == "anthropic":
        resource = client.beta.messages if "betas" in more else client.messages
    else:
        resource = client.responses if provider == "openai" else client.chat.completions
    with client, suppress(anthropic.APIError, openai.APIError):
        resource.create(**REQUESTS[provider], **more)


def essence(request):
    """A request without what only names the client."""
    own = ("x-stainless", "user-agent", "accept-encoding", "connection")
    headers = {name: value for name, value in request["headers"].items() if not name.startswith(own)}
    return request | {"headers": headers, "body": json.loads(request["body"])}


@pytest.mark.parametrize("provider", REQUESTS)
@pytest.mark.parametrize("case", ["plain", "stream", "variables", "password"])
def test_the_request_equals_the_sdks(server, monkeypatch, provider, case):
    server.answer = lambda handler: handler.send(400, {})
    ours, theirs = {}, {}
    if case == "stream":
        usage = {"stream_options": {"include_usage": True}} if provider == "openai-chat" else {}
        ours, theirs = {"stream": True}, {"stream": True, **usage}
    if case == "variables":
        monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a: b\nAnthropic-Version: 2023-06-01\nnonsense")
        monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
        monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-token")
        ours = theirs = {"betas": ["one", "two"]} if provider == "anthropic" else {}
    if case == "password":
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, server.url.replace("//", "//me:p%40ss@") + "/below/")
    Buying().once(provider, **ours)
    through_the_sdk(provider, **theirs)
    sent, expected = map(essence, server.requests)
    assert sent == expected


@pytest.mark.parametrize(
    ("variable", "no_proxy", "proxied"),
    [
        ("HTTP_PROXY", "", True),
        ("all_proxy", "example.com", True),
        ("HTTPS_PROXY", "", False),
        ("http_proxy", "example.com, 127.0.0.1", False),
        ("HTTP_PROXY", "127.0.0.0/8", False),
        ("HTTP_PROXY", "127.0.0.1:1", True),
        ("HTTP_PROXY", "*", False),
    ],
)
def test_proxies_are_used_as_by_the_sdk(server, monkeypatch, variable, no_proxy, proxied):
    with serving() as proxy:
        monkeypatch.setenv(variable, proxy.url.replace("http://", "me:proxy-pass-1@"))
        monkeypatch.setenv("NO_PROXY", no_proxy)
        Buying().once()
        through_the_sdk("anthropic")
    sent, expected = map(essence, proxy.requests if proxied else server.requests)
    assert sent == expected


@pytest.mark.parametrize(
    ("entry", "exempt"),
    [
        ("example.com", "ab"),
        (".example.com", "b"),
        ("*.example.com", "b"),
        ("ample.com", ""),
        ("https://example.com", "a"),
    ],
)
def test_which_names_no_proxy_covers(monkeypatch, entry, exempt):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", entry)
    hosts = {"a": "example.com", "b": "api.example.com"}
    direct = [name for name, host in hosts.items() if not http_transport._proxy_for(URL(f"https://{host}"))]
    assert "".join(direct) == exempt


@pytest.fixture(params=["http", "sdk"])
def buying(request):
    """Makes a gateway that sends plain HTTP, or one that sends through the SDK."""
    return lambda: Buying(client=anthropic.AsyncAnthropic() if request.param == "sdk" else None)


@pytest.mark.parametrize("trusted", [True, False])
def test_certificates_come_from_the_environment(keys, monkeypatch, tmp_path, buying, trusted):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with serving(tls) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        tried = buying()
        tried.once()
    assert len(server.requests) == trusted
    assert tried.gateway.failed_attempts == ({} if trusted else {"certificate": 1})
    assert "lost replies" not in tried.said()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxys_407_stops_at_once_and_holds_no_money(server, monkeypatch, buying, scheme):
    server.answer = lambda handler: handler.send(407, f"bad: {handler.headers['proxy-authorization']} proxy-pass")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{scheme}://127.0.0.1:9")
    monkeypatch.setenv("ALL_PROXY", server.url.replace("//", "//me:proxy-pass@"))
    tried = buying()
    tried.once()
    assert "The proxy did not accept" in tried.halted
    assert len(server.requests) == 1
    assert not any(text in tried.said() + str(tried.journal) for text in ("lost", "proxy-pass", "bWU6cHJveHktcGFzcw"))


@pytest.mark.parametrize("url", ["127.0.0.1:9", "ftp://127.0.0.1:9", "http://me:hush@127.0.0.1:port", "http://[::1"])
def test_a_malformed_address_is_named(keys, monkeypatch, url):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    tried = Buying()
    assert str(tried.once()).startswith("The base URL of anthropic is malformed")
    assert (tried.journal, "hush" in tried.said()) == ([], False)


def test_credentials_that_a_server_echoes_are_in_no_line_or_message(server, monkeypatch, buying):
    def echo(handler):
        said = f"{KEY} url-pass {dict(handler.headers)}"
        first = len(server.requests) == 1
        handler.send(200, message(echo=KEY)) if first else handler.send(401, {"error": {"message": said}})

    async def twice():
        await tried.call()
        return await tried.call()

    server.answer = echo
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway-Token: Bearer gateway-token-1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.replace("//", "//me:url-pass@"))
    tried = buying()
    refusal = tried.finish(twice())
    everything = f"{refusal} {tried.said()} {tried.journal}"
    assert [line["kind"] for line in tried.journal] == ["call", "error"]
    assert not any(secret in everything for secret in (KEY, "gateway-token-1", "url-pass", "bWU6dXJsLXBhc3M"))
    assert tried.gateway.secrets >= {KEY, "gateway-token-1"}


def test_a_trickling_reply_has_a_deadline(server, monkeypatch, buying, short_pauses):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n")
        for _ in range(500):
            handler.wfile.write(b" ")
            time.sleep(0.01)

    server.answer = trickle
    monkeypatch.setattr(connection, "BASE_SECONDS", 0.1)
    tried = buying()
    assert "after 3 attempts. timeout" in str(tried.once(max_tokens=1))
    assert "held for lost replies" in tried.said()


def test_a_reply_is_kept_if_the_connection_breaks_after_it(server):
    def unfinished(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 9999\r\n\r\n" + json.dumps(message()).encode())
        time.sleep(0.05)
        handler.close_connection = True

    server.answer = unfinished
    assert Buying().once()["reply"] == message()
    assert len(server.requests) == 1


def test_size_limits(server, monkeypatch, buying):
    monkeypatch.setattr(sender, "MAX_REQUEST_BYTES", 2_000_000)
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 1_000_000)
    server.answer = lambda handler: handler.send(200, message(padding="x" * 3_000_000))
    assert str(buying().once(system="x" * 3_000_000)) == "The request is 3 MB, and the limit is 2 MB."
    assert "the reply is larger than 1 MB" in str(buying().once())
    assert len(server.requests) == 1


def test_connections_are_kept_alive(server, monkeypatch):
    options, make = [], http_transport._socket

    def noting(address):
        made = make(address)
        options.append(made.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return made

    monkeypatch.setattr(http_transport, "_socket", noting)
    tried = Buying()
    assert tried.finish(tried.run(0, 3)) == 3
    assert list(map(bool, options)) == [True]


def test_a_plain_key_imports_no_sdk(api):
    script = """if True:
        import sys
        from tests.gateway.support import Buying, REQUESTS
        assert all(Buying().once(provider)["cost_usd"] for provider in REQUESTS)
        assert not {"anthropic", "openai"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_federation_outlasts_an_outage_and_a_revoked_token(api, monkeypatch, short_pauses):
    async def study():
        await tried.call()
        tokens.update(api.federation.access_tokens)
        api.federation.access_tokens.clear()
        return await tried.call(stream=True)

    api.federate(monkeypatch)
    api.federation.outages, tokens, frozen = 2, set(), gc.get_freeze_count()
    tried = Buying()
    assert tried.finish(study())["reply"]["stop_reason"] == "end_turn"
    assert tried.gateway.failed_attempts == {"token_exchange": 2}
    assert tried.gateway.secrets > tokens | api.federation.access_tokens
    assert set(api.federation.audiences) == {"https://api.anthropic.com"}
    assert (gc.get_freeze_count() <= frozen, gc.isenabled()) == (True, True)


@pytest.mark.parametrize("client", [anthropic.Anthropic, anthropic.AsyncAnthropic])
def test_a_stream_that_breaks_in_the_sdk_is_retried_and_may_be_billed(api, client, short_pauses):
    api.fault = lambda n, body: ["stream_error", None][n]
    tried = Buying(client=client())
    assert tried.once(stream=True)["cost_usd"] == pytest.approx(api.bill_usd)
    assert tried.gateway.failed_attempts == {"overloaded_error": 1}
    assert "held for lost replies" in tried.said()


def test_the_environment_is_that_of_the_start(api, monkeypatch):
    api.federate(monkeypatch)
    tried = Buying()
    monkeypatch.setenv("ANTHROPIC_API_KEY", "set-by-a-trial")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    assert tried.once()["endpoint"] == api.url


@pytest.mark.parametrize("cloud", ["AnthropicBedrock", "AsyncAnthropicVertex"])
def test_a_cloud_client_has_its_own_address_and_prices_and_no_batches(server, cloud):
    bedrock = "Bedrock" in cloud
    options = (
        {"api_key": KEY, "aws_region": "us-east-1"}
        if bedrock
        else {"access_token": KEY, "region": "global", "project_id": "p"}
    )
    model = f"us.anthropic.{MODEL}" if bedrock else MODEL
    tried = Buying(client=getattr(anthropic, cloud)(base_url=f"{server.url}/cloud", **options))
    tried.gateway.prepare(tried.providers["anthropic"], model, batch=True)
    assert tried.told == [f"{server.url}/cloud has no batches here: its calls go one by one, with no discount."]
    line = tried.once(model=model)
    assert (line["endpoint"], line["cost_usd"]) == (f"{server.url}/cloud", pytest.approx(132e-6 if bedrock else 120e-6))
    assert server.requests[0]["path"].endswith(f"/{model}/invoke" if bedrock else f"/{model}:rawPredict")


def test_only_free_requests_are_forwarded(api, buying):
    tried, count = buying(), {"model": MODEL, "messages": REQUESTS["anthropic"]["messages"]}
    asked = [
        ("anthropic", "POST", "/v1/messages/count_tokens?beta=true", count),
        ("anthropic", "GET", "/v1/models?limit=5", None),
        ("openai", "GET", "/models", None),
        ("openai", "POST", "/responses/input_tokens", {"model": "gpt-5", "input": "Hi."}),
        ("anthropic", "POST", "/v1/messages/count_tokens", {}),
        ("anthropic", "POST", "/v1/messages", REQUESTS["anthropic"]),
        ("anthropic", "GET", "/v1/models/../messages/batches", None),
        ("openai", "DELETE", "/models/gpt-5", None),
    ]

    async def forward_all():
        return await asyncio.gather(*(tried.gateway.forward(tried.providers[name], *rest) for name, *rest in asked))

    answers = tried.finish(forward_all())
    assert [status for status, _ in answers] == [200] * 4 + [400] + [404] * 3
    assert answers[0][1]["input_tokens"] > 0
    assert all("cannot record or cap" in str(body) for _, body in answers[5:])
    assert (api.attempts, tried.journal) == (0, [])


@pytest.mark.parametrize("provider", REQUESTS)
@pytest.mark.parametrize("fault", ["bad_key", "no_credit", "spend_limit", "tier_cap", "unknown_model"])
def test_what_waiting_cannot_mend_stops_everything_and_gives_the_request_id(api, provider, fault):
    api.fault = lambda n, body: fault
    tried = Buying()
    refusal = tried.once(provider)
    assert (type(refusal), refusal.cause, str(refusal), api.attempts) == (Refusal, "api", tried.halted, 1)
    assert tried.journal[0]["request_id"] in str(refusal)


@pytest.mark.parametrize("provider", REQUESTS)
@pytest.mark.parametrize("stream", [False, True])
def test_every_passing_fault_is_retried(api, provider, stream, short_pauses):
    faults = ["rate_limit", "server_error", "drop", "stream_error", "stream_cut", "junk", "junk", None]
    api.fault = lambda n, body: faults[n]
    tried = Buying()
    line = tried.once(provider, stream=stream)
    assert line["cost_usd"] == pytest.approx(api.bill_usd)
    assert len(tried.journal.of("error")) == len(faults) - 1
