"""The stream parser, on streams in every legal spelling and on damaged ones."""

import json
import random

import pytest

from pytest_forklab.gateway.faults import Fault, classify
from pytest_forklab.gateway.replies import events_in, reply_in
from pytest_forklab.gateway.transport import Response
from pytest_forklab.providers import WIRES

from .support import message

CONTENT = [
    {"type": "text", "text": "Line\u2028and\x85line\r\n\ndata: æ😀"},
    {"type": "tool_use", "id": "call_1", "name": "look", "input": {"at": [1, "two"]}},
]
ODD = [None, 0, -1, 99, 1e99, "", "x", [], {}, [{}], {"type": "error"}, True]


@pytest.fixture(params=WIRES.values(), ids=WIRES)
def wire(request):
    return request.param


@pytest.fixture
def stream(wire):
    reply = wire.reply_from(message(content=CONTENT, stop_reason="tool_use", id="1"), {"model": "any"})
    lines = wire.spell_out(reply, wire.streamed({"model": "any"})).split("\n")
    raw = [f"data: {json.dumps(json.loads(line[5:]), ensure_ascii=False)}" if "{" in line else line for line in lines]
    return "\n".join(raw).encode()


def read(content, wire):
    try:
        return reply_in(Response(200, {}, content), wire)
    except Fault as fault:
        return fault


@pytest.mark.parametrize(
    "respell",
    [
        lambda stream: stream.replace(b"\n", b"\r\n"),
        lambda stream: stream.replace(b"\n", b"\r"),
        lambda stream: b"\xef\xbb\xbf" + stream.replace(b"\ndata: ", b"\ndata:"),
        lambda stream: b": waiting\n\ndata:\n\n" + stream.replace(b"\n\n", b"\nid: 1\n\n: ping\n\n"),
        lambda stream: stream.replace(b"data: {", b"data: {\ndata: ").rstrip(),
    ],
)
def test_every_spelling_gives_the_same_reply(wire, stream, respell):
    assert wire.view_reply(read(stream, wire))["content"] == CONTENT
    assert read(respell(stream), wire) == read(stream, wire)


def test_a_stream_cut_anywhere_gives_the_whole_reply_or_a_fault_that_may_be_billed(wire, stream):
    whole = read(stream, wire)
    for end in range(0, len(stream), 3):
        result = read(stream[:end], wire)
        assert result.maybe_billed if isinstance(result, Fault) else result | {"usage": whole["usage"]} == whole


@pytest.mark.parametrize("lack", [{}, {"usage": None}, {"usage": {"total_tokens": 9}}])
def test_a_reply_without_usage_is_whole(wire, stream, lack):
    def without(part):
        if not isinstance(part, dict):
            return part
        return {key: without(value) for key, value in part.items() if key != "usage"} | (
            lack if "usage" in part else {}
        )

    events = b"".join(b"data: %s\n\n" % json.dumps(without(event)).encode() for event in events_in(stream))
    for content in (events, json.dumps(without(read(stream, wire))).encode()):
        seen = wire.view_reply(read(content, wire))
        assert (seen["content"], set(seen["usage"].values())) == (CONTENT, {0})


def test_a_damaged_event_is_never_skipped(wire, stream):
    damaged = stream.replace(b"\n\n", b'\n\ndata: {"text": "lost\n\n', 1)
    assert read(damaged, wire).type == "broken_reply"


def mutated(value, rng):
    if rng.random() < 0.03:
        return rng.choice(ODD)
    if isinstance(value, dict):
        return {key: mutated(part, rng) for key, part in value.items() if rng.random() > 0.02}
    return [mutated(part, rng) for part in value] if isinstance(value, list) else value


def test_damage_gives_a_reply_or_a_fault_and_nothing_else(wire, stream):
    rng, kinds = random.Random(0), set()
    events = [json.loads(line[5:]) for line in stream.splitlines() if line.startswith(b"data: {")]
    for _ in range(400):
        some = [mutated(event, rng) if rng.random() < 0.3 else event for event in events if rng.random() > 0.05]
        content = bytearray(b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in some))
        if content and rng.random() < 0.3:
            content[rng.randrange(len(content))] = rng.randrange(256)
        result = read(bytes(content), wire)
        assert isinstance(result, Fault) or wire.is_reply(result)
        kinds.add(type(result))
    assert kinds == {dict, Fault}
    assert all(isinstance(read(start + b"[" * 100_000, wire), Fault) for start in (b"data: ", b'{"a":'))


def test_any_error_body_and_header_gives_a_fault():
    for odd in ODD:
        for body in (odd, {"error": odd}, {"error": {"type": odd, "message": odd}, "request_id": odd}):
            for wait in ("nan", "inf", "-1", "soon", "Thu, 99 Foo"):
                assert 0 <= classify(body, 500, {"retry-after": wait}).pause(1) <= 0.5
