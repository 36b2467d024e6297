"""The APIs that models answer through: their wire formats, and the providers that speak them."""

from .provider import PRESETS, WIRES, Provider, known_providers, resolve
from .wire import DEFAULT_EFFORT, Wire

__all__ = ["DEFAULT_EFFORT", "PRESETS", "WIRES", "Provider", "Wire", "known_providers", "resolve"]
