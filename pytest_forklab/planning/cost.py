"""What the runs that are still missing should cost, from the best sample of runs at hand."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from ..design import Slot, run_id
from ..errors import ForklabError
from ..gateway.prices import Prices
from ..providers import Provider
from ..records.call import Call, Json
from ..records.journal import TOKENS
from ..records.run import Run

SAMPLE = 200


def estimate_cost(missing: list[Slot], sample: list[Run], prices: Prices, providers: Mapping[str, Provider]) -> Json:
    """Each missing run is taken to be like the sample's runs of its cell, or else like all of them.

    `list_usd` and `batch_usd` take no cache into account. `as_paid_usd` is at the rate that the sample was billed.
    """
    by_cell = defaultdict(list)
    unpriced = None
    for run in sample[:: max(1, len(sample) // SAMPLE)]:
        calls = [*run.calls, *run.judge_calls]
        try:
            listed = [sum(_list_price(call, prices, providers, batch) for call in calls) for batch in (False, True)]
        except ForklabError as error:
            listed, unpriced = [0.0, 0.0], str(error)
        by_cell[run_id(run.cell, 0)].append((len(calls), *listed, run.cost_usd + run.judge_cost_usd))
    overall = _means([row for rows in by_cell.values() for row in rows])
    means = {cell: _means(rows) for cell, rows in by_cell.items()}
    rows = [means.get(run_id(slot.cell, 0), overall) for slot in missing]
    calls_needed, list_usd, batch_usd, as_paid_usd = (sum(row[column] for row in rows) for column in range(4))
    money = {"list_usd": list_usd, "batch_usd": batch_usd, "as_paid_usd": as_paid_usd}
    return {"calls": round(calls_needed), "unpriced": unpriced} | {key: round(usd, 4) for key, usd in money.items()}


def _means(rows: list[tuple[float, ...]]) -> list[float]:
    return [fmean(row[column] for row in rows) if rows else 0.0 for column in range(4)]


def _list_price(call: Call, prices: Prices, providers: Mapping[str, Provider], batch: bool) -> float:
    batch = batch and call.wire == "anthropic" and not call.in_step
    return prices.cost_of_message(providers[call.provider], call.request["model"], _uncached(call.message), batch=batch)


def _uncached(reply: Json) -> Json:
    usage = reply["usage"]
    read = sum(usage.get(key) or 0 for name, key in TOKENS.items() if name != "output")
    plain = {key: value for key, value in usage.items() if not key.startswith("cache_")}
    return {**reply, "usage": {**plain, "input_tokens": read}}
