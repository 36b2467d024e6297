"""Where boto3, gRPC and WebSocket clients begin a call. One to a model cannot be recorded, so it is refused."""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple


class Entry(NamedTuple):
    """A method that begins a call over `protocol`. `url` gives where it goes, from the method's arguments."""

    protocol: str
    owner: type
    method: str
    url: Callable[..., object]


def _botocore(module: ModuleType) -> Iterator[Entry]:
    # This is below the hooks by which moto and Stubber answer.
    yield Entry("boto3", module.URLLib3Session, "send", lambda _, request: request.url)


def _grpc(module: ModuleType) -> Iterator[Entry]:
    def url(call: Any, *_: Any, **__: Any) -> str:
        return f"grpc://{getattr(call, '_method', b'').decode()}"

    for name, owner in vars(module).items():
        if name.endswith("MultiCallable"):
            methods = {"__call__", "with_call", "future"} & vars(owner).keys()
            yield from (Entry("gRPC", owner, method, url) for method in methods)


def _websockets(module: ModuleType) -> Iterator[Entry]:
    def url(protocol: Any) -> str:
        uri = getattr(protocol, "uri", None) or protocol.wsuri  # Renamed in websockets 15.
        return f"{'wss' if uri.secure else 'ws'}://{uri.host}:{uri.port}{uri.path}"

    if hasattr(module, "ClientProtocol"):
        yield Entry("WebSocket", module.ClientProtocol, "connect", url)


def _websocket_client(module: ModuleType) -> Iterator[Entry]:
    yield Entry("WebSocket", module.WebSocket, "connect", lambda _, url, **__: url)


def _aiohttp(module: ModuleType) -> Iterator[Entry]:
    yield Entry("WebSocket", module.ClientSession, "_ws_connect", lambda session, url, **_: session._build_url(url))


ENTRIES: dict[str, Callable[[ModuleType], Iterator[Entry]]] = {
    "botocore.httpsession": _botocore,
    "grpc._channel": _grpc,
    "grpc.aio._channel": _grpc,
    "websockets.client": _websockets,
    "websocket._core": _websocket_client,
    "aiohttp.client": _aiohttp,
}
"""By the module that defines them."""
