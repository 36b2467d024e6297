import asyncio
import json
import os
import subprocess
import sys
from urllib.request import Request, urlopen

import anthropic
import pytest

from ..docs_examples import ROOT
from .bodies import TOOLS, body, continued, text


def test_the_default_is_a_three_call_tool_loop(api, client):
    request, called = body(tools=TOOLS), []
    for _ in range(3):
        reply = client.messages.create(**request)
        thinking, call = reply.content
        assert (thinking.thinking, bool(thinking.signature), call.input) == ("", True, {"price": 1})
        called.append(call.name)
        request = continued(request, reply.to_dict())
    assert called == ["look", "look", "submit_quote"]
    assert (api.attempts, len(api.requests), api.rejected) == (3, 3, [])


def test_a_reply_has_the_fields_of_a_real_one(client, shared):
    real = json.loads((shared / "data/api_responses/sonnet55_tool_use.json").read_text())
    ours = client.messages.create(**body(tools=TOOLS)).to_dict()
    assert ours.keys() == {key for key in real if key not in ("container", "diagnostics")}
    assert ours["usage"].keys() == real["usage"].keys()
    assert ours["content"][-1].keys() == real["content"][-1].keys()


def test_bills_the_published_study_at_its_published_price(api, client):
    api.answer = lambda body: {"content": [], "usage": {"input_tokens": 725_777, "output_tokens": 173_539 // 2}}
    client.messages.create(**body(max_tokens=100_000), timeout=5)
    api.answer = lambda body: {"content": [], "usage": {"input_tokens": 0, "output_tokens": 173_540 // 2}}
    client.messages.create(**body(max_tokens=100_000), timeout=5)
    assert round(api.bill_usd, 3) == round(api.list_price_usd, 3) == 3.187


def test_speaks_with_a_fake_and_samples_anew(api, client):
    api.speak(lambda request, rng: str(rng.random()))
    assert len({client.messages.create(**body()).content[-1].text for _ in range(3)}) == 3


def test_cuts_at_max_tokens(api, client):
    api.answer = lambda body: {"content": [text("word" * 50), text("more")]}
    reply = client.messages.create(**body(model="claude-opus-4-8", max_tokens=10))
    assert [block.text for block in reply.content] == ["word" * 10]
    assert (reply.stop_reason, reply.usage.output_tokens) == ("max_tokens", 10)


def test_counts_tokens_for_free(api, client):
    request = {"model": "claude-sonnet-5-5", "messages": [{"role": "user", "content": "word" * 25}]}
    assert client.messages.count_tokens(**request).input_tokens == 25
    assert api.bill_usd == 0


def test_a_stream_adds_up_to_the_plain_reply(api, client):
    call = {"type": "tool_use", "id": "toolu_1", "name": "look", "input": {"price": 1.5}}
    api.answer = lambda body: {"content": [{"type": "thinking", "thinking": "Hm, well."}, text("Så: 😀"), call]}
    plain = client.messages.create(**body(tools=TOOLS))
    with client.messages.stream(**body(tools=TOOLS)) as stream:
        deltas = {event.delta.type for event in stream if event.type == "content_block_delta"}
        streamed = stream.get_final_message()
    assert deltas == {"thinking_delta", "signature_delta", "text_delta", "input_json_delta"}
    fields = {"exclude": {"id"}, "exclude_none": True, "warnings": False}
    assert streamed.model_dump(**fields) == plain.model_dump(**fields)


def test_records_betas(api, client):
    client.messages.create(**body())
    client.beta.messages.create(**body(), betas=["one", "two"])
    assert api.betas == [["one", "two"]]


@pytest.mark.parametrize(
    ("fault", "status", "kind", "wait"),
    [
        ("rate_limit", 429, "rate_limit_error", "5"),
        ("overloaded", 529, "overloaded_error", "5"),
        ("stream_error", 529, "overloaded_error", "5"),
        ("server_error", 500, "api_error", "5"),
        ("bad_key", 401, "authentication_error", None),
        ("no_credit", 402, "billing_error", None),
        ("spend_limit", 400, "invalid_request_error", None),
        ("tier_cap", 429, "rate_limit_error", None),
        ("unknown_model", 404, "not_found_error", None),
    ],
)
def test_error_faults(api, client, fault, status, kind, wait):
    api.fault = lambda n, body: fault if n == 0 else None
    with pytest.raises(anthropic.APIStatusError) as caught:
        client.messages.create(**body())
    error = caught.value
    assert (error.status_code, error.type, error.response.headers.get("retry-after-ms")) == (status, kind, wait)
    assert error.error_code == ("enforced_spend_limit_reached" if fault == "tier_cap" else None)
    assert (error.request_id, api.bill_usd, api.rejected) == (error.body["request_id"], 0, [])
    assert client.messages.create(**body()).stop_reason == "end_turn"


@pytest.mark.parametrize(("fault", "billed"), [("drop", False), ("stream_cut", False), ("drop_billed", True)])
def test_dropped_connections(api, client, fault, billed):
    api.fault = lambda n, body: fault
    with pytest.raises(anthropic.APIConnectionError):
        client.messages.create(**body())
    assert (api.bill_usd > 0) is billed


def test_faults_that_come_with_status_200(api, client):
    api.fault = lambda n, body: ["junk", "junk", "stream_cut", "stream_error"][n]
    assert client.messages.create(**body()).content is None
    assert client.messages.create(**body()).startswith("<html>")
    with client.messages.stream(**body()) as stream:
        assert stream.get_final_message().stop_reason is None
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"), client.messages.stream(**body()) as stream:
        stream.get_final_message()
    assert (api.bill_usd, api.requests) == (0, [])


def test_limits_calls_in_flight_and_bills_those_whose_client_left(api):
    api.latency, api.max_in_flight, api.retry_after_ms = 3600, 3, None
    seen = []
    api.on_request = seen.append

    async def five_at_once():
        async with anthropic.AsyncAnthropic(max_retries=0) as client:
            calls = [asyncio.create_task(client.messages.create(**body())) for _ in range(5)]
            finished = asyncio.as_completed(calls)
            errors = await asyncio.gather(next(finished), next(finished), return_exceptions=True)
            for call in calls:
                call.cancel()
            return errors

    errors = asyncio.run(five_at_once())
    assert [(error.status_code, "retry-after-ms" in error.response.headers) for error in errors] == [(429, False)] * 2
    assert api.peak_in_flight == len(api.requests) == len(seen) == 3
    assert api.bill_usd > 0


def test_a_crash_in_a_callback_is_kept_for_the_fixture(api, client):
    api.answer = lambda body: 1 / 0
    with pytest.raises(anthropic.BadRequestError, match="crashed"):
        client.messages.create(**body())
    assert isinstance(api.crashes.pop(), ZeroDivisionError)


def test_an_identity_token_is_exchanged_once(api, monkeypatch):
    api.federate(monkeypatch)
    assert "ANTHROPIC_API_KEY" not in os.environ
    bearer = {"Authorization": f"Bearer {os.environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"}
    with urlopen(Request(os.environ["ACTIONS_ID_TOKEN_REQUEST_URL"] + "&audience=us", headers=bearer)) as response:
        monkeypatch.setenv("ANTHROPIC_IDENTITY_TOKEN", json.load(response)["value"])
    with anthropic.Anthropic() as first, anthropic.Anthropic() as second:
        first.messages.create(**body())
        with pytest.raises(anthropic.WorkloadIdentityError, match="401"):
            second.messages.create(**body())
    assert (api.exchanges, api.federation.audiences, len(api.requests)) == (1, ["us"], 1)


def test_runs_as_its_own_process(client):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "tests.standin"], cwd=ROOT, **pipes) as process:
        url = json.loads(process.stdout.readline())["url"]
        found = []
        for system in ("Be brief.", [text("Be brief.")], "Be long."):
            client.with_options(base_url=url).messages.create(**body(system=system))
            with urlopen(f"{url}/control/reset", b"") as response:
                found.append(json.load(response))
    assert found[0] == found[1]
    assert found[0]["digest"] != found[2]["digest"]
    assert [stats["calls"] for stats in found] == [1, 1, 1]
    assert process.returncode == 0
