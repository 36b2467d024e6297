"""A strict stand-in for the Messages API on loopback. It shares no code with the product, and keeps its own bill."""

from .models import Model
from .server import StandIn

__all__ = ["Model", "StandIn"]
