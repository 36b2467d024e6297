"""Brings the calls of an app's own clients into the call log of the current run.

A process runs one trial at a time, so the current run is one value for the whole process. Requests reach it in two
ways. The environment names a loopback endpoint, for other processes. Within this process the HTTP libraries are
diverted, because a client made at import already holds the provider's address.
"""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ...providers import Provider
from . import diversion
from .endpoint import Endpoint, ParentHandler
from .handler import CallLog, RefusingHandler, RunHandler
from .routes import NO_ENDPOINT
from .target import Target
from .variables import PLACEHOLDER_KEY, replaced, variables

__all__ = ["capturing", "close", "refusing"]

_endpoint: Endpoint | None = None


@contextmanager
def capturing(log: CallLog) -> Iterator[dict[str, str]]:
    """Send every model call of this process and its children to `log`. Gives the variables for `model.env`.

    The first use in a process opens the endpoint, with one thread that waits for connections until `close`.
    """
    global _endpoint
    endpoint = _endpoint = _endpoint or Endpoint()
    token, handler = f"forklab-{secrets.token_hex(16)}", RunHandler(log)
    env = variables(endpoint.url, token, log.providers)
    endpoint.handlers[token] = handler
    try:
        with replaced(env), diversion.diverting(Target(handler, log.providers, endpoint.port, token)):
            yield env
    finally:
        del endpoint.handlers[token]


@contextmanager
def refusing(reason: str, providers: Mapping[str, Provider]) -> Iterator[None]:
    """Answer every request to one of `providers` with an error that gives `reason`. Opens no socket or thread.

    A client that is made meanwhile works in later runs. A process that is started meanwhile gets no key or address.
    """
    target = Target(RefusingHandler(reason), providers)
    with replaced(variables(NO_ENDPOINT, PLACEHOLDER_KEY, providers)), diversion.diverting(target):
        yield


def close() -> None:
    """Close the endpoint and end its thread, as before a fork. The next run opens another."""
    global _endpoint
    if _endpoint:
        _endpoint.close()
        _endpoint = None


def _after_fork() -> None:
    """The endpoint and the call log stay the parent's. A child that a trial forks sends its requests there."""
    global _endpoint
    if _endpoint:
        _endpoint.socket.close()
        _endpoint = None
    if (target := diversion.target) and target.port:
        diversion.target = Target(ParentHandler(target.port, target.token), target.providers, target.port, target.token)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
