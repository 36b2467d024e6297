"""What junit holds beside the test cases' outcomes. docs/reference.md lists it."""

from collections.abc import Iterator

import pytest

from ..engine.jobs import Task
from ..engine.settings import Mode
from ..errors import printable
from ..records.call import Json
from ..records.files import compact
from ..report import wording
from ..report.terminal import changed_case_lines
from ..report.verdicts import worded
from .internals import add_suite_property, writes_junit

LONGEST_MEASURE = 2_000
LONGEST_FIGURE = 20_000


def add_properties(config: pytest.Config, mode: Mode, facts: Json, hypotheses: list[str], page: str | None) -> None:
    """Add a study's result to the suite. `hypotheses` names those to report, and `page` is the path of its page."""
    if not writes_junit(config):
        return
    properties = {
        "mode": mode.value,
        "model": facts["model"],
        "study": facts["study"],
        "runs": facts["finished"],
        "planned": facts["planned"],
        "cost_usd": f"{facts['cost_usd']['total']:.6f}",
        "fake": facts["fake"],
        "answered_by": wording.answered_by(facts),
        "progress": wording.progress(facts),
        "without_calls": facts["without_calls"] or None,
        "changed_cases": "\n".join(changed_case_lines(facts)) or None,
        "page": page,
    }
    properties |= {f"endpoint.{name}": address for name, address in facts["endpoints"].items()}
    properties |= {f"tool_errors.{name}": count for name, count in facts["tool_errors"].items()}
    properties |= {f"{name}.{key}": value for name in hypotheses for key, value in _hypothesis(name, facts)}
    properties |= {
        f"figures.{name}": _json(value, LONGEST_FIGURE, "facts.json") for name, value in facts["figures"].items()
    }
    for key, value in properties.items():
        if value is not None:
            add_suite_property(config, printable(f"forklab.{facts['experiment']}.{key}"), printable(str(value)))


def describe_run(config: pytest.Config, task: Task) -> str | None:
    """The text of a run's test case: a line of `name: JSON` for its outcome, each cost and each measure."""
    run = task.study.runs.get(task.slot.id)
    if not (run and writes_junit(config)):
        return None
    values = {name: getattr(run, name) for name in ("outcome", "cause", "cost_usd", "judge_cost_usd", "tokens")}
    values = {name: value for name, value in values.items() if value is not None}
    values |= {f"measures.{name}": value for name, value in run.measures.items()}
    return "\n".join(f"{name}: {_json(value, LONGEST_MEASURE, 'runs.jsonl')}" for name, value in values.items())


def _hypothesis(name: str, facts: Json) -> Iterator[tuple[str, str | None]]:
    entry = facts["hypotheses"][name]
    verdict, estimate, movement = worded(name, entry, facts), entry.get("estimate") or {}, entry.get("movement") or {}
    yield "verdict", verdict.word
    yield "estimate", _number(estimate.get("value", movement.get("p"))) or ""
    yield "estimate_is", "p" if movement else "figure" if estimate else None
    yield "low", _number(estimate.get("low"))
    yield "high", _number(estimate.get("high"))
    yield "registered", entry["registered"]
    yield "claim", verdict.title
    yield "result", " ".join([*verdict.result, *verdict.scope, *verdict.history])


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value:.6g}"


def _json(value: object, longest: int, file: str) -> str:
    text = compact(value)
    return text if len(text) <= longest else f"{text[:longest]}... (cut; {file} has it all)"
