"""Real SDK clients whose transport is one run's log. They hold no credentials and open no socket."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2
from anthropic import Anthropic, AsyncAnthropic

from ..providers.anthropic_streams import spell_out
from .log import CallLog

_UNCONNECTED: dict[str, Any] = {"api_key": "forklab", "base_url": "http://127.0.0.1:9", "max_retries": 0}
_UNBOUNDED = {
    "thread": "the history would be on the server, out of the records and the cap",
    "fallbacks": "the cap cannot know which models would be billed",
}


class _Client(Anthropic):
    _supports_message_threads = False  # The SDK's tool runner then sends the whole history, as it does to Bedrock.


class _AsyncClient(AsyncAnthropic):
    _supports_message_threads = False


def bound_client(log: CallLog, scorer: str | None) -> Anthropic:
    transport = httpx2.MockTransport(lambda request: _prepare(log, scorer, request)())
    return _Client(**_UNCONNECTED, http_client=httpx2.Client(transport=transport, trust_env=False))


def bound_async_client(log: CallLog, scorer: str | None) -> AsyncAnthropic:
    async def respond(request: httpx2.Request) -> httpx2.Response:
        # A thread of its own, since the loop's pool would let only a handful of calls overlap.
        apart = ThreadPoolExecutor(1)
        try:
            return await asyncio.wrap_future(apart.submit(_prepare(log, scorer, request)))
        finally:
            apart.shutdown(wait=False)

    transport = httpx2.MockTransport(respond)
    return _AsyncClient(**_UNCONNECTED, http_client=httpx2.AsyncClient(transport=transport, trust_env=False))


def _prepare(log: CallLog, scorer: str | None, request: httpx2.Request) -> Callable[[], httpx2.Response]:
    if (request.method, request.url.path) != ("POST", "/v1/messages"):
        log.refuse(f"model.client carries only Messages calls, not {request.method} {request.url.path}.")
    body = json.loads(request.content)
    for field in filter(body.get, _UNBOUNDED):
        log.refuse(f"model.client does not carry `{field}`: {_UNBOUNDED[field]}.")
    stream = bool(body.pop("stream", False))
    betas = sorted({beta.strip() for beta in request.headers.get("anthropic-beta", "").split(",")} - {""})
    if betas or "beta" in request.url.params:
        body["betas"] = betas
    wait = log.prepare(log.providers["anthropic"], body, scorer=scorer, stream=stream)

    def respond() -> httpx2.Response:
        reply = wait().reply
        kind, text = ("text/event-stream", spell_out(reply)) if stream else ("application/json", json.dumps(reply))
        return httpx2.Response(200, headers={"content-type": kind}, content=text.encode())

    return respond
