"""What the two ways of reaching a provider have in common: plain HTTP, and Anthropic's SDK."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from pydantic_core import PydanticSerializationError, to_json

from ..errors import ForklabError
from ..providers.headers import Headers
from ..records.call import Json
from ..records.files import compact
from .faults import Fault

CONNECT_SECONDS = 10.0
STREAM_IDLE_SECONDS = 600.0


@dataclass(slots=True)
class Response:
    """An HTTP response. `cut` is the fault that ended its body early, if one did."""

    status: int
    headers: Mapping[str, str]
    content: bytes
    cut: Fault | None = None


class Transport(Protocol):
    """Makes single attempts. Retries are the gateway's, so that each is capped and recorded."""

    url: str
    has_batches: bool
    headers: Headers

    async def request(
        self, method: str, path: str, body: Json | None, *, headers: Headers, seconds: float, max_bytes: float
    ) -> Response:
        """Send `body` to `path` below the base URL, and read up to `max_bytes` within `seconds`. Raises Fault.

        `headers` are added to the transport's own, or replace them.
        """

    async def close(self) -> None:
        """Close the connections."""


def encode(body: Json) -> bytes:
    """A request's bytes. The API refuses a lone surrogate, even one that it sent, so that goes out as `?`."""
    try:
        return to_json(body)  # Seven times as fast on a long history.
    except (PydanticSerializationError, ValueError):
        return compact(body).encode(errors="replace")


def check_headers(headers: Headers) -> None:
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            what = "The API key" if name == "authorization" else f"The header {name}"
            raise ForklabError(f"{what} holds a line break or another stray character. Set it again.")


def too_slow(seconds: float) -> Fault:
    return Fault("timeout", f"the reply stalled, or was not whole after {seconds:.0f} s", maybe_billed=True)


def too_large(max_bytes: float) -> Fault:
    return Fault("reply_too_large", f"the reply is larger than {max_bytes / 1e6:g} MB", "run", maybe_billed=True)
