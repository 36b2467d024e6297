"""What a call cost, and the most that it could cost."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..errors import ForklabError
from ..records.call import Json

PROVIDERS = ("anthropic", "aws", "google")
SERVER_WORK = ("mcp_servers", "compaction", "context_management", "resumption")
CONTEXT_WINDOW = 1_000_000
UNSEEN_TOKENS = 2_048  # The API's own preamble for tools, thinking and formats.
IMAGE_TOKENS = 6_000


def stated_prices(statements: Iterable[str]) -> dict[str, dict[str, float]]:
    """`MODEL=IN,OUT[,CACHE_WRITE,CACHE_READ]` in USD per million tokens, by model."""
    prices = {}
    for statement in statements:
        model, _, figures = statement.rpartition("=")
        try:
            rates = [float(figure) for figure in figures.split(",")]
        except ValueError:
            rates = []
        if not (model and len(rates) in (2, 4) and all(0 <= rate < math.inf for rate in rates)):
            raise ForklabError(
                f"--forklab-price takes MODEL=IN,OUT or MODEL=IN,OUT,CACHE_WRITE,CACHE_READ, not {statement!r}."
            )
        rates += [] if len(rates) == 4 else [rates[0] * 1.25, rates[0] * 0.1]
        prices[model.strip()] = dict(zip(("input", "output", "cache_write", "cache_read"), rates, strict=True))
    return prices


class Prices:
    """The user's stated prices first, then those bundled with genai-prices."""

    def __init__(self, stated: dict[str, dict[str, float]]) -> None:
        self.stated = stated

    def require(self, model: str) -> None:
        if model not in self.stated and _provider(model) is None:
            raise ForklabError(
                f"No price is known for the model {model!r}, so the cap could not hold. Check its name, upgrade "
                f"genai-prices, or state it in USD per million tokens: --forklab-price {model}=IN,OUT"
            )

    def bill(self, requested: str, reply: Json, *, batch: bool = False) -> Json:
        """The keys that a reply adds to its line in the journal. Stated prices go with it, for the verifier."""
        line = {"reply": reply, "cost_usd": self.cost(requested, reply, batch=batch)}
        return line | ({"batch": True} if batch else {}) | ({"prices": self.stated} if self.stated else {})

    def cost(self, requested: str, reply: Json, *, batch: bool = False) -> float:
        usage = reply["usage"]
        total = self._price([reply.get("model") or requested, requested], usage, batch)
        # The top-level usage leaves out what other models did on the server, such as an advisor.
        for step in usage.get("iterations") or ():
            if step.get("type") != "message":
                total += self._price([step.get("model") or reply.get("model") or requested, requested], step, batch)
        return round(total, 10)

    def worst_case(self, request: Json, text: str, *, batch: bool = False) -> float:
        """All of `max_tokens` out, and in one token for each byte of `text`, the request as JSON, all cache writes."""
        tools = request.get("tools") or ()
        # What the server fetches or unpacks is not in the request, so only the context window bounds it.
        unbounded = any(_runs_on_server(tool) for tool in tools) or any(map(request.get, SERVER_WORK))
        unbounded = unbounded or any(f'"{mark}"' in text for mark in ('type":"url', "file_id", "application/pdf"))
        size = len(text.encode()) + UNSEEN_TOKENS + IMAGE_TOKENS * text.count('"type":"image"')
        size = CONTEXT_WINDOW if unbounded else min(CONTEXT_WINDOW, -(-size // 512) * 512)
        usage = {
            "input_tokens": 0,
            "cache_creation_input_tokens": size,
            "cache_creation": {"ephemeral_1h_input_tokens": size if batch or '"ttl":"1h"' in text else 0},
            "output_tokens": request["max_tokens"],
            "speed": request.get("speed"),
            "inference_geo": request.get("inference_geo"),
        }
        models = [request["model"], *(tool["model"] for tool in tools if "model" in tool)]
        for model in models:
            self.require(model)
        return sum(self._price([model], usage, batch) for model in models)

    def _price(self, names: list[str], usage: Json, batch: bool) -> float:
        fresh, output = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
        written, read = usage.get("cache_creation_input_tokens") or 0, usage.get("cache_read_input_tokens") or 0
        for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
        if rates := next((self.stated[name] for name in names if name in self.stated), None):
            writes = (written - for_an_hour) * rates["cache_write"] + for_an_hour * 2 * rates["input"]
            total = fresh * rates["input"] + writes + read * rates["cache_read"] + output * rates["output"]
            return total / (2e6 if batch else 1e6)
        searches = (usage.get("server_tool_use") or {}).get("web_search_requests") or 0
        context = {"processing": batch and "batch", **{key: usage.get(key) for key in ("speed", "inference_geo")}}
        model = next((name for name in names if _provider(name)), names[-1])
        self.require(model)
        tokens = (fresh + written + read, written, for_an_hour, read, output, searches)
        return _listed(model, tokens, tuple(pair for pair in context.items() if pair[1]))


def _runs_on_server(tool: Json) -> bool:
    kind = tool.get("type") or "custom"
    return not kind.startswith(("custom", "bash", "text_editor", "computer", "memory"))


@lru_cache(maxsize=4096)
def _listed(model: str, tokens: tuple[int, ...], context: tuple[tuple[str, Any], ...]) -> float:
    from genai_prices import Usage, calc_price

    kinds = ("input_tokens", "cache_write_tokens", "cache_write_1h_tokens", "cache_read_tokens", "output_tokens")
    usage = Usage(**{kind: count for kind, count in zip((*kinds, "web_searches"), tokens, strict=True) if count})
    return float(calc_price(usage, model, provider_id=_provider(model), price_context=dict(context)).total_price)


@lru_cache(maxsize=256)
def _provider(model: str) -> str | None:
    from genai_prices import Usage, calc_price

    for provider in PROVIDERS:
        try:
            if calc_price(Usage(input_tokens=1000), model, provider_id=provider).total_price:
                return provider
        except LookupError:
            continue
    return None
