"""`recorded`: for whatever a trial does that touches the outside world, or varies."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, overload

from ..calls.log import CallLog
from ..calls.threads import LATE, is_late
from ..errors import ForklabError
from ..records.call import Json
from ..records.files import as_json
from .source_digest import source_digest

F = TypeVar("F", bound=Callable[..., Any])


@overload
def recorded(function: F, *, fake: Callable[..., Any] | None = None) -> F: ...
@overload
def recorded(*, fake: Callable[..., Any] | None = None) -> Callable[[F], F]: ...
def recorded(function: Any = None, *, fake: Callable[..., Any] | None = None) -> Any:
    """Wrap a search, a mail, a clock, an HTTP endpoint or a whole agent, so that each call of it runs once.

    The call's value, its model calls and its changes under `tmp_path` are stored, and given back on replay and resume.
    The value is always given as JSON holds it: a tuple as a list, a pydantic instance as a dict. Outside a trial the
    function runs as if it were not wrapped. After an edit to its source, a study that holds its steps buys no more.

    `function` may be sync or async, and a tool or called by the trial. Calls are told apart by its name, their
    arguments and their order. `fake` takes the same arguments, and stands in for it in a fake study and in a plan.
    """
    if function is None:
        return partial(recorded, fake=fake)
    if not callable(function) or not (fake is None or callable(fake)):
        raise ForklabError(f"recorded takes a function, as in recorded(search), not {function!r}.")
    if isinstance(function, partial):  # So that it is still a tool, with its bound arguments hidden from the model.
        stand_in = fake and (lambda *args, **kwargs: fake(*args[len(function.args) :], **_without(kwargs, function)))
        return partial(recorded(function.func, fake=stand_in), *function.args, **function.keywords)
    name = getattr(function, "__name__", type(function).__name__)
    digest = source_digest(function)

    def chosen(log: CallLog) -> tuple[Callable[..., Any], str | None]:
        """What is to run, and the digest of its source unless it is the fake."""
        if fake and log.source.is_fake:
            return fake, None
        if log.source.needs_fakes:
            log.refuse(
                f"The recorded function {name} has no fake=, so it would really run in each of the up to 200 studies "
                "that a plan simulates. Give it one, or pass --run-recorded if running it does no harm.",
                "no_fake",
            )
        return function, digest

    @wraps(function, updated=())
    def run(*args: Any, **kwargs: Any) -> Any:
        if not (log := _current_log()):
            return function(*args, **kwargs)
        to_run, code = chosen(log)
        return log.step(name, _arguments(function, args, kwargs), partial(to_run, *args, **kwargs), code)

    @wraps(function, updated=())
    async def run_async(*args: Any, **kwargs: Any) -> Any:
        if not (log := _current_log()):
            return await function(*args, **kwargs)
        to_run, code = chosen(log)
        step = log.find_step(name, _arguments(function, args, kwargs), code)
        if not step.recorded:
            await asyncio.to_thread(log.begin_step, step)
            with log.running(step):
                value = to_run(*args, **kwargs)
                step.value = await value if inspect.isawaitable(value) else value
        return log.value_of(step)

    is_async = any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__)))
    return run_async if is_async else run


def _current_log() -> CallLog | None:
    if CallLog.refusal:
        raise ForklabError(CallLog.refusal)
    if is_late():
        raise ForklabError(LATE)
    return CallLog.current


def _without(kwargs: Json, bound: partial[Any]) -> Json:
    return {name: value for name, value in kwargs.items() if name not in bound.keywords}


def _arguments(function: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> Json:
    """The arguments by name, so that passing one by position or by keyword is the same call."""
    try:
        named = inspect.signature(function).bind(*args, **kwargs).arguments
    except ValueError:  # Some built-in functions have no signature.
        named = {str(index): value for index, value in enumerate(args)} | kwargs
    return {name: _stored(value) for name, value in named.items()}


def _stored(value: Any) -> Any:
    """What is not data, such as a client, is known by its type alone."""
    if isinstance(value, dict):
        return {str(key): _stored(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_stored(item) for item in value]
    try:
        # Turning an iterator into JSON would use it up.
        return f"<{type(value).__name__}>" if hasattr(value, "__next__") else as_json("An argument", value)
    except ForklabError:
        return f"<{type(value).__name__}>"
