"""Telling a proxy to a paid API from a server on this machine that runs a model itself."""

import json
from contextlib import suppress

from ..errors import ForklabError
from ..providers.headers import Headers
from .connection import Connection
from .faults import Fault
from .replies import MALFORMED

# As a model's `owned_by`. LiteLLM's proxy gives "openai" for every model.
_PAID_OWNERS = {"openai", "anthropic", "google", "system"}


async def confirm_free(connection: Connection, model: str, headers: Headers) -> None:
    """Raise ForklabError if the server's list of models shows that one without a price is a paid provider's."""
    provider = connection.provider
    if provider.name in ("ollama", "openrouter"):
        return
    owner = None
    with suppress(Fault, *MALFORMED):
        path = "/v1/models" if provider.wire.name == "anthropic" else "/models"
        listed = json.loads((await connection.inquire("GET", path, None, headers)).content)["data"]
        owner = {each["id"]: str(each["owned_by"]) for each in listed}[model]
    if owner in _PAID_OWNERS:
        name = model if provider.name == "anthropic" else f"{provider.name}:{model}"
        raise ForklabError(
            f"No price is known for {name!r}, and {connection.address} lists it as {owner}'s, so it may be a proxy to "
            f"a paid API. State the price in USD per million tokens, with 0,0 if it is free: "
            f"--forklab-price {name}=IN,OUT"
        )
