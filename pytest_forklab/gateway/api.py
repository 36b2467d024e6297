"""The SDK client, and single attempts through it. Importing this module imports the SDK."""

import asyncio
import inspect
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import aiohttp
import anthropic
import httpx2
from anthropic.lib.credentials import WorkloadIdentityCredentials

from ..errors import ForklabError
from ..providers.anthropic_streams import assemble
from ..records.call import Json
from ..records.files import compact
from .faults import Fault, classify

LONGEST_UNSTREAMED = 21_333
TIMEOUT = httpx2.Timeout(600, connect=10)


class Api:
    """Retries are the gateway's, so that each is capped and recorded: the SDK's own are off."""

    def __init__(self, client: Any, concurrency: int) -> None:
        self._http: httpx2.AsyncClient | None = None
        self._pattern: httpx2.Request | None = None
        if client is None:
            limits = httpx2.Limits(max_connections=concurrency + 8, max_keepalive_connections=concurrency + 8)
            http = anthropic.DefaultAioHttpClient(limits=limits)
            client = _default_client(http)
            self._http = None if client.credentials else http
        self._client = client.with_options(max_retries=0, timeout=TIMEOUT)
        self._threads = None if inspect.iscoroutinefunction(client.request) else ThreadPoolExecutor(concurrency)

    async def message(self, request: Json, *, stream: bool) -> Json:
        """The reply to one request, or a Fault."""
        body, options = _wire(request)
        with self._faults():
            if stream or body["max_tokens"] > LONGEST_UNSTREAMED:
                reply = assemble(await self._events({**body, "stream": True}, options))
            else:
                reply = json.loads((await self._post(body, options)).content)
        if not is_message(reply):
            raise Fault("broken_reply", "the reply was cut short, or is not a message", maybe_billed=True)
        return reply  # type: ignore[return-value]

    async def submit_batch(self, requests: dict[str, Json]) -> str:
        wired = {custom_id: _wire(request) for custom_id, request in requests.items()}
        body = {"requests": [{"custom_id": custom_id, "params": params} for custom_id, (params, _) in wired.items()]}
        options = next(iter(wired.values()))[1]
        with self._faults():
            post = partial(self._client.post, "/v1/messages/batches", cast_to=httpx2.Response, body=body)
            return str((await self._do(partial(post, options=options))).json()["id"])

    async def batches(self, path: str) -> list[Json]:
        """The JSON values at a path below the batches endpoint: one, or for results one a line."""
        with self._faults():
            response = await self._do(partial(self._client.get, f"/v1/messages/batches{path}", cast_to=httpx2.Response))
            lines = response.content.splitlines() if path.endswith("/results") else [response.content]
            return [json.loads(line) for line in lines if line.strip()]

    async def close(self) -> None:
        await self._do(self._client.close)

    async def _post(self, body: Json, options: Json) -> httpx2.Response:
        """Building a request is half of what a call costs the SDK. With a fixed key only the body differs between
        calls, so the first request that got through is the pattern for the rest, over the SDK's own connections."""
        if self._http and self._pattern and not options:
            like = self._pattern
            request = httpx2.Request(
                "POST", like.url, headers=like.headers, content=compact(body).encode(), extensions=like.extensions
            )
            response = await self._http.send(request)
            if not response.is_success:
                is_json = "json" in response.headers.get("content-type", "")
                raise classify(response.json() if is_json else response.text, response.status_code, response.headers)
            return response
        post = partial(self._client.post, "/v1/messages", cast_to=httpx2.Response, body=body, options=options)
        response = cast(httpx2.Response, await self._do(post))
        if self._http and not (options or response.history):
            del response.request.headers["content-length"]
            self._pattern = response.request
        return response

    async def _events(self, body: Json, options: Json) -> list[Json]:
        post = partial(self._client.post, "/v1/messages", cast_to=object, body=body, options=options, stream=True)
        if self._threads:
            return list(await self._do(lambda: list(post(stream_cls=anthropic.Stream[object]))))
        return [event async for event in await post(stream_cls=anthropic.AsyncStream[object])]

    async def _do(self, action: Callable[[], Any]) -> Any:
        return await (asyncio.get_running_loop().run_in_executor(self._threads, action) if self._threads else action())

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            fault = error if isinstance(error, Fault) else _fault_of(error)
            # A proxy may echo the credentials in its error, and errors are recorded.
            for name in ("api_key", "auth_token"):
                if len(secret := getattr(self._client, name, None) or "") >= 8:
                    fault.message = fault.message.replace(secret.strip(), "[key]")
            raise fault from None


def is_message(reply: Any) -> bool:
    return (
        isinstance(reply, dict)
        and isinstance(reply.get("stop_reason"), str)
        and isinstance(reply.get("usage"), dict)
        and all(isinstance(reply["usage"].get(key), int) for key in ("input_tokens", "output_tokens"))
        and isinstance(reply.get("content"), list)
        and all(isinstance(block, dict) and "type" in block for block in reply["content"])
    )


def _wire(request: Json) -> tuple[Json, Json]:
    body = dict(request)
    if "betas" not in body:
        return body, {}
    betas = body.pop("betas")
    return body, {"params": {"beta": "true"}, "headers": {"anthropic-beta": ",".join(betas)} if betas else {}}


def _fault_of(error: Exception) -> Fault:
    if isinstance(error, anthropic.APIStatusError):
        in_stream = error.status_code == 200
        fault = classify(error.body or error.message, None if in_stream else error.status_code, error.response.headers)
        fault.maybe_billed = in_stream
        return fault
    causes: list[BaseException] = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    said = f"{type(causes[-1]).__name__}: {causes[-1]}"
    if any(isinstance(cause, anthropic.WorkloadIdentityError | Fault) for cause in causes):
        return Fault("credentials", said, "all", status=401)
    # The aiohttp transport calls a dropped connection a ConnectError too, so its own error decides where there is one.
    first = next((cause for cause in causes if isinstance(cause, aiohttp.ClientError)), None)
    never_sent = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | httpx2.ConnectError
    if any(isinstance(cause, never_sent | httpx2.ConnectTimeout) for cause in ([first] if first else causes)):
        return Fault("unreachable", said)
    if isinstance(error, anthropic.APIConnectionError | httpx2.TransportError | aiohttp.ClientError | TimeoutError):
        return Fault("connection_error", said, maybe_billed=True)
    if isinstance(error, ValueError | LookupError):
        return Fault("broken_reply", said, maybe_billed=True)
    return Fault("client_error", said, "all")


def _default_client(http: httpx2.AsyncClient) -> anthropic.AsyncAnthropic:
    try:
        client = anthropic.AsyncAnthropic(credentials=_github(), http_client=http)
    except anthropic.AnthropicError as error:
        raise ForklabError(f"There are no credentials that the SDK can use. {error}") from None
    if not (client.api_key or client.auth_token or client.credentials or "ANTHROPIC_CUSTOM_HEADERS" in os.environ):
        raise ForklabError("There are no credentials for the API. Set ANTHROPIC_API_KEY; replay and fake need none.")
    if not all(char.isascii() and char.isprintable() for char in client.api_key or client.auth_token or ""):
        raise ForklabError("The API key holds a line break or another stray character. Set it again.")
    return client


def _github() -> WorkloadIdentityCredentials | None:
    """Federation in GitHub Actions. An identity token can be exchanged only once, so each exchange fetches its own."""
    env = os.environ
    needed = ("ACTIONS_ID_TOKEN_REQUEST_URL", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
    others = ("API_KEY", "AUTH_TOKEN", "PROFILE", "IDENTITY_TOKEN", "IDENTITY_TOKEN_FILE")
    if not all(map(env.get, needed)) or any(env.get(f"ANTHROPIC_{name}") for name in others):
        return None

    def identity_token() -> str:
        url = httpx2.URL(env["ACTIONS_ID_TOKEN_REQUEST_URL"]).copy_add_param("audience", "https://api.anthropic.com")
        response = httpx2.get(url, headers={"Authorization": f"Bearer {env['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"})
        if not response.is_success:
            raise Fault("credentials", f"GitHub gave no identity token ({response.status_code})")
        return str(response.json()["value"])

    return WorkloadIdentityCredentials(
        identity_token_provider=identity_token,
        federation_rule_id=env["ANTHROPIC_FEDERATION_RULE_ID"],
        organization_id=env["ANTHROPIC_ORGANIZATION_ID"],
        service_account_id=env.get("ANTHROPIC_SERVICE_ACCOUNT_ID") or None,
        workspace_id=env.get("ANTHROPIC_WORKSPACE_ID") or None,
    )
