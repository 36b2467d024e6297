"""What went wrong with a call, and whether waiting can mend it."""

import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from ..records.call import Json
from ..records.files import now

MAX_ATTEMPTS = 12
MAX_WAIT = 120.0

_FATAL_TYPES = {"authentication_error": 401, "billing_error": 402, "permission_error": 403, "not_found_error": 404}
_TYPES = {**_FATAL_TYPES, "invalid_request_error": 400, "request_too_large": 413, "rate_limit_error": 429}
_ADVICE = {
    401: "The API did not accept the credentials",
    402: "The account cannot pay",
    403: "The credentials may not do this",
    404: "The API does not know the model or the address",
}


@dataclass
class Fault(Exception):
    """One failed attempt. `scope` says who gives up: nobody yet, this run, or the whole invocation."""

    type: str
    message: str
    scope: Literal["retry", "run", "all"] = "retry"
    status: int | None = None
    wait: float | None = None
    maybe_billed: bool = False

    def __str__(self) -> str:
        return f"{self.type}{f' ({self.status})' if self.status else ''}: {self.message}"

    @property
    def crowded(self) -> bool:
        return self.status in (429, 529) or self.type in ("rate_limit_error", "overloaded_error")

    @property
    def advice(self) -> str:
        return f"{_ADVICE.get(self.status or 0, 'Waiting will not mend this')}. {self}"

    def pause(self, attempt: int) -> float:
        return self.wait if self.wait is not None else min(8.0, 0.25 * 2.0**attempt) * random.uniform(0.5, 1)

    def line(self, call: Json) -> Json:
        place: Json = {key: call[key] for key in ("cell", "repeat") if key in call}
        said = {"type": self.type, "status": self.status, "message": self.message}
        return {"kind": "error", **place, "call": call.get("id"), **said, "at": now()}


def classify(body: Any, status: int | None, headers: Mapping[str, str]) -> Fault:
    """The fault in an error's body. In mid-stream or in a batch there is no status, and its type decides."""
    error = body.get("error", body) if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error}
    kind, message = str(error.get("type") or "error"), str(error.get("message") or "no message")[:1000]
    fault = Fault(kind, message, status=status or _TYPES.get(kind), wait=_wait(headers))
    spent = "spend_limit_reached" in str(body) or "usage limits" in message or "credit balance" in message
    if spent or fault.status in _FATAL_TYPES.values():
        fault.scope = "all"
    elif fault.wait is not None and fault.wait > MAX_WAIT:
        fault.scope, fault.message = "all", f"{message} (it asks for a wait of {fault.wait:.0f} s)"
    elif headers.get("x-should-retry", "true" if _passing(fault.status) else "false") == "false":
        fault.scope = "run"
    return fault


def _passing(status: int | None) -> bool:
    return status is None or status in (408, 409, 429) or status >= 500


def _wait(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    return None
