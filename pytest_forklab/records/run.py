"""A run: one line of `runs.jsonl`."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..design import Cell, run_id, run_label
from .call import Call, Json

UNANSWERED = ("refused", "truncated", "no_submission")
FINISHED = ("ok", *UNANSWERED)
# Fields of a run that count as its measures, unless the trial records its own of that name.
BUILT_IN = ("cost_usd", "seconds", "tokens")


@dataclass(slots=True)
class Run:
    """One cell and repeat, carried out.

    :param cell: Its label of each factor.
    :param repeat: Counted from 0.
    :param outcome: `ok`, `refused`, `truncated`, `no_submission`, `error` or `not_needed`.
    :param measures: What the trial and the scorers measured.
    :param cost_usd: The cost of the trial's calls.
    :param judge_cost_usd: The cost of the scorers' calls.
    :param detail: Why the outcome is not `ok`, or the assert that failed.
    :param call_ids: The calls that it used.
    :param files: What `recorder.save` kept, by name.
    :param step_ids: The recorded steps that it used.
    :param seconds: The time of the trial's calls and steps, or None if one was not timed.
    :param tokens: The tokens of the trial's calls, or None if a server did not report them.
    :param tools: Each tool's uses and errors.
    :param cause: The kind of an `error`, as docs/records.md lists them.
    :param load_calls: Reads its calls from the records when they are first needed.
    """

    cell: Cell
    repeat: int
    outcome: str
    measures: dict[str, Any] = field(default_factory=dict)
    cost_usd: float = 0.0
    judge_cost_usd: float = 0.0
    detail: str = ""
    call_ids: list[str] = field(default_factory=list)
    files: dict[str, Json] = field(default_factory=dict)
    step_ids: list[str] = field(default_factory=list)
    seconds: float | None = None
    tokens: int | None = None
    tools: dict[str, Json] = field(default_factory=dict)
    cause: str | None = None
    load_calls: Callable[[Run], list[Call]] | None = field(default=None, compare=False)

    @classmethod
    def from_json(cls, line: Json) -> Run:
        """From a line of `runs.jsonl`, or a `run` line of `calls.jsonl`."""
        return cls(**{name: value for name, value in line.items() if name in cls.__slots__})

    @property
    def id(self) -> str:
        return run_id(self.cell, self.repeat)

    @property
    def label(self) -> str:
        return run_label(self.cell, self.repeat)

    @property
    def is_finished(self) -> bool:
        """Whether the outcome is the model's own, and not an error or a run that was left out."""
        return self.outcome in FINISHED

    @property
    def calls(self) -> list[Call]:
        """The trial's calls, read from the records each time."""
        return [call for call in self._all_calls() if call.scorer is None]

    @property
    def judge_calls(self) -> list[Call]:
        """The calls that scorers made."""
        return [call for call in self._all_calls() if call.scorer is not None]

    def saw(self, text: str, *, role: str | None = None) -> list[Call]:
        """The calls, of one role or of any, whose request holds `text`, plain or quoted as in JSON."""
        forms = {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
        seen = ((call, call.request.text) for call in self._all_calls() if role in (None, call.role))
        return [call for call, shown in seen if any(form in shown for form in forms)]

    def differences(self, earlier: Run, *, additions: bool = True) -> list[str]:
        """How this result differs from an earlier one of the same run. Without `additions`, a new measure does not."""
        if self is earlier:
            return []
        before, after = earlier._result(), self._result()
        names = (
            _differing(before, after) if additions else [name for name in _differing(before, after) if name in before]
        )
        return [f"{name}: {_brief(before, name)} -> {_brief(after, name)}" for name in names]

    def changed_measures(self, earlier: Run) -> list[str]:
        """The measures that were added, removed or changed since an earlier result of the same run."""
        return _differing(earlier.measures, self.measures)

    def _result(self) -> Json:
        return {
            "outcome": self.outcome,
            "an assert failed": self.outcome == "ok" and bool(self.detail),
            "calls": sorted(self.call_ids),
            "steps": sorted(self.step_ids),
            **{f"measure {name!r}": value for name, value in self.measures.items()},
            **{f"file {name!r}": file["sha256"] for name, file in self.files.items()},
        }

    def to_json(self) -> Json:
        """Its line of `runs.jsonl`."""
        return {name: getattr(self, name) for name in self.__slots__ if name != "load_calls"}

    def _all_calls(self) -> list[Call]:
        return self.load_calls(self) if self.load_calls else []

    def __repr__(self) -> str:
        return f"<Run {self.label}: {self.outcome}>"


def _brief(values: Json, name: str) -> str:
    text = repr(values[name]) if name in values else "(none)"
    return text if len(text) <= 200 else f"{text[:200]}..."


def _differing(before: Json, after: Json) -> list[str]:
    return [name for name in before | after if not _same(before.get(name), after.get(name))]


def _same(one: Any, other: Any) -> bool:
    """Equal, with floats to 12 digits: their last digits depend on the Python that adds them."""
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    numbers = isinstance(one, int | float) and isinstance(other, int | float) and float in (type(one), type(other))
    return numbers and math.isclose(one, other, rel_tol=1e-12, abs_tol=1e-15)
