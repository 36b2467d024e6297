"""What fakes and the stand-in give, and what the tool loop sends, against the types of the makers' SDKs."""

import ssl
from collections.abc import Iterator
from functools import cache
from random import Random

import httpx2
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from pytest_forklab import Call, tool_call
from pytest_forklab.calls.fakes import fake_reply
from pytest_forklab.providers import WIRES

from ..plugin.project import text, use
from .test_loop import PDF, PNG, Quote, list_price
from .test_real_replies import events_in

CHAT, RESPONSES = WIRES["openai-chat"], WIRES["openai-responses"]
TYPES = {CHAT: (ChatCompletion, ChatCompletionChunk), RESPONSES: (Response, ResponseStreamEvent)}
adapter = cache(TypeAdapter)
each_wire = pytest.mark.parametrize("wire", TYPES, ids=lambda wire: wire.name)


def request_in(wire, model="gpt-5-mini"):
    setup = wire.setup(model, max_tokens=100, effort=None, system="Be brief.", tools=[])
    return wire.join(setup, wire.user_items([text("Hello.")]))


def read_stream(client, wire, request):
    """The text and tool arguments that the SDK's own accumulator finds in a stream."""
    if wire is CHAT:
        with client.chat.completions.stream(**request) as stream:
            message = stream.get_final_completion().choices[0].message
        return message.content, [call.function.arguments for call in message.tool_calls]
    with client.responses.stream(**request) as stream:
        [*_, said] = [event.snapshot for event in stream if event.type == "response.output_text.delta"]
        return said, [item.arguments for item in stream.get_final_response().output if item.type == "function_call"]


@each_wire
@pytest.mark.parametrize(
    ("said", "stop_reason"),
    [
        ("Hello.", "end_turn"),
        (["Looking.", tool_call("look", a=1), tool_call("look", a="ø")], "tool_use"),
        ("word " * 200, "max_tokens"),
        ({"content": [], "stop_reason": "refusal"}, "refusal"),
        ({"content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, text("So.")]}, "end_turn"),
    ],
    ids=["text", "tools", "cut", "refusal", "thinking"],
)
def test_a_fakes_reply_and_its_stream_have_the_sdks_types(wire, said, stop_reason):
    request = request_in(wire)
    reply = fake_reply(lambda request, rng: said, wire, request, Random(0))
    whole, event = TYPES[wire]
    whole.model_validate(reply)
    events = events_in(wire.spell_out(reply, wire.streamed(request)))
    adapter(list[event]).validate_python(events)
    assert wire.assemble(events) == reply
    assert wire.view_reply(reply)["stop_reason"] == stop_reason


@each_wire
def test_the_sdk_reads_a_spelt_out_stream(wire):
    request = request_in(wire)
    reply = fake_reply(lambda *_: ["Looking.", tool_call("look", a=1), tool_call("look")], wire, request, Random(0))
    response = httpx2.Response(200, text=wire.spell_out(reply, request), headers={"content-type": "text/event-stream"})
    client = openai.OpenAI(api_key="x", http_client=httpx2.Client(transport=httpx2.MockTransport(lambda _: response)))
    assert read_stream(client, wire, request) == ("Looking.", ['{"a":1}', "{}"])


@each_wire
def test_the_sdk_and_the_wire_read_the_stand_in_alike(api, wire):
    api.answer = lambda body: {"content": [text(body["system"]), use("look", a=1), use("look")]}
    request = request_in(wire)
    with openai.OpenAI(http_client=httpx2.Client(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))) as client:
        assert read_stream(client, wire, request) == ("Be brief.", ['{"a": 1}', "{}"])
        whole = client.post(wire.path, body=request, cast_to=httpx2.Response).json()
        events = events_in(client.post(wire.path, body=wire.streamed(request), cast_to=httpx2.Response).text)
        with pytest.raises(openai.BadRequestError, match="Unknown parameter"):
            client.post(wire.path, body=request | {"top_k": 1}, cast_to=object)
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key=api.key).post(wire.path, body=request, cast_to=object)
    TYPES[wire][0].model_validate(whole)
    adapter(list[TYPES[wire][1]]).validate_python(events)
    for message in map(wire.view_reply, (whole, wire.assemble(events))):
        said = [block.get("text", block.get("input")) for block in message["content"] if block["type"] != "thinking"]
        assert said == ["Be brief.", {"a": 1}, {}]
    usage = message["usage"]
    assert api.bill_usd == pytest.approx(3 * (0.25 * usage["input_tokens"] + 2 * usage["output_tokens"]) / 1e6)


PARAMETERS = {
    "anthropic": MessageCreateParamsNonStreaming,
    "openai-chat": CompletionCreateParamsNonStreaming,
    "openai-responses": ResponseCreateParamsNonStreaming,
}


def evaluated(value):
    """pydantic checks the items of an Iterable only as they are read."""
    if isinstance(value, dict):
        return {key: evaluated(item) for key, item in value.items()}
    return [evaluated(item) for item in value] if isinstance(value, list | Iterator) else value


def test_the_loops_requests_have_the_sdks_types(loop, tmp_path):
    (tmp_path / "a").write_bytes(PNG)
    (tmp_path / "b").write_bytes(PDF)
    loop.says([text("Looking."), use("list_price", product="b")], [use("submit_quote")])
    loop.run(["Quote.", tmp_path / "a", tmp_path / "b"], system="Sell.", tools=[list_price], submit=Quote)
    request = loop.calls[-1].request.raw
    # Validation drops the keys that a type lacks. Google's signature is the one key that is not OpenAI's.
    for message in request.get("messages", ()):
        message.pop("extra_content", None)
    assert evaluated(adapter(PARAMETERS[loop.provider.wire.name]).validate_python(request)) == request


def damaged(value):
    """`value` with one part left out or replaced, in every way."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        for part in (None, "x", 1, [], {}, *damaged(value[key])):
            copy = value.copy()
            copy[key] = part
            yield copy
        copy = value.copy()
        del copy[key]
        yield copy


@each_wire
def test_whatever_counts_as_a_reply_can_be_read_and_sent_back(wire):
    request = request_in(wire)
    said = {"content": [{"type": "thinking", "thinking": "Hm."}, text("So."), use("look", a=1) | {"id": "c"}]}
    bodies = list(damaged(fake_reply(lambda *_: said, wire, request, Random(0))))
    replies = [body for body in bodies if wire.is_reply(body)]
    assert len(bodies) / 3 < len(replies) < len(bodies)
    for reply in replies:
        setup, items = wire.split(request)
        call = Call("id", None, None, wire.join(setup, items + wire.resend(reply)), reply, 0.0, wire.name)
        assert isinstance(call.text + call.request.text + wire.spell_out(reply, request), str)
        assert all(isinstance(use.input, dict) for use in call.tool_uses)
        assert all(type(count) is int for count in call.message["usage"].values())
