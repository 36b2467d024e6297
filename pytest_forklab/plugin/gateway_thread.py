"""The gateway on an event loop in a thread, for callers in other threads."""

import asyncio
import threading
from collections.abc import Coroutine, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from ..gateway import Gateway, Order, Refusal
from ..records.call import Json
from ..records.packing import setup_of

T = TypeVar("T")


class GatewayThread:
    def __init__(self, gateway: Gateway) -> None:
        self.inner = gateway
        self._under_way: set[Future[Any]] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="forklab gateway", daemon=True)
        self._thread.start()

    def submit(self, order: Order, *, batch: bool) -> Future[Json]:
        async def answer() -> Json:
            order.journal.append([{"kind": "setup", "id": order.line["setup"], "request": setup_of(order.request)}])
            try:
                if batch:
                    self.inner.queue(order)
                    return {"queued": True}
                done = [line for line in order.journal.lines_of(order.run[1]) if line.get("id") == order.line["id"]]  # type: ignore[index]
                return done[0] if done else await self.inner.buy(order)
            except Refusal as refusal:
                return {"refused": str(refusal)}

        return self.soon(answer())

    def end(self, run: Hashable) -> None:
        self._loop.call_soon_threadsafe(self.inner.end, run)

    def halt(self, reason: str) -> None:
        self._loop.call_soon_threadsafe(self.inner.halt, reason)

    def close(self) -> None:
        wait(list(self._under_way))
        self.soon(self.inner.close()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def soon(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return future
