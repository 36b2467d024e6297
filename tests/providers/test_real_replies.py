"""The OpenAI wires against recorded traffic from OpenAI, Google, DeepSeek, Ollama and OpenRouter."""

import json

import pytest
import yaml

from pytest_forklab import Call
from pytest_forklab.providers import WIRES


def events_in(stream):
    return [json.loads(line[6:]) for line in stream.splitlines() if line.startswith("data: {")]


@pytest.fixture
def traffic(shared):
    def read(name):
        """The wire, and each request with its response body or its stream's events."""
        wire = WIRES["openai-chat" if name.startswith("chat") else "openai-responses"]
        cassette = yaml.safe_load((shared / "data" / "openai_responses" / f"{name}.yaml").read_text(encoding="utf-8"))
        return wire, [
            (
                wire.unstreamed(each["request"]["parsed_body"])[0],
                each["response"].get("parsed_body") or events_in(each["response"]["body"]["string"]),
            )
            for each in cassette["interactions"]
        ]

    return read


# For each call: the stop reason, the kinds of block, and the tokens in and out.
READINGS = {
    "chat_tool_loop": [("tool_use", "tool_use", 68, 12), ("tool_use", "tool_use", 89, 36)],
    "chat_stream": [("tool_use", "tool_use", 53, 15), ("end_turn", "text", 78, 9)],
    "chat_deepseek_reasoning": [("end_turn", "thinking text", 12, 789)],
    "chat_ollama_tool_loop": [("end_turn", "thinking text", 134, 122), ("tool_use", "thinking tool_use", 206, 194)],
    "chat_google_call_without_id": [("tool_use", "tool_use", 35, 74), ("end_turn", "text", 66, 34)],
    "chat_openrouter_stream_error": [("max_tokens", "thinking", 43, 10)],
    "responses_tool_loop": [("tool_use", "tool_use", 62, 12), ("tool_use", "tool_use", 85, 20)],
    "responses_stream": [("tool_use", "tool_use", 255, 16), ("end_turn", "text", 278, 9)],
    "responses_reasoning_tool_loop": [("tool_use", "thinking tool_use", 40, 148), ("end_turn", "text", 257, 5)],
}


@pytest.mark.parametrize("name", READINGS)
def test_real_traffic_is_accepted_and_read(traffic, name):
    wire, exchanges = traffic(name)
    readings = []
    for request, body in exchanges:
        reply = wire.assemble(body) if isinstance(body, list) else body
        assert (wire.fault_in(request), wire.unrecordable(request), wire.is_reply(reply)) == (None, None, True)
        assert wire.join(*wire.split(request)) == request
        message = wire.view_reply(reply)
        assert wire.view_reply(wire.assemble(events_in(wire.spell_out(reply, wire.streamed(request))))) == message
        kinds = " ".join(block["type"] for block in message["content"])
        usage = message["usage"]
        readings.append((message["stop_reason"], kinds, usage["input_tokens"], usage["output_tokens"]))
    assert readings == READINGS[name]


@pytest.mark.parametrize(
    ("name", "arguments", "result", "text"),
    [
        ("chat_stream", {"country": "UK"}, "London", "The capital of the UK is London."),
        ("responses_stream", {"country": "France"}, "Paris", "The capital of France is Paris."),
    ],
)
def test_a_call_reads_the_same_in_every_format(traffic, name, arguments, result, text):
    wire, [_, (request, events)] = traffic(name)
    call = Call("id", None, None, request, wire.assemble(events), 0.0, wire.name)
    assert [(use.name, use.input, use.result) for use in call.request.tool_uses] == [("get_capital", arguments, result)]
    assert (call.text, list(call.request.tools), call.request.raw) == (text, ["get_capital"], request)
    assert call.request.prompt.startswith("What is the capital")
    ending = 2 if wire.name == "openai-chat" else 1  # Its last chunk has only the usage, which a reply may lack.
    assert wire.assemble(events[:-ending]) is None


def test_reasoning_is_sent_back_as_a_client_that_the_api_accepted_sent_it(traffic):
    wire, [(_, reply), (request, _)] = traffic("responses_reasoning_tool_loop")
    assert wire.resend(reply) == [request["input"][1], request["input"][2] | {"status": "completed"}]
    wire, [(_, reply), (request, _)] = traffic("chat_ollama_tool_loop")
    assert wire.resend(reply) == [request["messages"][1]]


def test_a_call_without_an_id_gets_one_and_keeps_its_signature(traffic):
    wire, [(_, reply), _] = traffic("chat_google_call_without_id")
    [message], [use] = wire.resend(reply), wire.view_reply(reply)["content"]
    assert message["tool_calls"][0]["id"] == use["id"] != ""
    assert message["extra_content"] == reply["choices"][0]["message"]["extra_content"]


@pytest.mark.parametrize(
    ("name", "kind", "status"),
    [
        ("chat_error_400", "unsupported_value", None),
        ("chat_openrouter_error", "error", 429),
        ("responses_error_400", "decimal_below_min_value", None),
    ],
)
def test_real_errors_are_read(traffic, name, kind, status):
    wire, [(_, body), *_] = traffic(name)
    assert not wire.is_reply(body)
    assert wire.error_in(body) == {"type": kind, "message": body["error"]["message"], "status": status}
