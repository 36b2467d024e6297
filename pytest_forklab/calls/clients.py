"""Real SDK clients whose transport is one run's log. They hold no credentials and open no socket."""

from typing import Any

import httpx2
from anthropic import Anthropic, AsyncAnthropic

from .capture.handler import RunHandler
from .capture.routes import NO_ENDPOINT, base_url
from .capture.target import HttpxTransport, Target
from .capture.variables import PLACEHOLDER_KEY
from .log import CallLog


def bound_client(log: CallLog) -> Anthropic:
    return Anthropic(**_options(log, httpx2.Client))


def bound_async_client(log: CallLog) -> AsyncAnthropic:
    return AsyncAnthropic(**_options(log, httpx2.AsyncClient))


def _options(log: CallLog, http_client: Any) -> dict[str, Any]:
    transport = HttpxTransport(httpx2, Target(RunHandler(log), log.providers))
    return {
        "api_key": PLACEHOLDER_KEY,
        "base_url": base_url(NO_ENDPOINT, log.providers["anthropic"]),
        "http_client": http_client(transport=transport, trust_env=False),
    }
