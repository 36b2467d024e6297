"""Brings the calls of an app's own clients into the call log of the current run.

A process runs one trial at a time, so the current run is one value for the whole process. Requests reach it in two
ways. The environment names a loopback endpoint, for other processes. Within this process the HTTP libraries are
diverted, because a client made at import already holds the provider's address.
"""

import os
import secrets
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext

from ...providers import Provider
from ..log import CallLog
from ..masks import TOKEN_PREFIX
from ..threads import LATE, owning
from . import diversion
from .endpoint import Endpoint, ParentHandler
from .handler import RefusingHandler, RunHandler
from .imports import refusing_at_import
from .routes import NO_ENDPOINT
from .target import Target
from .variables import PLACEHOLDER_KEY, placeholder_keys, replaced, variables

__all__ = ["capturing", "close", "placeholder_keys", "refusing", "refusing_at_import"]

_AFTER_A_RUN = RefusingHandler(LATE)
_endpoint: Endpoint | None = None
_tokens = deque[str](maxlen=1000)


@contextmanager
def capturing(log: CallLog) -> Iterator[dict[str, str]]:
    """Send every model call of this process and its children to `log`. Gives the variables for `model.env`.

    The first use in a process opens the endpoint, with one thread that waits for connections. From then until `close`,
    a call between two runs is refused.
    """
    global _endpoint
    endpoint = _endpoint = _endpoint or Endpoint()
    diversion.late_target = Target(_AFTER_A_RUN, log.providers)
    diversion.target = diversion.target or diversion.late_target
    token, handler = _token(is_live=log.source.is_live), RunHandler(log)
    env = variables(f"{endpoint.url}/{token}", token, log.providers)
    endpoint.handlers[token] = handler
    try:
        target = Target(handler, log.providers, endpoint.port, token)
        with replaced(env), diversion.diverting(target), owning(is_run=True, is_in_step=handler.is_in_step):
            yield env
    finally:
        del endpoint.handlers[token]


def _token(*, is_live: bool) -> str:
    """C's `setenv` never frees a value, so a run that cannot spend takes the token of one that ended long ago."""
    is_reused = not is_live and len(_tokens) == _tokens.maxlen
    token = _tokens[0] if is_reused else f"{TOKEN_PREFIX}{secrets.token_hex(16)}"
    if not is_live:
        _tokens.append(token)
    return token


@contextmanager
def refusing(reason: str, providers: Mapping[str, Provider], *, hide_keys: bool = True) -> Iterator[None]:
    """Answer this process's requests to `providers` with an error that gives `reason`. Opens no socket or thread.

    A client that is made meanwhile works in later runs. With `hide_keys`, the environment has neither a key nor an
    address meanwhile, so a process that is started cannot spend either.
    """
    hidden = replaced(variables(NO_ENDPOINT, PLACEHOLDER_KEY, providers)) if hide_keys else nullcontext()
    with hidden, diversion.diverting(Target(RefusingHandler(reason), providers)), owning(is_run=False):
        yield


def close() -> None:
    """After the last run: close the endpoint, end its thread, and divert only the threads that outlived a run."""
    global _endpoint
    if _endpoint:
        _endpoint.close()
        _endpoint = None
    if diversion.target and diversion.target.handler is _AFTER_A_RUN:
        diversion.target = None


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
