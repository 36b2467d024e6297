"""What went wrong with an attempt, and whether waiting can mend it."""

import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from ..records.call import Json
from ..records.files import now

MAX_ATTEMPTS = 12
LONGEST_WAIT = 900.0
"""Seconds for which a provider may refuse every call, or ask for a pause, before the invocation stops."""

_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "context_length_exceeded": 400,
    "invalid_prompt": 400,
}
_ADVICE = {
    401: "The API did not accept the credentials",
    402: "The account cannot pay",
    403: "The credentials may not do this",
    404: "The API does not know the model or the address",
    407: "The proxy did not accept its credentials",
}
# The APIs tell some of these from an ordinary 400 or 429 by their wording alone.
_OUT_OF_CREDIT = ("spend_limit_reached", "insufficient_quota", "billing_hard_limit", "usage limits", "credit balance")
_ABOVE_THE_WHOLE_LIMIT = "Request too large"
_jitter = random.Random()


@dataclass
class Fault(Exception):
    """One failed attempt. `scope` says who gives up: nobody yet, this run, or the whole invocation."""

    type: str
    message: str
    scope: Literal["retry", "run", "all"] = "retry"
    status: int | None = None
    wait: float | None = None
    maybe_billed: bool = False
    request_id: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        status = f" ({self.status})" if self.status else ""
        return f"{self.type}{status}: {self.message}" + (f" [{self.request_id}]" if self.request_id else "")

    @property
    def is_congestion(self) -> bool:
        """Whether the provider is rate limiting or overloaded, which concerns every call and not this one."""
        return self.scope == "retry" and self.status in (429, 503, 529)

    @property
    def advice(self) -> str:
        return f"{_ADVICE.get(self.status or 0, 'Waiting will not mend this')}. {self}"

    def pause(self, attempt: int) -> float:
        """Seconds to wait after this many attempts."""
        backoff = min(8.0, 0.25 * 2.0 ** min(attempt, 5)) * _jitter.uniform(0.5, 1)
        return backoff if self.wait is None else self.wait

    def line(self, call: Json) -> Json:
        """The journal's `error` line, for the call whose line is `call`."""
        place: Json = {key: call[key] for key in ("cell", "repeat") if key in call}
        said = {"type": self.type, "status": self.status, "message": self.message, "request_id": self.request_id}
        return {"kind": "error", **place, "call": call.get("id"), **said, "at": now()}


def classify(body: Any, status: int | None, headers: Mapping[str, str]) -> Fault:
    """The fault in an error's body. In mid-stream or in a batch there is no status, and the error's type decides."""
    body = body[0] if isinstance(body, list) and body else body  # Google wraps its errors in a list.
    error = body.get("error", body) if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error}
    kind, message = str(error.get("type") or "error")[:100], str(error.get("message") or "no message")[:1000]
    status = status or _STATUSES.get(kind)
    request_id = headers.get("request-id") or headers.get("x-request-id")
    request_id = request_id or (body.get("request_id") if isinstance(body, dict) else None)
    fault = Fault(kind, message, status=status, wait=_wait(headers), headers=headers)
    fault.request_id = str(request_id)[:100] if request_id else None
    fault.maybe_billed = status in (504, 524)  # A proxy gave up, and the model behind it may have gone on.
    passing = status is None or status in (408, 409, 429) or status >= 500
    if status in _ADVICE or any(words in str(error) for words in _OUT_OF_CREDIT):
        fault.scope = "all"
    elif fault.wait is not None and fault.wait > LONGEST_WAIT:
        fault.scope, fault.message = "all", f"{message} (it asks for a wait of {fault.wait:.0f} s)"
    elif message.startswith(_ABOVE_THE_WHOLE_LIMIT) or headers.get("x-should-retry", str(passing)).lower() == "false":
        fault.scope = "run"
    return fault


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
