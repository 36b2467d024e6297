"""From the body of a successful response, plain or streamed, to a whole reply or a fault."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..providers import Wire
from ..records.call import Json
from .faults import Fault, classify
from .transport import Response

# The body is whatever a server chose to send, so reading it as the wire's format can fail in any of these ways.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def reply_in(response: Response, wire: Wire) -> Json:
    """The reply, even if the connection broke after its last byte. Raises Fault."""
    parts: list[Any] = []
    with suppress(*MALFORMED):
        content = response.content.removeprefix(b"\xef\xbb\xbf")
        if content.lstrip()[:1] == b"{":
            parts.append(reply := json.loads(content))
        else:
            parts.extend(events_in(content))
            reply = wire.assemble(parts)
        if reply and wire.is_reply(reply := wire.with_usage(reply)):
            return wire.without_echo(reply)
    for part in reversed(parts):
        with suppress(*MALFORMED):
            if error := wire.error_in(part):
                fault = classify(error, error["status"], response.headers)
                # A stream that opens with an overload is a refusal that came after the status had been sent.
                fault.maybe_billed = not (fault.is_congestion and len(parts) == 1 and "choices" not in part)
                raise fault
    raise response.cut or Fault("broken_reply", "the reply was cut short, or is not a reply", maybe_billed=True)


def events_in(content: bytes) -> Iterator[Json]:
    """The JSON objects in a stream of server-sent events. They end at the first one that is damaged."""
    data: list[bytes] = []
    for line in [*content.splitlines(), b""]:
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif data and not line:
            text, data = b"\n".join(data).strip(), []
            try:
                event = json.loads(text) if text else None
            except ValueError:  # Also OpenAI's closing "[DONE]".
                return
            if isinstance(event, dict):
                yield event
