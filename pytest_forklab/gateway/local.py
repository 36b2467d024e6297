"""Telling a server on this machine that runs a model itself from a proxy to a paid API."""

import json
from contextlib import suppress

from ..errors import ForklabError
from ..providers.headers import Headers
from .connection import Connection
from .faults import Fault
from .replies import MALFORMED

# What llama.cpp, vLLM, SGLang, LM Studio and Ollama give as a model's `owned_by`.
_RUNS_ITS_MODELS = {"llamacpp", "vllm", "sglang", "organization_owner", "library"}


async def confirm_free(connection: Connection, model: str, headers: Headers) -> None:
    """Raise ForklabError unless a model that has no price is free by its id, or by its server's list of models."""
    provider = connection.provider
    if provider.name in ("ollama", "openrouter"):
        return
    try:
        response = await connection.inquire(
            "GET", "/v1/models" if provider.wire.name == "anthropic" else "/models", None, headers
        )
    except Fault as fault:
        raise ForklabError(f"The API cannot be reached at {connection.address}. {fault.message}") from None
    with suppress(*MALFORMED):
        owners = {each["id"]: each["owned_by"] for each in json.loads(response.content)["data"]}
        # llama.cpp answers to any name.
        if owners and ({owners[model]} if model in owners else {*owners.values()}) <= _RUNS_ITS_MODELS:
            return
    name = model if provider.name == "anthropic" else f"{provider.name}:{model}"
    raise ForklabError(
        f"No price is known for {name!r}, and {connection.address} may be a proxy to a paid API: its list of models "
        f"(status {response.status}) is not that of a known local server. State the price in USD per million tokens, "
        f"with 0,0 if it is free: --forklab-price {name}=IN,OUT"
    )
