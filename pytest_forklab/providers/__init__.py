"""The APIs that models answer through: their wire formats, and the providers that speak them."""

from .provider import WIRES, Provider, known_providers, resolve
from .wire import DEFAULT_EFFORT, Wire

__all__ = ["DEFAULT_EFFORT", "WIRES", "Provider", "Wire", "known_providers", "resolve"]
