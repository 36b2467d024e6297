"""What a recorded reply cost on its day."""

from datetime import datetime

from .folder import Json

# The names of facts.json's `tokens` and a line's `prices`, and the API's own.
TOKENS = {
    "input": "input_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "output": "output_tokens",
}


class NoPrice(Exception):
    """Neither the user nor genai-prices has a price for the model."""


def price(line: Json, requested: str, stated: Json) -> float:
    """The cost in USD of a `call` or `warm` line."""
    usage, answering = line["reply"]["usage"], line["reply"].get("model") or requested
    extra = [step for step in usage.get("iterations") or () if step.get("type") != "message"]
    when, batch = datetime.fromisoformat(line["at"]), bool(line.get("batch"))
    return sum(
        _part(part, [part.get("model") or answering, requested], stated, when, batch) for part in [usage, *extra]
    )


def _part(usage: Json, models: list[str], stated: Json, when: datetime, batch: bool) -> float:
    counts: dict[str, int] = {name: usage.get(key) or 0 for name, key in TOKENS.items()}
    hour_writes = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    for rates in (stated[model] for model in models if model in stated):
        surcharge = hour_writes * (2 * rates["input"] - rates["cache_write"])
        return float(sum(count * rates[name] for name, count in counts.items()) + surcharge) / 1e6 / (1 + batch)

    from genai_prices import Usage, calc_price

    used = Usage(
        input_tokens=counts["input"] + counts["cache_write"] + counts["cache_read"],
        cache_write_tokens=counts["cache_write"] or None,
        cache_write_1h_tokens=hour_writes or None,
        cache_read_tokens=counts["cache_read"] or None,
        output_tokens=counts["output"],
        web_searches=(usage.get("server_tool_use") or {}).get("web_search_requests") or None,
    )
    terms = {name: usage[name] for name in ("speed", "inference_geo") if usage.get(name)}
    terms |= {"processing": "batch"} if batch else {}
    for model in models:
        for provider in ("anthropic", "aws", "google"):
            try:
                found = calc_price(used, model, provider_id=provider, genai_request_timestamp=when, price_context=terms)
            except LookupError:
                continue
            if found.total_price or not any(counts.values()):
                return float(found.total_price)
    raise NoPrice(models[0])
