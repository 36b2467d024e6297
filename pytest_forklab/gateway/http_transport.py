"""Plain HTTP for a plain key. It sends what the makers' SDKs send, without the seconds that importing one takes."""

import os
import socket
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network
from urllib.request import getproxies

import aiohttp
from yarl import URL

from ..errors import ForklabError
from ..providers import Provider
from ..providers.headers import Headers
from ..records.call import Json
from .credentials import Credentials, basic_authorization
from .faults import Fault, classify
from .transport import CONNECT_SECONDS, STREAM_IDLE_SECONDS, Response, check_headers, encode, too_large, too_slow

ANTHROPIC_VERSION = "2026-10-21"
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
# Networks drop a connection that is silent for minutes, as that of a long call is. macOS renames the first.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}


class HttpTransport:
    """Reads custom headers, proxies and certificates from the environment when it is made, as the SDKs do."""

    def __init__(self, provider: Provider, key: str | None, credentials: Credentials) -> None:
        self.url = provider.url
        self.has_batches = provider.wire.name == "anthropic"
        self._base = URL(provider.url).with_user(None)
        self.headers: Headers = _headers(provider, key)
        self._proxy = _proxy_for(self._base)
        self._tls = _certificates() if "https" in (self._base.scheme, self._proxy and self._proxy.scheme) else None
        self._session: aiohttp.ClientSession | None = None
        credentials.add_headers(self.headers)

    async def request(
        self, method: str, path: str, body: Json | None, *, headers: Headers, seconds: float, max_bytes: float
    ) -> Response:
        self._session = self._session or self._open()
        headers = {**self.headers, **headers} if headers else self.headers
        idle = STREAM_IDLE_SECONDS if body and body.get("stream") else None
        timeout = aiohttp.ClientTimeout(seconds, sock_connect=CONNECT_SECONDS, sock_read=idle)
        url, data = _joined(self._base, path), None if body is None else encode(body)
        try:
            response = await self._session.request(
                method, url, data=data, headers=headers, timeout=timeout, proxy=self._proxy
            )
        except (aiohttp.ClientError, OSError) as error:
            raise fault_of(error, seconds) from None
        chunks, size, cut = [], 0, None
        async with response:
            try:
                while chunk := await response.content.readany():
                    chunks.append(chunk)
                    size += len(chunk)
                    if size > max_bytes:
                        raise too_large(max_bytes)
            except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
                cut = fault_of(error, seconds)
        return Response(response.status, response.headers, b"".join(chunks), cut)

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        # Many servers close an idle connection after 5 s. A call sent on one just then would count as lost.
        connector = aiohttp.TCPConnector(limit=0, ssl=self._tls or True, keepalive_timeout=4, socket_factory=_socket)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def fault_of(error: BaseException, seconds: float) -> Fault:
    """The fault for an error of aiohttp's. A request that never left cannot have been billed."""
    said = f"{type(error).__name__}: {error}"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return classify({"type": "proxy_error", "message": error.message}, error.status, {})
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError | aiohttp.TooManyRedirects):
        return Fault("bad_address", said, "all")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return Fault("certificate", f"{said}. Name your network's certificates in SSL_CERT_FILE", "all")
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return Fault("unreachable", said)
    return too_slow(seconds) if isinstance(error, TimeoutError) else Fault("connection_error", said, maybe_billed=True)


def _headers(provider: Provider, key: str | None) -> dict[str, str]:
    headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "pytest-forklab"}
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    if provider.wire.name == "anthropic":
        lines = (line.partition(":") for line in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n"))
        headers["anthropic-version"] = ANTHROPIC_VERSION
        headers |= {name.strip(): value.strip() for name, colon, value in lines if colon}
    elif provider.name in ("openai", "openai-chat"):
        headers |= {name: os.environ[variable] for name, variable in _OPENAI_HEADERS.items() if os.getenv(variable)}
    if basic := basic_authorization(provider.url):
        headers["Authorization"] = basic
    headers = {name.lower(): value for name, value in headers.items()}
    check_headers(headers)
    return headers


@lru_cache(maxsize=64)
def _joined(base: URL, path: str) -> URL:
    below = URL(path, encoded=True)
    url = base.with_path(base.raw_path.rstrip("/") + below.raw_path, encoded=True)
    return url.with_query([*base.query.items(), *below.query.items()])


def _proxy_for(url: URL) -> URL | None:
    proxies: Mapping[str, str] = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or any(_is_exempt(url, entry.strip().lower()) for entry in proxies.get("no", "").split(",")):
        return None
    with suppress(ValueError):
        address = URL(proxy if "://" in proxy else f"http://{proxy}")
        if address.scheme in ("http", "https") and address.host:
            return address
    raise ForklabError(
        f"The proxy in {url.scheme.upper()}_PROXY or ALL_PROXY is not an http:// or https:// address. "
        "For a SOCKS proxy, give an SDK client of your own through pytest_forklab_client."
    )


def _is_exempt(url: URL, entry: str) -> bool:
    """Whether an entry of NO_PROXY covers `url`. urllib's own check knows neither networks nor `*.`."""
    host = url.host or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    if "://" in entry:
        return entry.removesuffix(f":{url.port}") == f"{url.scheme}://{host}"
    name = entry.removesuffix(f":{url.port}").strip("[]")
    domain = name.lstrip("*.")
    return entry == "*" or host == name or (bool(domain) and host.endswith(f".{domain}"))


def _certificates() -> ssl.SSLContext | None:
    """The certificates to trust, or None for OpenSSL's own, which aiohttp has loaded already."""
    file, folder = os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")
    if not (file or folder) and sys.platform in ("win32", "darwin"):
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not (file or folder):
        return None
    try:
        return ssl.create_default_context(cafile=file or None, capath=None if file else folder or None)
    except OSError as error:
        raise ForklabError(f"The certificates in SSL_CERT_FILE ({file}) cannot be read: {error}") from None


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made
