"""The gateway's face to the rest of the process: safe to call from any thread, with the work on one event loop."""

import asyncio
import gc
import threading
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ..errors import ForklabError
from ..records.call import Json
from ..records.journal import Journal
from .batches import Batches
from .buyer import Buyer, Order
from .ledger import Ledger, Refusal
from .prices import Prices

T = TypeVar("T")


class Gateway:
    """Making one imports the SDK, so it is made only where there is something to buy."""

    def __init__(
        self, ledger: Ledger, prices: Prices, client: Callable[[], Any], *, cache: bool, tell: Callable[[str], None]
    ) -> None:
        self.ledger = ledger
        self.buyer = Buyer(_connect(client, ledger.concurrency), ledger, prices, cache=cache)
        self._batches = Batches(self.buyer, tell)
        self._orders: dict[Hashable, dict[str, asyncio.Task[Json]]] = {}
        self._under_way: set[Future[Any]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="forklab gateway", daemon=True)
        self._thread.start()

    def buy(self, order: Order) -> Future[Json]:
        """The order's line with its reply, or `{"refused": why}`."""
        return self._soon(self._answer(self._buy_once(order)))

    def queue(self, order: Order) -> Future[Json]:
        """`{"queued": True}` once the order waits for the next batch, or `{"refused": why}`."""
        return self._soon(self._answer(self._queue(order)))

    def batch_turn(self) -> list[Hashable]:
        return self._soon(self._batches.turn()).result()

    def collect_earlier_batches(self, journals: list[Journal]) -> None:
        self._soon(self._batches.collect_earlier(journals)).result()

    def end(self, run: Hashable, *, crashed: bool = False) -> None:
        """Release a run's claim. After a crash or a timeout its calls stay known, lest a rerun buy them again."""

        def end() -> None:
            self.ledger.end(run)
            if not crashed and all(task.done() for task in self._orders.get(run, {}).values()):
                self._orders.pop(run, None)

        self._loop.call_soon_threadsafe(end)

    def halt(self, reason: str) -> None:
        self._loop.call_soon_threadsafe(self.ledger.halt, reason)

    def close(self) -> None:
        """After a halt: wait until the replies in flight are recorded."""
        wait(list(self._under_way))
        self._soon(self.buyer.api.close()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _soon(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return future

    async def _buy_once(self, order: Order) -> Json:
        orders = self._orders.setdefault(order.run, {})
        earlier = orders.get(order.line["id"])
        if earlier is None or (earlier.done() and earlier.exception()):
            orders[order.line["id"]] = asyncio.create_task(self.buyer.buy(order))
        return await orders[order.line["id"]]

    async def _queue(self, order: Order) -> Json:
        self._batches.queue(order)
        return {"queued": True}

    async def _answer(self, work: Coroutine[Any, Any, Json]) -> Json:
        try:
            return await work
        except Refusal as refusal:
            return {"refused": str(refusal)}
        except Exception as error:  # No price, or a fault of ours: either way the cap cannot be vouched for.
            self.ledger.halt(str(error) if isinstance(error, ForklabError) else f"The gateway failed: {error!r}")
            return {"refused": self.ledger.halted}


def _connect(client: Callable[[], Any], concurrency: int) -> Any:
    # The SDK builds some thousand classes. Sparing the collector from walking them saves a third of the import,
    # and freezing them spares every later collection.
    collecting = gc.isenabled()
    gc.disable()
    try:
        from .api import Api

        return Api(client(), concurrency)
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
