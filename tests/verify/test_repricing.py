"""The verifier's prices, against sums done on paper from the list prices."""

import pytest

from pytest_forklab.verify.prices import NoPrice, price

STATED = {"mine": {"input": 1, "output": 10, "cache_write": 100, "cache_read": 1000}}
PLAIN = {"input_tokens": 402, "output_tokens": 97}
CACHED = {"input_tokens": 1, "output_tokens": 2, "cache_creation_input_tokens": 3, "cache_read_input_tokens": 4}
HOUR = {"cache_creation": {"ephemeral_1h_input_tokens": 3}}
ADVICE = {"type": "advisor_message", "model": "claude-opus-4-8", "input_tokens": 2518, "output_tokens": 22}


def call(model, usage, **more):
    return {"reply": {"model": model, "usage": usage}, "at": "2027-01-02T08:00:00+00:00", **more}


@pytest.mark.parametrize(
    ("line", "requested", "micro_usd"),
    [
        (call("claude-sonnet-5-5", PLAIN), "claude-opus-4-8", 402 * 2 + 97 * 10),
        (call("claude-sonnet-5-5", PLAIN, batch=True), "claude-sonnet-5-5", 402 + 97 * 5),
        (call("unheard-of", PLAIN), "claude-opus-4-8", 402 * 5 + 97 * 25),
        (call("claude-opus-4-8", CACHED), "claude-opus-4-8", 5 + 2 * 25 + 3 * 6.25 + 4 * 0.5),
        (call("claude-opus-4-8", CACHED | HOUR), "claude-opus-4-8", 5 + 2 * 25 + 3 * 10 + 4 * 0.5),
        (call("claude-opus-4-8", CACHED), "mine", 4321),
        (call("mine", CACHED | HOUR, batch=True), "claude-opus-4-8", 4027 / 2),
        (
            call("claude-sonnet-5-5", PLAIN | {"iterations": [PLAIN | {"type": "message"}, ADVICE]}),
            "claude-sonnet-5-5",
            1774 + 2518 * 5 + 22 * 25,
        ),
    ],
)
def test_price(line, requested, micro_usd):
    assert price(line, requested, STATED) == pytest.approx(micro_usd / 1e6)


def test_an_unknown_model_has_no_price():
    with pytest.raises(NoPrice):
        price(call("unheard-of", PLAIN), "unheard-of", STATED)
