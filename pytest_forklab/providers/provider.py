"""The providers that a model id can name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from .anthropic import AnthropicWire
from .wire import Wire

WIRES: Mapping[str, Wire] = {wire.name: wire for wire in (AnthropicWire(),)}

# name: (wire, the maker's address, the variable that overrides it, the variable with the key)
_PRESETS = {
    "anthropic": ("anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
}


@dataclass(frozen=True)
class Provider:
    """A server that answers in one wire format. `name` is the prefix of its model ids, and `url` its base URL."""

    name: str
    wire: Wire
    url: str
    key_variable: str | None

    @property
    def address(self) -> str:
        """The base URL without credentials or query, as it is recorded and shown."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".rstrip("/")

    @property
    def is_default(self) -> bool:
        """Whether the address is the maker's own."""
        return self.name in _PRESETS and self.address == _PRESETS[self.name][1]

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
    return {
        name: Provider(name, WIRES[wire], environ.get(url_variable) or url, key_variable)
        for name, (wire, url, url_variable, key_variable) in _PRESETS.items()
    }


def resolve(model_id: str, providers: Mapping[str, Provider]) -> tuple[Provider, str]:
    """The provider of `model_id`, and the model's name there. An id without a provider's prefix is Anthropic's."""
    prefix, colon, name = model_id.partition(":")
    if colon and prefix in providers:
        return providers[prefix], name
    return providers["anthropic"], model_id
