"""The queue against simulated providers, on a clock that skips every wait."""

import asyncio
import random
from email.utils import formatdate
from itertools import pairwise
from time import time

import pytest

from pytest_forklab.gateway.faults import LONGEST_WAIT, MAX_ATTEMPTS
from pytest_forklab.gateway.transport import Response

from ..standin import RequestLimit
from .support import MODEL, Buying, SkippingLoop, error, message, now, respond


@pytest.fixture
def provider(answer_with):
    """Installs a provider whose responses come from `gate`, a refusal after 0.1 s. Gives the times of the attempts."""

    def install(gate=lambda: None, latency=1.0):
        async def answer(body):
            sent.append(now())
            response = gate() or respond(message())
            await asyncio.sleep(latency if response.status == 200 else 0.1)
            return response

        sent = []
        answer_with(answer)
        return sent

    return install


def test_the_start_is_slow_and_costs_a_well_provisioned_study_a_fifth_of_a_second(provider):
    sent = provider()
    study = Buying()
    assert study.study(80, 3) == [3] * 80
    assert sum(at < sent[0] + 0.03 for at in sent) == 8
    assert study.seconds < 3.2
    assert "slowed" not in study.said()


@pytest.mark.parametrize("latency", [0.2, 20])
@pytest.mark.parametrize("calls", [1, 3])
@pytest.mark.parametrize("headers", ["anthropic", "openai", "retry-after", "none"])
def test_a_low_limit_makes_a_study_slow_and_never_failed(provider, headers, calls, latency):
    def gate():
        if not limits:
            limits.append(RequestLimit(50, clock=now))
            limits[0].states_limits = headers in ("anthropic", "openai")
        passes, stated = limits[0].take(openai=headers == "openai")
        return respond(message(), headers=stated) if passes else error(429, {} if headers == "none" else stated)

    limits = []
    provider(gate, latency)
    study = Buying()
    assert study.study(128, calls) == [calls] * 128
    assert limits[0].refused < (90 if limits[0].states_limits else 128 + 40 * (calls - 1))
    assert study.seconds < 1.25 * ((128 * calls - 50) * 60 / 50 + latency * calls)
    assert "slowed the calls to anthropic" in study.said()


def test_headers_that_show_little_room_for_tokens_set_the_pace_before_any_refusal(provider):
    room = {"anthropic-ratelimit-output-tokens-limit": "600", "anthropic-ratelimit-output-tokens-remaining": "0"}
    sent = provider(lambda: respond(message(output_tokens=100), headers=room))
    Buying().study(4, 3)
    assert [round(later - earlier) for earlier, later in pairwise(sent[4:])] == [10] * 7


@pytest.mark.parametrize("retry_after", ["148", "date"])
def test_retry_after_holds_every_call_to_that_model_and_no_other(answer_with, retry_after):
    async def answer(body):
        sent.append((body["model"], now()))
        await asyncio.sleep(0.01)
        if len(sent) == 1:
            return error(429, {"retry-after": formatdate(time() + 149) if retry_after == "date" else retry_after})
        return error(400)

    async def three_calls():
        first = asyncio.create_task(study.call(run=1))
        await asyncio.sleep(1)
        await asyncio.gather(first, study.call(run=2), study.call(run=3, model="claude-haiku-4-5"))

    sent = []
    answer_with(answer)
    study = Buying()
    study.finish(three_calls(), SkippingLoop)
    assert [(model == MODEL, at - sent[0][1] > 147) for model, at in sent[1:]] == [
        (False, False),
        (True, True),
        (True, True),
    ]


def test_the_models_of_a_provider_share_its_concurrency(provider):
    async def two_models():
        await asyncio.gather(study.call(run=1), study.call(run=2, model="claude-haiku-4-5"))

    sent, study = provider(), Buying(concurrency=1)
    study.finish(two_models(), SkippingLoop)
    assert round(sent[1] - sent[0]) == 1


@pytest.mark.parametrize("status", [529, 503, 429])
def test_two_minutes_of_overload_are_waited_out(provider, status):
    sent = provider(lambda: error(status) if 1.1 < now() - sent[0] < 121.1 else None)
    study = Buying()
    assert study.study(128, 3) == [3] * 128
    assert len(sent) - 384 < 200
    assert study.seconds < 150
    assert [text[:21] for text in study.told] == ["Waiting for anthropic"]


def test_an_overload_that_opens_a_stream_holds_no_money(provider):
    overloaded = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
    sent = provider(lambda: Response(200, {}, overloaded) if now() - sent[0] < 120 else None)
    assert Buying().study(6, 1, max_tokens=128_000) == [1] * 6


def test_a_token_count_waits_for_a_rate_limit(provider):
    sent = provider(lambda: error(429) if now() - sent[0] < 60 else respond({"input_tokens": 7}))
    study = Buying()
    counting = study.gateway.forward(study.providers["anthropic"], "POST", "/v1/messages/count_tokens", {})
    assert study.finish(counting, SkippingLoop) == (200, {"input_tokens": 7})


def test_an_overload_that_does_not_end_stops_the_study(provider):
    sent = provider(lambda: error(529))
    study = Buying()
    assert study.study(128, 3) == [0] * 128
    assert "refused every call for 15 minutes" in study.halted
    assert (LONGEST_WAIT - 20 < study.seconds < LONGEST_WAIT + 20, len(sent) < 150) == (True, True)


def test_an_outage_is_bounded_and_one_failing_call_stops_no_other(provider):
    sent = provider(lambda: error(500))
    study = Buying()
    assert "3 calls in a row have failed 12 times each" in (study.study(4, 1) and study.halted)
    assert len(sent) <= 4 * MAX_ATTEMPTS
    sent = provider(lambda: error(500) if len(sent) <= MAX_ATTEMPTS else None)
    study = Buying()
    assert study.finish(in_turn(study), SkippingLoop) == [0, 1]


async def in_turn(study):
    return [await study.run(run, 1) for run in range(2)]


def test_a_request_above_the_whole_limit_ends_its_run_only(provider):
    too_large = {"error": {"type": "tokens", "message": "Request too large for gpt-5 on tokens per min (TPM)"}}
    sent = provider(lambda: respond(too_large, 429) if len(sent) == 1 else None)
    study = Buying()
    assert study.finish(in_turn(study), SkippingLoop) == [0, 1]


@pytest.mark.parametrize("status", [429, 529])
def test_stray_refusals_cost_little_time(provider, status):
    rng = random.Random(0)
    provider(lambda: error(status) if rng.random() < 0.02 else None, latency=5)
    study = Buying()
    assert study.study(400, 3) == [3] * 400
    assert study.seconds < 2 * 1200 / 128 * 5


def test_a_limit_on_concurrency_is_found_and_left_behind(provider):
    def gate():
        busy = sum(now() - 1 < at for at in served)
        if busy >= 4 and len(served) < 100:
            return error(429)
        served.append(now())
        return peaks.append(busy + 1)

    served, peaks = [], []
    sent = provider(gate)
    assert Buying(concurrency=32).study(200, 3) == [3] * 200
    assert (len(sent) < 700, max(peaks)) == (True, 32)
