"""The providers that a model id can name."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import ForklabError
from .anthropic import AnthropicWire
from .openai_chat import ChatWire
from .openai_responses import ResponsesWire
from .wire import Wire

WIRES: Mapping[str, Wire] = {
    "anthropic": AnthropicWire(),
    "openai-responses": ResponsesWire(),
    "openai-chat": ChatWire(),
}


class Preset(NamedTuple):
    """A provider that needs no configuration. `url_variable` overrides the maker's `url`."""

    wire: str
    url: str
    url_variable: str
    key_variables: tuple[str, ...]


PRESETS = {
    "anthropic": Preset("anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)),
    "openai": Preset("openai-responses", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "openai-chat": Preset("openai-chat", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "google": Preset(
        "openai-chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GOOGLE_BASE_URL",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "openrouter": Preset("openai-chat", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", ("OPENROUTER_API_KEY",)),
    "ollama": Preset("openai-chat", "http://localhost:11434/v1", "OLLAMA_BASE_URL", ()),
}
_ENDPOINT = re.compile(r"(?P<name>[A-Za-z][\w-]*)\s*=\s*(?P<url>\S+)(\s+(?P<key_variable>\S+))?")
# A model's own name may have a colon: an ARN, a version or path before it (`...-v1:0`, `phi3:mini`), or a tag after it.
_NAME_WITH_COLON = re.compile(
    r"arn:|[^:]*[\d./][^:]*:|[^:]*:(\d|(q|v|fp)\d|(latest|instruct|chat|text|code|cloud|mini)\b)", re.IGNORECASE
)


@dataclass(frozen=True)
class Provider:
    """A server that answers in one wire format. `name` is the prefix of its model ids, and `url` its base URL."""

    name: str
    wire: Wire
    url: str = field(repr=False)
    key_variable: str | None

    @property
    def address(self) -> str:
        """The base URL without credentials or query, as it is recorded and shown."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")

    @property
    def is_default(self) -> bool:
        """Whether the address is the maker's own."""
        return self.name in PRESETS and self.address == PRESETS[self.name].url

    @property
    def is_local(self) -> bool:
        """Whether the server runs on this machine."""
        host = urlsplit(self.url).hostname or ""
        try:
            return ip_address(host).is_loopback
        except ValueError:
            return host == "localhost"


def known_providers(environ: Mapping[str, str], endpoint_lines: Iterable[str] = ()) -> dict[str, Provider]:
    """The providers by name: the presets, at the addresses in `environ`, and those of `forklab_endpoints`."""
    providers = {}
    for name, preset in PRESETS.items():
        keys = [*filter(environ.get, preset.key_variables), *preset.key_variables, None]
        url = environ.get(preset.url_variable, "").strip() or preset.url
        providers[name] = Provider(name, WIRES[preset.wire], url.rstrip("/"), keys[0])
    for number, line in enumerate(endpoint_lines, 1):
        provider = _endpoint(line, number)
        if preset_of_name := PRESETS.get(provider.name):
            raise ForklabError(
                f"forklab_endpoints cannot redefine {provider.name}. "
                f"Set {preset_of_name.url_variable}, or choose another name."
            )
        if provider.name in providers:
            raise ForklabError(f"forklab_endpoints has {provider.name} twice.")
        providers[provider.name] = provider
    return providers


def _endpoint(line: str, number: int) -> Provider:
    """The provider on one line. Errors do not quote the line, since it may hold a key."""
    match = _ENDPOINT.fullmatch(line.strip())
    if not match:
        raise ForklabError(
            f"Line {number} of forklab_endpoints is not NAME=URL [KEY_VARIABLE], "
            "as in groq=https://api.groq.com/openai/v1 GROQ_API_KEY."
        )
    name, url, key_variable = match["name"], match["url"].rstrip("/"), match["key_variable"]
    if not re.fullmatch(r"https?://([^/?#]*@)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[^?#]*)?", url):
        raise ForklabError(
            f"The URL of {name} in forklab_endpoints must be http(s)://HOST[:PORT][/PATH], with no query."
        )
    if key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_variable):
        raise ForklabError(
            f"After the URL of {name}, forklab_endpoints takes the upper-case name of an environment variable, "
            "never the key itself."
        )
    wire = WIRES["openai-responses" if url.endswith("/responses") else "openai-chat"]
    return Provider(name, wire, url.removesuffix(wire.path), key_variable)


def resolve(model_id: str, providers: Mapping[str, Provider]) -> tuple[Provider, str]:
    """The provider of `model_id`, and the model's name there. An id without a provider's prefix is Anthropic's."""
    prefix, colon, name = model_id.partition(":")
    if colon and prefix in providers:
        if not name.strip():
            raise ForklabError(f"The model id {model_id!r} has no model's name after its provider.")
        return providers[prefix], name
    nearest = get_close_matches(prefix.lower(), providers, 1, 0.8) if colon and not name[:1].isdigit() else []
    if nearest or (colon and not _NAME_WITH_COLON.match(model_id)):
        remedy = (
            f"Did you mean {nearest[0]}:{name}?"
            if nearest
            else f"Use {', '.join(providers)}, or add it to the ini key forklab_endpoints."
        )
        raise ForklabError(
            f"There is no provider {prefix!r}. {remedy} "
            f"If the whole id is a model's name at Anthropic's address, write anthropic:{model_id}."
        )
    return providers["anthropic"], model_id
