"""Carrying out one run: the trial, then its scorers, and the outcome."""

from __future__ import annotations

import hashlib
import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from ..api.conversation import why_unanswered
from ..api.model import Model
from ..calls.fakes import FakeSource
from ..calls.filler import filler
from ..calls.log import CallLog, Stop
from ..design import Design, Slot
from ..errors import ForklabError, Unanswered, printable, unknown
from ..experiment import Experiment, Fake
from ..records.call import Json
from ..records.files import dumps
from ..records.packing import short_hash
from ..records.run import Run


class Recorder:
    """The `recorder` fixture: what a run keeps besides its calls."""

    def __init__(self, log: CallLog, slot: Slot) -> None:
        self._log, self._slot = log, slot
        self._files: dict[str, Json] = {}
        self._texts: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<Recorder of {self._slot}>"

    def measure(self, /, **values: object) -> None:
        """Keep JSON values with the run. None counts as not measured."""
        self._log.measure({name: as_json(f"The measure {name!r}", value) for name, value in values.items()})

    def save(self, name: str, text: str, *, approval: bool = False) -> None:
        """Keep a text file with the run. With `approval`, it waits for a person's `forklab approve`."""
        if not re.fullmatch(r"(\w[\w. -]{0,99}/){0,8}\w[\w. -]{0,99}", name):
            raise ForklabError(f"{name!r} is not a file name: use letters, digits, '_', '-', '.', and '/' for folders.")
        if self._log.in_tool:
            raise ForklabError("A tool does not run again on replay, so it cannot save a file. Save it in the trial.")
        label = re.sub(r"[^A-Za-z0-9]+", "-", repr(self._slot))[:60].strip("-")
        path = f"files/{label}-{short_hash(self._slot.id)[:8]}/{name}"
        self._texts[path] = text = text.replace("\r\n", "\n")
        digest = hashlib.sha256(text.encode("utf-8", "backslashreplace")).hexdigest()
        self._files[name] = {"path": path, "sha256": digest, "approval": approval}


@dataclass(frozen=True, slots=True)
class Result:
    """A run, what it raised, and the text of its files by path."""

    run: Run
    error: BaseException | None
    texts: dict[str, str]


class Attempt:
    """One go at one run. `failures` are the exceptions that mean a failed assert."""

    def __init__(
        self,
        experiment: Experiment,
        slot: Slot,
        log: CallLog,
        model: str,
        failures: tuple[type[BaseException], ...] = (AssertionError,),
    ) -> None:
        self.slot, self.log = slot, log
        self.model = Model(log, str(slot.cell.get("model_id") or model), experiment.effort, experiment.max_tokens)
        self.recorder = Recorder(log, slot)
        self._experiment, self._judge, self._failures = experiment, model, failures
        self._endings: tuple[type[BaseException], ...] = (Exception, BaseExceptionGroup, Stop, *failures)

    def carry_out(self, trial: Callable[..., Any], arguments: Mapping[str, Any]) -> Result:
        try:
            returned = trial(**arguments)
            if inspect.iscoroutine(returned):
                import asyncio

                asyncio.run(returned)
        except self._endings as error:
            return self.conclude(error)
        return self.conclude(None)

    def conclude(self, error: BaseException | None) -> Result:
        error = self._meaning(error)
        if self._outcome(error) == "ok":
            for scorer in self._experiment.scorers:
                raised = self._score(scorer)
                error = raised if error is None or self._outcome(raised) == "error" else error
                if self._outcome(error) == "error":
                    break
        run = self._run(self._outcome(error), _detail(error))
        return Result(run, error, self.recorder._texts if run.files else {})

    def _meaning(self, error: BaseException | None) -> BaseException | None:
        """What really ended the trial, which an agent's own error handling may have hidden."""
        if self.log.stop:
            return self.log.stop
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        on_own_client = {"client", "async_client"} & vars(self.model).keys()
        unanswered = why_unanswered(self.log.calls[-1].reply) if on_own_client and self.log.calls else None
        return unanswered if unanswered and (error or unanswered.outcome == "refused") else error

    def _outcome(self, error: BaseException | None) -> str:
        if isinstance(error, Unanswered):
            return error.outcome
        return "ok" if error is None or isinstance(error, self._failures) else "error"

    def _score(self, scorer: Callable[..., Any]) -> BaseException | None:
        # A judge is the experiment's model even where the cell names another: it must not vary with the cell.
        judge = Model(self.log, self._judge, self._experiment.effort, self._experiment.max_tokens, scorer.__name__)
        try:
            measures = scorer(self._run("ok", ""), judge)
            if not isinstance(measures, Mapping):
                raise ForklabError(f"The scorer {scorer.__name__} must return a dict of measures, not {measures!r}.")
            self.recorder.measure(**measures)
        except Unanswered as error:
            return self.log.stop or AssertionError(f"The judge in {scorer.__name__} gave no grade. {error}")
        except self._endings as error:
            return self.log.stop or error
        return self.log.stop

    def _run(self, outcome: str, detail: str) -> Run:
        calls, counts = list(self.log.calls), outcome != "error"
        return Run(
            self.slot.cell,
            self.slot.repeat,
            outcome,
            dict(self.log.measures) if counts else {},
            cost_usd=round(sum((call.cost_usd for call in calls if call.scorer is None), 0.0), 10),
            judge_cost_usd=round(sum((call.cost_usd for call in calls if call.scorer is not None), 0.0), 10),
            detail=detail,
            call_ids=[call.id for call in calls],
            files=dict(self.recorder._files) if counts else {},
            load_calls=lambda _: calls,
        )


def as_json(what: str, value: object) -> Any:
    """A copy of `value` as it will be read back from the records."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=_plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise ForklabError(f"{what} is not a JSON value: {error}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)


def _detail(error: BaseException | None) -> str:
    if error is None:
        return ""
    if isinstance(error, Unanswered):
        return printable(error.detail)[:1000]
    return printable(str(error) if isinstance(error, Stop | ForklabError) else f"{type(error).__name__}: {error}")[
        :1000
    ]


def own_arguments(names: Iterable[str], design: Design, attempt: Attempt) -> dict[str, Any]:
    """Those of a trial's arguments that differ from run to run."""
    cell = design.objects(attempt.slot.cell)
    own = {**cell, "cell": cell, "repeat": attempt.slot.repeat, "model": attempt.model, "recorder": attempt.recorder}
    return {name: own[name] for name in names if name in own}


def fake_named(experiment: Experiment, name: str | None) -> tuple[str, Fake]:
    """One of the experiment's fakes, or its first. The filler is there as `default`."""
    fakes: dict[str, Fake] = {**experiment.fakes, "default": experiment.fakes.get("default", filler)}
    name = name or next(iter(fakes))
    if name not in fakes:
        raise unknown(f"fake of {experiment.name} named", name, fakes)
    return name, fakes[name]


def fake_source(experiment: Experiment, fake: Fake, slot: Slot, seed: int) -> FakeSource:
    return FakeSource(fake, dumps([seed, experiment.name, slot.id]))
