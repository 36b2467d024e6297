"""The cap on an invocation's spending, and which runs get the money when it will not cover them all."""

import asyncio
import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field

from .order import Halt, Refusal

GROWTH = 2
"""A run that has cost more than any finished one is expected to need this many times its cost so far."""
IDLE_SECONDS = 30.0
"""A run that makes no call for this long no longer makes the others wait for it."""

_Waiting = tuple[float, asyncio.Future[None]]


@dataclass(slots=True)
class _Run:
    study: Hashable
    rank: int
    begun: bool
    active_at: float
    next_call: float = 0.0
    spent: float = 0.0
    in_flight: int = 0
    waiting: deque[_Waiting] = field(default_factory=deque)


class Budget:
    """Keeps `spent + doubtful + reserved` at or below `cap`.

    Each attempt reserves the most that it can cost, and settles for what it did cost. `doubtful` is the reservations
    of attempts that were sent and lost, which the API may have billed.

    Near the cap, the money goes to finishing runs, oldest first. A run is expected to cost as much as the costliest
    finished run of its study, and may go on only if the budget also covers the rest of every older run. While the runs
    that have outgrown that estimate might use up the budget, the oldest run goes on alone, to find out what one costs.
    """

    def __init__(self, cap: float, halt: Halt) -> None:
        self.cap = cap
        self.spent = self.doubtful = self.reserved = 0.0
        self.held_back = False
        """Whether anything had to wait for money."""
        self.short_of: float | None = None
        """The room that the last refused call or run needed."""
        self._halt = halt
        self._new: dict[Hashable, _Run] = {}
        self._started: dict[Hashable, _Run] = {}
        self._batched: dict[Hashable, _Run] = {}
        self._first: deque[_Waiting] = deque()
        self._costliest: defaultdict[Hashable, float] = defaultdict(float)
        self._ranks = itertools.count(1)
        self._reservations = self._calls_waiting = 0
        self._timer: asyncio.TimerHandle | None = None
        halt.listeners.append(self._refuse_all)

    @property
    def left(self) -> float:
        return self.cap - self.spent - self.doubtful

    def enter(self, key: Hashable, study: Hashable, *, begun: bool, batch: bool = False) -> None:
        """Take note of a run, until `end`. From its first batch on, a run makes no direct call of another wait."""
        run = self._find(key)
        if run is None:
            run = (self._started if begun else self._new)[key] = _Run(study, next(self._ranks), begun, _now())
        if batch and key not in self._batched:
            self._batched[key] = (self._started if run.begun else self._new).pop(key)
            self._calls_waiting -= len(run.waiting) if run.begun else 0
            while run.waiting and not run.begun:
                run.waiting.popleft()[1].set_result(None)
            self._first += run.waiting
            run.waiting.clear()
            self._dispatch()

    def rank(self, key: Hashable) -> int:
        """Lower for an older run."""
        return run.rank if (run := self._find(key)) else 0

    def end(self, key: Hashable) -> None:
        """Forget a run, and refuse its calls that are waiting for money."""
        run = self._new.pop(key, None) or self._started.pop(key, None) or self._batched.pop(key, None)
        if run:
            self._costliest[run.study] = max(self._costliest[run.study], run.spent)
            self._calls_waiting -= len(run.waiting) if run.begun else 0
            _refuse(run.waiting, _ended())
            self._dispatch()

    async def start(self, key: Hashable, amount: float) -> None:
        """Wait until the budget is expected to cover the whole run. `amount` is its first call's reservation."""
        self._halt.check()
        if run := self._new.get(key):
            run.next_call = amount
            await self._wait(run.waiting, amount)

    async def reserve(self, key: Hashable, amount: float) -> None:
        """Wait until `amount` can be set aside for a run, or for none if `key` is None. `settle` must follow."""
        self._halt.check()
        if run := self._started.get(key):
            run.next_call = amount
            self._calls_waiting += 1
            await self._wait(run.waiting, amount)
        elif key is None or key in self._batched:
            await self._wait(self._first, amount)
        else:
            raise _ended()

    def settle(self, key: Hashable, amount: float, cost: float | None) -> None:
        """Replace a reservation with what the attempt cost. None means that it was lost and may have been billed."""
        self._reservations -= 1
        self.reserved = self.reserved - amount if self._reservations else 0.0
        self.doubtful += amount if cost is None else 0.0
        if run := self._started.get(key):
            run.in_flight, run.active_at = max(0, run.in_flight - 1), _now()
        self.charge(key, cost or 0.0)
        self._dispatch()

    def charge(self, key: Hashable, cost: float) -> None:
        """Count money as spent, such as one result of a batch."""
        self.spent += cost
        if run := self._find(key):
            run.spent += cost

    def choose(self, amounts: Mapping[Hashable, float]) -> tuple[list[Hashable], dict[Hashable, Refusal]]:
        """Of the runs that want these amounts for a batch: those that go into the next, and those that never will."""
        runs, refused = {}, {}
        for key, amount in amounts.items():
            run = self._batched[key]
            run.next_call = amount
            if (need := amount if run.begun else self._need(run)) > self.left:
                refused[key] = self._out_of_money(need)
            else:
                runs[key] = run
        order = sorted(runs, key=lambda key: (not runs[key].begun, runs[key].rank))
        chosen = order[: max(1, self._covered([runs[key] for key in order])[0])]
        for key in chosen:
            runs[key].begun = True
        self.held_back |= len(chosen) < len(order)
        return chosen, refused

    def _find(self, key: Hashable) -> _Run | None:
        return self._started.get(key) or self._new.get(key) or self._batched.get(key)

    def _need(self, run: _Run) -> float:
        return max(0.0, self._costliest[run.study] - run.spent) + run.next_call

    def _covered(self, runs: Collection[_Run]) -> tuple[int, float]:
        """How many of these runs, from the first, the budget is expected to see through, and the room left over."""
        room, costliest = self.left, self._costliest
        if GROWTH * sum(run.spent for run in runs if run.spent > costliest[run.study]) > room:
            return 0, 0.0
        for count, run in enumerate(runs):
            room -= self._need(run)
            if room < 0:
                return count, 0.0
        return len(runs), room

    def _wait(self, queue: deque[_Waiting], amount: float) -> asyncio.Future[None]:
        turn = asyncio.get_running_loop().create_future()
        queue.append((amount, turn))
        self._dispatch()
        return turn

    def _dispatch(self) -> None:
        has_room = self._grant(self._first)[1]
        if not (self._calls_waiting or self._new):
            return
        covered, room = self._covered(self._started.values())
        idle_before, all_idle = _now() - IDLE_SECONDS, True
        for place, run in enumerate(self._started.values()):
            if run.waiting and ((has_room and (place < covered or all_idle)) or not run.next_call):
                waited = len(run.waiting)
                granted, fits = self._grant(run.waiting)
                has_room &= fits
                run.in_flight += granted
                self._calls_waiting -= waited - len(run.waiting)
            all_idle = all_idle and not (run.in_flight or run.waiting) and run.active_at < idle_before
        if not self._start_new(room, all_idle) or self._calls_waiting:
            self.held_back = True
            self._timer = self._timer or asyncio.get_running_loop().call_later(IDLE_SECONDS / 2, self._look_again)

    def _grant(self, queue: deque[_Waiting]) -> tuple[int, bool]:
        """Reserve for the calls in `queue`, in order. Gives how many got their money, and whether none is left."""
        granted = 0
        while queue:
            amount, turn = queue[0]
            if turn.cancelled():
                pass
            elif amount and amount > self.left:
                turn.set_exception(self._out_of_money(amount))
            elif amount and self.reserved + amount > self.left:
                return granted, False
            else:
                self.reserved += amount
                self._reservations += 1
                granted += 1
                turn.set_result(None)
            queue.popleft()
        return granted, True

    def _start_new(self, room: float, all_idle: bool) -> bool:
        """Start the new runs that fit in `room`. Gives whether none is left waiting."""
        for key, run in [(key, run) for key, run in self._new.items() if run.waiting]:
            need = self._need(run)
            if need and need > self.left:
                _refuse(run.waiting, self._out_of_money(need))
            elif need > room and not all_idle:
                return False
            else:
                room, all_idle, run.begun, run.active_at = room - need, False, True, _now()
                self._started[key] = self._new.pop(key)
                while run.waiting:
                    if not (turn := run.waiting.popleft()[1]).cancelled():
                        turn.set_result(None)
        return True

    def _look_again(self) -> None:
        self._timer = None
        self._dispatch()

    def _refuse_all(self) -> None:
        self._calls_waiting = 0
        for queue in (self._first, *(run.waiting for run in (self._new | self._started).values())):
            _refuse(queue, self._halt.refusal())

    def _out_of_money(self, need: float) -> Refusal:
        self.short_of = need
        return Refusal(f"The cap of USD {self.cap:g} is reached.", "cap")


def _refuse(queue: deque[_Waiting], refusal: Refusal) -> None:
    while queue:
        if not (turn := queue.popleft()[1]).cancelled():
            turn.set_exception(refusal)


def _ended() -> Refusal:
    return Refusal("The run ended before this call was sent.", "stopped")


def _now() -> float:
    return asyncio.get_running_loop().time()
