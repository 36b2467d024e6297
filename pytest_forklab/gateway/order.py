"""What the gateway is asked for, and how it declines."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from ..providers import Provider
from ..providers.headers import Headers
from ..records.call import Json
from ..records.journal import Journal

Cause = Literal["cap", "api", "stopped"]


@dataclass(slots=True)
class Order:
    """A call to be bought for a run.

    `line` is the call's line for `journal`, without the reply. `request` is what to send; Anthropic's betas are its
    key `betas`. `begun` says that the run has recorded calls already, so that it comes before runs that have none.
    `headers` are those of the app's own client.
    """

    journal: Journal
    run: Hashable
    line: Json
    provider: Provider
    request: Json
    stream: bool = False
    begun: bool = False
    headers: Headers = field(default_factory=dict, repr=False)


class Refusal(Exception):
    """A call will not be bought in this invocation. The message says why, and `cause` says which kind of reason."""

    def __init__(self, reason: str, cause: Cause = "api") -> None:
        super().__init__(reason)
        self.cause = cause


class Halt:
    """Whether all buying has stopped, and why. Each of `listeners` is called when it stops."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self.listeners: list[Callable[[], None]] = []
        self._cause: Cause = "api"
        self._event = asyncio.Event()

    def set(self, reason: str, cause: Cause = "api") -> None:
        """Stop all buying. The first reason is the one that is kept."""
        if self.reason is None:
            self.reason, self._cause = reason, cause
            self._event.set()
            for listener in self.listeners:
                listener()

    def refusal(self) -> Refusal:
        return Refusal(self.reason or "", self._cause)

    def check(self) -> None:
        """Raise Refusal if buying has stopped."""
        if self.reason is not None:
            raise self.refusal()

    async def sleep(self, seconds: float) -> None:
        """Sleep, but raise Refusal as soon as buying stops."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._event.wait(), seconds)
        self.check()
