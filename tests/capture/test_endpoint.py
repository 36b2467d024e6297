"""The loopback endpoint, as another process sees it. http.client is not diverted."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_forklab.calls.capture import capturing, exchange, handler

from ..standin.server import StandIn

ASK = {"model": "claude-sonnet-5-5", "max_tokens": 50, "messages": [{"role": "user", "content": "Hi"}]}
BODY = json.dumps(ASK).encode()

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


def send(env, path="/v1/messages", body=BODY, *, method="POST", base="ANTHROPIC_BASE_URL", headers=None, timeout=20):
    url = urlsplit(env[base])
    with closing(HTTPConnection(url.netloc, timeout=timeout)) as connection:
        connection.request(method, url.path + path, body, headers or {"x-api-key": env["ANTHROPIC_API_KEY"]})
        response = connection.getresponse()
        assert response.headers["x-should-retry"] == "false"
        return response.status, response.read().decode()


def test_only_the_token_of_the_open_run_is_served(api, new_log):
    with capturing(new_log()) as earlier:
        assert urlsplit(earlier["ANTHROPIC_BASE_URL"]).hostname == "127.0.0.1"
    assert send(earlier)[0] == 401
    with capturing(log := new_log()) as env:
        for token in ("", api.key, earlier["ANTHROPIC_API_KEY"]):
            url = env["ANTHROPIC_BASE_URL"].replace(env["ANTHROPIC_API_KEY"], token)
            assert send(env | {"ANTHROPIC_BASE_URL": url}, body=BODY * 50_000)[0] == 401
        assert send(env, headers={"authorization": f"Bearer {env['ANTHROPIC_API_KEY']}"})[0] == 200
    assert (len(log.calls), log.stop) == (1, None)


def test_a_history_that_is_sent_again_is_held_once(log):
    said = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 3, "abcdef", strict=True)]
    asked = [ASK | {"messages": history} for history in (said[:3], said[:5], [*said[:2], said[4]])]
    with capturing(log) as env:
        assert [send(env, body=json.dumps(request).encode())[0] for request in asked] == [200] * 3
    assert [call.raw_request for call in log.calls] == asked
    assert len({id(call.raw_request["messages"][1]) for call in log.calls}) == 1


def test_a_coding_agents_probes_betas_and_chunked_stream(log):
    with capturing(log) as env:
        for method, path in [("HEAD", ""), ("GET", "/v1/mcp_servers"), ("POST", "/api/event_logging/batch")]:
            assert send(env, path, method=method)[0] == 404
        body = json.dumps(ASK | {"stream": True}).encode()
        headers = {"x-api-key": env["ANTHROPIC_API_KEY"], "anthropic-beta": "b, a"}
        status, text = send(env, "/v1/messages?beta=true", iter([body[:9], body[9:]]), headers=headers)
    assert (status, text.split("\n")[0], log.stop) == (200, "event: message_start", None)
    assert [call.raw_request for call in log.calls] == [ASK | {"betas": ["a", "b"]}]


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/v1/messages/batches", BODY, "neither recorded nor capped"),
        ("/v1/messages", json.dumps(ASK | {"fallbacks": "default"}), "`fallbacks`"),
        ("/v1/messages", b"[" * 100_000, "not JSON"),
        ("/v1/messages", BODY.replace(b"50", b"NaN"), "not JSON: it holds NaN"),
        ("/v1/messages", b"[]", "names no model"),
        ("/v1/messages", b" " * 3 * 2**20, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_ends_the_run(log, monkeypatch, path, body, reason):
    for module in (handler, exchange):
        monkeypatch.setattr(module, "MAX_BODY_BYTES", 2**20)
    with capturing(log) as env:
        status, text = send(env, path, body)
        assert (status, reason in text, reason in str(log.stop)) == (400, True, True)
        assert send(env)[0] == 400
    assert log.calls == []


def test_a_client_that_times_out_and_tries_again_gets_the_first_calls_reply(new_log):
    release = threading.Event()
    with capturing(log := new_log(lambda request, rng: str(release.wait()))) as env:
        with pytest.raises(TimeoutError):
            send(env, timeout=0.3)
        release.set()
        assert (send(env)[0], len(log.calls)) == (200, 1)
        assert (send(env)[0], len(log.calls)) == (200, 2)


def test_a_subprocess_goes_past_the_proxy(log, monkeypatch):
    script = f"""if True:
        import os, urllib.request as web
        url, key = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]
        web.urlopen(web.Request(url + "/v1/messages", {BODY!r}, {{"x-api-key": key}}))"""
    with StandIn() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "intranet.example")
        with capturing(log):
            assert os.environ["NO_PROXY"] == "intranet.example,127.0.0.1"
            subprocess.run([sys.executable, "-c", script], check=True)
    assert len(log.calls) == 1


WORDS = st.sampled_from(["role", "user", "content", "type", "text", "tool_use", "name", "function", "id"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
FIELDS = st.sampled_from(["model", "messages", "input", "system", "tools", "stream", "stream_options", "max_tokens"])
PATHS = [
    ("ANTHROPIC_BASE_URL", "/v1/messages"),
    ("OPENAI_BASE_URL", "/responses"),
    ("OPENAI_BASE_URL", "/chat/completions"),
]
fuzz = settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None
)


@fuzz
@given(st.sampled_from(PATHS), st.dictionaries(FIELDS, JSON, max_size=2))
def test_any_json_is_answered_or_ends_the_run(new_log, where, changes):
    with capturing(log := new_log()) as env:
        status, _ = send(env, where[1], json.dumps(ASK | changes), base=where[0])
    assert (status, log.stop is None) in [(200, True), (400, False)]


@fuzz
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 12), st.binary(max_size=6)), min_size=1, max_size=3))
def test_damaged_http_is_refused_and_the_endpoint_goes_on(new_log, edits):
    with capturing(new_log()) as env:
        url = urlsplit(env["ANTHROPIC_BASE_URL"])
        head = f"POST {url.path}/v1/messages HTTP/1.1\r\nhost: x\r\nx-api-key: {env['ANTHROPIC_API_KEY']}\r\n"
        data = f"{head}content-length: {len(BODY)}\r\n\r\n".encode() + BODY
        for at, length, new in edits:
            data = data[:at] + new + data[at + length :]
        with socket.create_connection((url.hostname, url.port), timeout=20) as connection:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(12)[9:] in (b"200", b"400", b"401", b"404")
    with capturing(new_log()) as env:
        assert send(env)[0] == 200
