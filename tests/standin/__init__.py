"""A strict stand-in for Anthropic's and OpenAI's APIs. It shares no code with the product, and keeps its own bill."""

from .limits import RequestLimit
from .models import Model
from .server import StandIn

__all__ = ["Model", "RequestLimit", "StandIn"]
