"""The one object through which an invocation buys calls."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from ..errors import ForklabError
from ..records.call import Json
from ..records.journal import Journal
from .batches import Batches
from .buyer import Buyer, Order
from .ledger import Cause, Ledger, Refusal
from .prices import Prices

if TYPE_CHECKING:
    from ..providers import Provider


class Gateway:
    """Made and used inside one running event loop. Making one imports nothing heavy and reads no credential."""

    def __init__(
        self,
        *,
        cap: float,
        concurrency: int,
        prices: Prices,
        client: Callable[[], Any],
        cache: bool,
        tell: Callable[[str], None],
    ) -> None:
        self.cap = cap
        self.secrets: set[str] = set()
        self._ledger = Ledger(cap, concurrency)
        self._client = client
        self._buyer = Buyer(self._ledger, prices, cache=cache)
        self._batches = Batches(self._buyer, tell)
        self._connected = False
        self._orders: dict[tuple[Hashable, str], asyncio.Task[Json]] = {}

    @property
    def halted(self) -> str | None:
        return self._ledger.halted

    @property
    def in_flight(self) -> int:
        return self._ledger.in_flight

    @property
    def spent(self) -> float:
        return self._ledger.spent

    @property
    def failed_attempts(self) -> Counter[str]:
        return self._buyer.faults

    def prepare(self, provider: Provider, model: str, *, batch: bool) -> None:
        self._buyer.prices.require(model)
        self._connect()

    def address(self, provider: Provider) -> str:
        return provider.address

    def can_batch(self, provider: Provider) -> bool:
        return provider.wire.name == "anthropic"

    async def buy(self, order: Order) -> Json:
        key = (order.run, order.line["id"])
        if key not in self._orders:
            self._orders[key] = asyncio.create_task(self._buy(order))
            self._orders[key].add_done_callback(lambda _: self._orders.pop(key))
        return await asyncio.shield(self._orders[key])

    def queue(self, order: Order) -> None:
        try:
            self._connect()
            self._batches.queue(order)
        except ForklabError as error:
            self.halt(str(error), "api")
            raise Refusal(str(error)) from None

    async def batch_turn(self) -> list[Hashable]:
        return await self._batches.turn()

    async def collect_earlier_batches(self, journals: list[Journal]) -> None:
        self._connect()
        await self._batches.collect_earlier(journals)

    def end(self, run: Hashable) -> None:
        self._ledger.end(run)

    def halt(self, reason: str, cause: Cause = "stopped") -> None:
        self._ledger.halt(reason, cause)

    async def close(self) -> None:
        await asyncio.gather(*self._orders.values(), return_exceptions=True)
        if self._connected:
            await self._buyer.api.close()

    def summary(self, runs_left: int) -> list[str]:
        ledger, faults = self._ledger, self.failed_attempts
        texts = [f"This invocation spent {_usd(ledger.spent)} of its cap of USD {ledger.cap:g}."]
        if ledger.doubtful:
            texts.append(f"Up to {_usd(ledger.doubtful)} more was held for lost replies, which may have been billed.")
        if faults:
            texts.append(f"Failed attempts: {', '.join(f'{count} {kind}' for kind, count in faults.most_common())}.")
        if ledger.lowest_limit < ledger.concurrency:
            texts.append(
                f"Rate limits slowed it to {ledger.lowest_limit} calls at once, and it ended at {ledger.limit}."
            )
        if ledger.short_of is not None and not ledger.spent + ledger.doubtful:
            texts.append(
                f"The cap is below the {_usd(ledger.short_of)} that one call may cost. "
                "Raise --forklab-budget, or lower max_tokens."
            )
        elif ledger.short_of is not None:
            texts.append(
                f"The cap is reached with {runs_left} runs left: the next needs {_usd(ledger.short_of)} of room. "
                "Everything is kept. Run the same command to buy the rest, or raise --forklab-budget."
            )
        elif ledger.held_back:
            texts.append(
                "The cap held concurrency back, since each call reserves its max_tokens. See --forklab-budget."
            )
        return texts

    def _connect(self) -> None:
        if not self._connected:
            from .api import Api

            self._buyer.api = Api(self._client(), self._ledger.concurrency)
            self._connected = True

    async def _buy(self, order: Order) -> Json:
        try:
            self._connect()
            return await self._buyer.buy(order)
        except Refusal:
            raise
        except Exception as error:  # No price, or a fault of ours: either way the cap cannot be vouched for.
            self.halt(str(error) if isinstance(error, ForklabError) else f"The gateway failed: {error!r}", "api")
            raise self._ledger.refusal() from None


def _usd(amount: float) -> str:
    return f"USD {amount:.4f}" if 0 < amount < 0.1 else f"USD {amount:.2f}"
