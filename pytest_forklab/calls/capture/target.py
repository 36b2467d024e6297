"""Hands the requests of clients in this process to a handler, with no socket between them."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NoReturn
from urllib.parse import urlsplit

from ...errors import ForklabError
from ...providers import Provider
from ...providers.headers import client_headers
from ..stop import Stop
from .handler import Handler, HttpRequest, HttpResponse
from .routes import is_cloud_call, may_be_model_call, route

MAX_REFUSALS = 3


@dataclass
class Target:
    """Where diverted requests go. `port` and `token` lead to the same run through the endpoint, if a run is open."""

    handler: Handler
    providers: Mapping[str, Provider]
    port: int | None = None
    token: str = ""
    _thread: int = field(default_factory=threading.get_ident)
    _refusals: dict[HttpRequest, int] = field(default_factory=dict)

    def may_want(self, method: str, url: str) -> bool:
        """Whether a request may be for a model. Only then is its body read, for `wants`."""
        return may_be_model_call(method, url) or route(method, url, self.providers) is not None

    def wants(self, request: HttpRequest) -> bool:
        """Whether a request is for a provider, or is a model call to a server that the handler will refuse."""
        if route(request.method, request.url, self.providers):
            return True
        if self.handler.is_in_step() and urlsplit(request.url).hostname in ("127.0.0.1", "localhost", "::1"):
            return False  # The app under experiment may itself speak a model's format.
        return may_be_model_call(request.method, request.url) and (
            b'"model"' in request.body or is_cloud_call(request.url)
        )

    def respond(self, request: HttpRequest) -> HttpResponse:
        try:
            return self.handler.prepare(request, lambda: False)()
        except Stop as stop:
            return self._stopped(request, stop)

    def refuse(self, request: HttpRequest) -> NoReturn:
        """For a request that the handler will refuse, from a client that cannot be given a response."""
        raise ForklabError(json.loads(self.respond(request).body)["error"]["message"])

    async def respond_async(self, request: HttpRequest) -> HttpResponse:
        import asyncio
        from concurrent.futures import Future

        def finish(wait: Callable[[], HttpResponse]) -> None:
            try:
                response.set_result(wait())
            except BaseException as error:
                response.set_exception(error)

        response: Future[HttpResponse] = Future()
        response.set_running_or_notify_cancel()
        awaited = asyncio.wrap_future(response)
        try:
            # A thread of its own, since the loop's pool would let only a handful of calls overlap.
            threading.Thread(target=finish, args=[self.handler.prepare(request, awaited.cancelled)]).start()
            return await awaited
        except Stop as stop:
            return self._stopped(request, stop)

    def _stopped(self, request: HttpRequest, stop: Stop) -> HttpResponse:
        # Raised in the trial's own thread, a stop ends it at once. It would kill a worker thread of the app's and leave
        # the trial waiting for it, so a worker gets an error that it can handle, unless it only keeps retrying.
        self._refusals[request] = count = self._refusals.get(request, 0) + 1
        if threading.get_ident() == self._thread or count > MAX_REFUSALS:
            raise stop
        return self.handler.error_for(stop)


class HttpxTransport:
    """A sync and async transport of `httpx`, which is that module or httpx2. `other` gets what is not for a model.

    Without `other`, the target gets every request.
    """

    def __init__(self, httpx: ModuleType, target: Target, other: Any = None) -> None:
        self._httpx, self._target, self._other = httpx, target, other

    def handle_request(self, request: Any) -> Any:
        if self._may_want(request) and (ours := self._read(request, request.read())):
            return self._write(self._target.respond(ours))
        return self._other.handle_request(request)

    async def handle_async_request(self, request: Any) -> Any:
        if self._may_want(request) and (ours := self._read(request, await request.aread())):
            return self._write(await self._target.respond_async(ours))
        return await self._other.handle_async_request(request)

    def close(self) -> None:
        """There is nothing to close."""

    async def aclose(self) -> None:
        """There is nothing to close."""

    def _may_want(self, request: Any) -> bool:
        return self._other is None or self._target.may_want(request.method, str(request.url))

    def _read(self, request: Any, body: bytes) -> HttpRequest | None:
        ours = HttpRequest(request.method, str(request.url), client_headers(request.headers.items()), body)
        return ours if self._other is None or self._target.wants(ours) else None

    def _write(self, response: HttpResponse) -> Any:
        return self._httpx.Response(
            response.status, headers=response.headers, stream=self._httpx.ByteStream(response.body)
        )
