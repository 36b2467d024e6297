"""A request has one key, whether or not the hashes of an earlier one are used."""

import pytest

from pytest_forklab.records import packing

CALLER = {"wire": "anthropic", "role": None, "scorer": None}
CHANGES = {
    "none": lambda items: None,
    "longer": lambda items: items.append({"role": "user", "content": "More."}),
    "shorter": lambda items: items.pop(),
    "1 to true": lambda items: items[2].update(content=True),
    "1 to 1.0": lambda items: items[2].update(content=1.0),
    "the last item extended": lambda items: items[-1].update(more=1),
    "a lone surrogate": lambda items: items.append({"role": "user", "content": "\ud800"}),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_history_that_was_changed_in_place_is_hashed_as_a_fresh_one(change, monkeypatch):
    request = {"model": "m", "messages": [{"role": "user", "content": 1} for _ in range(12)]}
    earlier = packing.pack(CALLER, request)
    CHANGES[change](request["messages"])
    fresh, hashed, short_hash = packing.pack(CALLER, request), [], packing.short_hash
    monkeypatch.setattr(packing, "short_hash", lambda text: hashed.append(text) or short_hash(text))
    assert packing.pack(CALLER, request, earlier) == fresh
    assert (len(hashed) < 12) == (change in ("none", "longer"))
