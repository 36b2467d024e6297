"""What the controlling process does when a lane asks: buy a call, or store what a recorded step did."""

from contextlib import suppress

from ..gateway import Gateway, Order, Refusal
from ..records.call import Json
from .jobs import Task
from .scheduler import Scheduler


class Answers:
    """The other end of each lane's `LiveSource`."""

    def __init__(self, scheduler: Scheduler, gateway: Gateway) -> None:
        self._scheduler, self._settings, self._gateway = scheduler, scheduler.settings, gateway
        self._open_steps: list[Task] = []

    @property
    def under_way(self) -> int:
        """The calls in flight, and the recorded steps that are running."""
        return self._gateway.in_flight + len(self._open_steps)

    def end(self, task: Task) -> None:
        self._gateway.end(task.key)
        self._open_steps = [other for other in self._open_steps if other is not task]

    async def answer(self, task: Task, method: str, arguments: Json) -> Json:
        try:
            if method == "end_step":
                with suppress(ValueError):
                    self._open_steps.remove(task)
            elif method == "store":
                self._store(task, **arguments)
            elif stopped := self._scheduler.stopped.get(task.study.name):
                return {"stop": stopped[0], "cause": stopped[1]}
            elif method == "buy":
                return await self._buy_call(task, **arguments)
            elif method == "inquire":
                return await self._inquire(**arguments)
            elif method == "begin_step":
                if self._gateway.halted:
                    return {"stop": self._gateway.halted, "cause": "stopped"}
                self._open_steps.append(task)
        except Refusal as refusal:
            return {"stop": str(refusal), "cause": refusal.cause}
        except Exception as error:  # The lane must get an answer, and the records can no longer be vouched for.
            self._gateway.halt(f"{task.study.folder} cannot be written: {error}")
            return {"stop": self._gateway.halted, "cause": "stopped"}
        return {}

    def _store(self, task: Task, lines: list[Json], blobs: dict[str, str]) -> None:
        task.study.store(lines, blobs)
        if task.study.journal.failure:
            self._gateway.halt(f"{task.study.journal.path} cannot be written: {task.study.journal.failure.strerror}.")

    async def _buy_call(
        self, task: Task, line: Json, request: Json, stream: bool, setup: list[Json], headers: Json
    ) -> Json:
        """The keys that the reply adds to the line."""
        journal, provider = task.study.journal, self._settings.providers[line["provider"]]
        for recorded in journal.lines_of(task.slot.id) if task.has_crashed else ():
            if recorded.get("id") == line["id"]:  # It was in flight when the run's first lane crashed.
                return recorded
        journal.append(setup)
        order = Order(journal, task.key, line, provider, request, stream, journal.has_lines(task.slot.id), headers)
        # A recorded step runs once, so it cannot be set aside to wait for a batch.
        if self._settings.batch and not line.get("step") and self._gateway.can_batch(provider):
            order.line = line | {"endpoint": self._gateway.address(provider)}
            self._gateway.queue(order)
            return {"stop": "It waits for a batch.", "cause": "unrecorded"}
        return {key: value for key, value in (await self._gateway.buy(order)).items() if key not in line}

    async def _inquire(self, provider: str, path: str, body: Json | None, headers: Json) -> Json:
        """A 400 or 404 is an answer, and is recorded. Any other error may pass, so the run is tried again."""
        method = "POST" if body else "GET"
        status, answer = await self._gateway.forward(self._settings.providers[provider], method, path, body, headers)
        if status in (200, 400, 404):
            return {"status": status, "body": answer}
        return {"stop": f"{method} {path} failed ({status}): {str(answer)[:500]}", "cause": "api"}
