import anthropic
import pytest

from .bodies import MARK, body, filler, user


def requests(count, **changes):
    return [{"custom_id": f"call-{n}", "params": body(**changes)} for n in range(count)]


def results(client, batch):
    return {line.custom_id: line.result for line in client.messages.batches.results(batch.id)}


def test_a_batch_is_held_then_ends_unordered_at_half_price(api, client):
    api.hold_batches = True
    batch = client.messages.batches.create(requests=requests(8))
    held = client.messages.batches.retrieve(batch.id)
    assert (held.processing_status, held.request_counts.processing, held.results_url) == ("in_progress", 8, None)
    assert api.bill_usd == 0
    api.hold_batches = False
    found = results(client, batch)
    assert list(found) != sorted(found) == [item["custom_id"] for item in requests(8)]
    assert {result.message.usage.service_tier for result in found.values()} == {"batch"}
    assert (len(api.requests), len(api.polls)) == (8, 2)
    assert api.bill_usd == pytest.approx(api.list_price_usd / 2)


def test_half_price_stacks_with_what_was_cached_before_the_batch(api, client):
    api.answer = lambda body: {"content": []}
    for _ in range(2):
        batch = client.messages.batches.create(requests=requests(2, messages=[user(filler(1000, MARK))]))
        results(client, batch)
    assert api.bill_usd == pytest.approx((2000 * 2.5 + 2000 * 0.10) / 2e6)


def test_faults_and_bad_parameters_surface_at_the_end_for_free(api, client):
    api.batch_fault = lambda n, body: ["errored", "expired", "canceled", None][n]
    found = results(client, client.messages.batches.create(requests=requests(4, temperature=1)))
    assert [found[name].type for name in sorted(found)] == ["errored", "expired", "canceled", "errored"]
    assert [found[name].error.error.type for name in ("call-0", "call-3")] == ["api_error", "invalid_request_error"]
    assert (api.bill_usd, len(api.rejected)) == (0, 1)


@pytest.mark.parametrize(
    ("items", "status", "message"),
    [
        ([{"custom_id": "test_a.py::test[1]", "params": body()}], 400, "should match pattern"),
        (requests(1) * 2, 400, "must be unique"),
        (requests(0), 400, "from 1 to 3"),
        (requests(4), 400, "from 1 to 3"),
        (requests(1, system="x" * 2000), 413, "bytes"),
    ],
)
def test_refuses_a_bad_batch(api, client, items, status, message):
    api.max_batch_requests, api.max_batch_bytes = 3, 2000
    with pytest.raises(anthropic.APIStatusError, match=message) as refusal:
        client.messages.batches.create(requests=items)
    assert (refusal.value.status_code, api.batches) == (status, [])


def test_a_batch_whose_id_was_lost_is_billed_and_can_be_listed(api, client):
    api.batch_create_fault = lambda n: ["overloaded", "drop_after_accepting", None][n]
    with pytest.raises(anthropic.OverloadedError):
        client.messages.batches.create(requests=requests(1))
    with pytest.raises(anthropic.APIConnectionError):
        client.messages.batches.create(requests=requests(2))
    client.messages.batches.create(requests=requests(3))
    assert [batch.request_counts.succeeded for batch in client.messages.batches.list(limit=1)] == [3, 2]
    assert len(api.requests) == 5


def test_cancel(api, client):
    api.batch_seconds = 3600
    batch = client.messages.batches.create(requests=requests(1))
    assert client.messages.batches.cancel(batch.id).processing_status == "canceling"
    assert results(client, batch)["call-0"].type == "canceled"
