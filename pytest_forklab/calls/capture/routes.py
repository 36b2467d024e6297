"""Which provider a URL belongs to."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from ...providers import PRESETS, WIRES, Provider
from ..masks import TOKEN_PREFIX

NO_ENDPOINT = "http://no-run.forklab.invalid"
"""The endpoint's address where there is none. It is diverted in this process, and names no host for any other."""

_OWN = re.compile(
    rf"(?:http://127\.0\.0\.1:\d+/{TOKEN_PREFIX}\w+|{re.escape(NO_ENDPOINT)})/forklab/([^/]+)(.*)", re.DOTALL
)
_WIRE_PATHS = tuple(wire.path for wire in WIRES.values())
_CLOUD_PATH = re.compile(
    r"(/model/.+/(invoke|converse)[a-z-]*|:(stream)?(rawPredict|generateContent)|/publishers/.+/models/.+:predict\w*)$"
    # gRPC's methods, and the WebSockets that are named after them.
    r"|^/+(ws/)?(google\.ai\.generativelanguage\.\w+\.(Generative|Text|Prediction)Service"
    r"|google\.cloud\.aiplatform\.\w+\.(Prediction|LlmBidi)Service|xai_api\.(Chat|Sample|Image|Embedder))[./]",
    re.IGNORECASE,
)
_CLOUD_HOST = re.compile(
    r"([\w-]+\.)?bedrock(-agent)?-runtime(-fips)?\.[\w.-]+\.amazonaws\.com|[\w-]+\.openai\.azure\.com"
    r"|api\.(cohere\.(com|ai)|mistral\.ai|x\.ai|together\.(xyz|ai)|groq\.com|deepseek\.com|fireworks\.ai)"
)


class Route(NamedTuple):
    """A provider, and a path below its base URL."""

    provider: Provider
    path: str


def base_url(endpoint: str, provider: Provider) -> str:
    """The base URL at `endpoint` that stands for `provider`'s. It ends in /v1 where clients expect that."""
    return f"{endpoint}/forklab/{provider.name}{'' if _is_versioned(provider) else '/v1'}"


def route(method: str, url: str, providers: Mapping[str, Provider]) -> Route | None:
    """Where a request goes, or None if that is not one of `providers`, by its own address or the endpoint's."""
    url = _plain(url)
    if (own := _OWN.fullmatch(url)) and (named := providers.get(own[1])):
        path = own[2] if _is_versioned(named) else own[2].removeprefix("/v1")
        # OpenAI's two formats are two providers at one address.
        same_server = (each for each in providers.values() if each.url == named.url and each.wire.path == path)
        return Route(named if named.wire.path == path else next(same_server, named), path)
    bases = sorted(_bases(providers), key=lambda pair: -len(pair[0]))
    for base, provider in bases:
        if f"{url}/".startswith(f"{base}{provider.wire.path}/"):
            return Route(provider, url.removeprefix(base))
    for base, provider in bases:
        if url.startswith(base + ("/v1/" if _is_versioned(provider) else "/")):
            return Route(provider, url.removeprefix(base))
    # A maker's host has other paid APIs beside ours, such as Google's own. It may also serve web pages.
    for name, maker in PRESETS.items():
        if method == "POST" and url.startswith(f"https://{urlsplit(maker.url).netloc}/"):
            return Route(providers[name], urlsplit(url).path)
    return None


def is_addressed_to(provider: Provider, url: str) -> bool:
    """False for a request that names the maker's address while `provider` is at another."""
    url = _plain(url)
    return bool(_OWN.fullmatch(url)) or url.startswith(f"{_plain(provider.url)}/")


def may_be_model_call(method: str, url: str) -> bool:
    """Whether a request has the method and address of a model call. Other APIs have such paths too."""
    return method == "POST" and (urlsplit(url).path.endswith(_WIRE_PATHS) or is_cloud_call(url))


def is_cloud_call(url: str) -> bool:
    """Whether the URL alone shows a call to a paid model, in a format that cannot be recorded or at a cloud's host."""
    parts = urlsplit(url)
    return bool(_CLOUD_PATH.search(parts.path) or _CLOUD_HOST.fullmatch(parts.hostname or ""))


def _bases(providers: Mapping[str, Provider]) -> Iterator[tuple[str, Provider]]:
    """Each provider's address, and then its maker's, which an app may have written out."""
    yield from ((_plain(provider.url), provider) for provider in providers.values())
    yield from ((_plain(maker.url), providers[name]) for name, maker in PRESETS.items())


def _is_versioned(provider: Provider) -> bool:
    return provider.wire.path.startswith("/v1/")


def _plain(url: str) -> str:
    """One spelling of `url`, without credentials or query."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    host = re.sub(r"^localhost(?=:|$)", "127.0.0.1", host)
    return f"{parts.scheme}://{host}{re.sub('/+', '/', parts.path).rstrip('/')}"
