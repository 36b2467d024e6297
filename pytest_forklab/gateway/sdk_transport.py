"""Anthropic's SDK, for every credential but a plain key. Importing this module imports the SDK, which takes seconds."""

import asyncio
import inspect
import json
import os
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import anthropic
import httpx2
from anthropic.lib.credentials import WorkloadIdentityCredentials

from ..errors import ForklabError
from ..providers.headers import Headers
from ..records.call import Json
from ..records.files import dumps
from .account import NoCredentials
from .credentials import Credentials
from .faults import Fault, classify
from .transport import CONNECT_SECONDS, STREAM_IDLE_SECONDS, Response, encode, too_large, too_slow

AUDIENCE = "https://api.anthropic.com"


class SdkTransport:
    """Sends through `client`, sync or async, or if that is None through the one that the environment describes."""

    def __init__(self, client: Any, concurrency: int, credentials: Credentials) -> None:
        client = client or _default_client(concurrency, credentials)
        if not hasattr(client, "with_options"):
            raise ForklabError(f"pytest_forklab_client must return a client of Anthropic's SDK, not {type(client)}.")
        self.url = str(client.base_url).rstrip("/")
        first_party = isinstance(client, anthropic.Anthropic | anthropic.AsyncAnthropic)
        self.has_batches = first_party and client.messages.batches is not None
        self._client, self._credentials = client.with_options(max_retries=0), credentials
        self._threads = None if inspect.iscoroutinefunction(client.request) else ThreadPoolExecutor(concurrency + 8)
        self.headers: Headers = {name.lower(): value for name, value in client.default_headers.items()}
        credentials.add_headers(self.headers)
        for name in ("api_key", "auth_token", "access_token", "aws_secret_key", "aws_session_token"):
            credentials.add(getattr(client, name, None))

    async def request(
        self, method: str, path: str, body: Json | None, *, headers: Headers, seconds: float, max_bytes: float
    ) -> Response:
        idle = STREAM_IDLE_SECONDS if body and body.get("stream") else seconds
        options: Json = {"timeout": httpx2.Timeout(idle, connect=CONNECT_SECONDS)}
        options |= {"headers": headers} if headers else {}
        attempt = partial(self._attempt, method, path, body and json.loads(encode(body)), options)
        try:
            async with asyncio.timeout(seconds):
                response = await attempt()
                # The SDK has dropped the token that was refused, and gets a new one for the next request.
                if response.status == 401 and getattr(self._client, "credentials", None):
                    response = await attempt()
        except Exception as error:
            raise _fault_of(error, seconds) from None
        if len(response.content) > max_bytes:
            raise too_large(max_bytes)
        return response

    async def close(self) -> None:
        await self._do(self._client.close)
        if self._threads:
            self._threads.shutdown(wait=False)

    async def _attempt(self, method: str, path: str, body: Json | None, options: Json) -> Response:
        send = partial(self._client.post, body=body) if method == "POST" else self._client.get
        try:
            if body and body.get("stream"):
                response, content = await self._stream(partial(send, path, cast_to=object, options=options))
            else:
                response = await self._do(partial(send, path, cast_to=httpx2.Response, options=options))
                content = response.content
        except anthropic.APIStatusError as error:
            response, content = error.response, dumps(error.body or error.message).encode()
        sent = response.request.headers  # A token that the SDK has fetched shows only here.
        self._credentials.add(sent.get("authorization", "").partition("Bearer ")[2])
        self._credentials.add(sent.get("x-amz-security-token"))
        return Response(response.status_code, response.headers, content)

    async def _stream(self, post: Callable[..., Any]) -> tuple[httpx2.Response, bytes]:
        """The SDK decodes the events, since Bedrock frames them in its own way. They go on as server-sent events."""
        kind = anthropic.Stream[object] if self._threads else anthropic.AsyncStream[object]
        stream, events = await self._do(partial(post, stream=True, stream_cls=kind)), list[object]()
        try:
            if self._threads:
                await self._do(partial(events.extend, stream))
            else:
                async for event in stream:
                    events.append(event)
        except anthropic.APIStatusError as error:
            events.append(error.body)
        return stream.response, "".join(f"data: {dumps(event)}\n\n" for event in events).encode()

    async def _do(self, action: Callable[[], Any]) -> Any:
        return await (asyncio.get_running_loop().run_in_executor(self._threads, action) if self._threads else action())


def _fault_of(error: Exception, seconds: float) -> Fault:
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    said = f"{type(causes[-1]).__name__}: {causes[-1]}"
    for cause in causes:
        if isinstance(cause, anthropic.WorkloadIdentityError):
            status = cause.status_code or 0
            passing = status in (408, 429) or status >= 500 or isinstance(cause, anthropic.APIConnectionError)
            return Fault("token_exchange", str(cause)) if passing else Fault("credentials", str(cause), "all", 401)
    # The SDK's aiohttp client calls a dropped connection a ConnectError too, so aiohttp's own error decides there.
    if first := next((cause for cause in causes if type(cause).__module__.startswith("aiohttp")), None):
        from .http_transport import fault_of

        return fault_of(first, seconds)
    for cause in causes:
        if isinstance(cause, httpx2.ProxyError):
            status_text = str(cause)[:3]
            return classify(said, int(status_text), {}) if status_text.isdigit() else Fault("unreachable", said)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            untrusted = any(isinstance(each, ssl.SSLCertVerificationError) for each in causes)
            return Fault("certificate", said, "all") if untrusted else Fault("unreachable", said)
        if isinstance(cause, httpx2.InvalidURL | httpx2.UnsupportedProtocol | httpx2.LocalProtocolError):
            return Fault("client_error", said, "all")
    if isinstance(error, TimeoutError | anthropic.APITimeoutError):
        return too_slow(seconds)
    if isinstance(error, anthropic.APIConnectionError | httpx2.TransportError):
        return Fault("connection_error", said, maybe_billed=True)
    if isinstance(error, ValueError | LookupError):
        return Fault("broken_reply", said, maybe_billed=True)
    return Fault("client_error", said, "all")


def _default_client(concurrency: int, credentials: Credentials) -> anthropic.AsyncAnthropic:
    limits = httpx2.Limits(max_connections=concurrency + 8, max_keepalive_connections=concurrency + 8)
    credentials.add(os.getenv("ANTHROPIC_IDENTITY_TOKEN"))
    try:
        http = anthropic.DefaultAsyncHttpxClient(limits=limits)
        client = anthropic.AsyncAnthropic(credentials=_github(credentials), http_client=http)
    except anthropic.AnthropicError as error:
        raise NoCredentials(f"There are no credentials that the SDK can use. {error}") from None
    if not (client.credentials or os.getenv("ANTHROPIC_CUSTOM_HEADERS")):
        raise NoCredentials("There are no credentials for the API. Set ANTHROPIC_API_KEY; replay and fake need none.")
    return client


def _github(credentials: Credentials) -> WorkloadIdentityCredentials | None:
    """Federation in GitHub Actions. An identity token can be exchanged only once, so each exchange fetches its own."""
    env = dict(os.environ)
    needed = ("ACTIONS_ID_TOKEN_REQUEST_URL", "ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_ORGANIZATION_ID")
    others = ("PROFILE", "IDENTITY_TOKEN", "IDENTITY_TOKEN_FILE")
    if not all(map(env.get, needed)) or any(env.get(f"ANTHROPIC_{name}") for name in others):
        return None
    request_token = env.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "")
    credentials.add(request_token)

    def identity_token() -> str:
        url = httpx2.URL(env["ACTIONS_ID_TOKEN_REQUEST_URL"]).copy_add_param("audience", AUDIENCE)
        response = httpx2.get(url, headers={"Authorization": f"Bearer {request_token}"})
        if not response.is_success:
            status = response.status_code
            raise anthropic.WorkloadIdentityError(f"GitHub gave no identity token ({status})", status_code=status)
        credentials.add(token := str(response.json()["value"]))
        return token

    return WorkloadIdentityCredentials(
        identity_token_provider=identity_token,
        federation_rule_id=env["ANTHROPIC_FEDERATION_RULE_ID"],
        organization_id=env["ANTHROPIC_ORGANIZATION_ID"],
        service_account_id=env.get("ANTHROPIC_SERVICE_ACCOUNT_ID") or None,
        workspace_id=env.get("ANTHROPIC_WORKSPACE_ID") or None,
    )
