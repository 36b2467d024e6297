import json
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest

from .bodies import LONG_MARK, MARK, TOOLS, body, filler, text, user

SHARED = body(system=[filler(1000, MARK)], messages=[user(filler(10))])


@pytest.fixture
def send(client):
    """Sends a request, and gives its input tokens as (plain, written, read)."""

    def send(request):
        usage = client.messages.create(**request).usage
        return usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens

    return send


def test_writes_then_reads_and_prices_each(api, send):
    api.answer = lambda body: {"content": []}
    assert [send(SHARED), send(SHARED)] == [(10, 1000, 0), (10, 0, 1000)]
    assert api.bill_usd == pytest.approx((20 * 2 + 1000 * 2.5 + 1000 * 0.10) / 1e6)
    assert api.list_price_usd == pytest.approx(2020 * 2 / 1e6)


def test_an_hour_costs_twice_and_outlasts_five_minutes(api, send):
    api.answer = lambda body: {"content": []}
    request = body(system=[filler(600, LONG_MARK)], messages=[user(filler(400))], cache_control=MARK)
    assert send(request) == (0, 1000, 0)
    assert api.bill_usd == pytest.approx((600 * 4 + 400 * 2.5) / 1e6)
    api.cache.skipped_seconds = 301
    assert send(request) == (0, 400, 600)


def test_nothing_is_cached_unasked_or_under_the_minimum(send):
    send(SHARED)
    assert send(SHARED | {"system": [filler(1000)]}) == (1010, 0, 0)
    assert send(SHARED | {"model": "claude-opus-4-8"}) == (1010, 0, 0)


@pytest.mark.parametrize(
    "change", [{"model": "claude-sonnet-5-6"}, {"output_config": {"effort": "low"}}, {"tools": TOOLS}]
)
def test_a_change_before_the_mark_is_a_miss(send, change):
    send(SHARED)
    assert send(SHARED | change)[2] == 0


@pytest.mark.parametrize(("blocks", "read"), [(19, 1000), (20, 0)])
def test_looks_back_twenty_blocks(send, blocks, read):
    send(SHARED)
    later = body(system=[filler(1000)], messages=[user(*[text("more")] * blocks)], cache_control=MARK)
    assert send(later)[2] == read


def test_an_entry_is_readable_only_once_its_response_has_begun(api, send):
    api.latency = 3600
    with closing(HTTPConnection(api.url.removeprefix("http://"))) as waiting:
        headers = {"Authorization": f"Bearer {api.key}", "anthropic-version": "2026-10-21"}
        waiting.request("POST", "/v1/messages", json.dumps(SHARED), headers)
        while not (api.in_flight or api.rejected):
            time.sleep(0.001)
        api.latency = 0
        assert send(SHARED) == (10, 1000, 0)
    assert len(api.requests) == 2


def test_warming_is_billed_but_has_no_list_price(api, send):
    assert send(SHARED | {"max_tokens": 0}) == (10, 1000, 0)
    assert (len(api.warmings), api.requests, api.list_price_usd) == (1, [], 0)
    assert api.bill_usd == pytest.approx((10 * 2 + 1000 * 2.5) / 1e6)
    assert send(SHARED) == (10, 0, 1000)
