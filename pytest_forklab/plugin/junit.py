"""What junit holds beside the test cases' outcomes."""

import pytest

from ..engine.jobs import Task
from ..engine.settings import Mode
from ..records.call import Json
from .internals import add_suite_property


def add_properties(config: pytest.Config, mode: Mode, facts: Json, hypotheses: list[tuple[str, Json]]) -> None:
    properties = {"mode": mode.value, "model": facts["model"], "study": facts["study"]}
    properties |= {
        "runs": facts["finished"],
        "planned": facts["planned"],
        "cost_usd": f"{facts['cost_usd']['total']:.6f}",
    }
    if facts["fake"]:
        properties["fake"] = facts["fake"]
    properties |= {f"endpoint.{name}": address for name, address in facts["endpoints"].items()}
    properties |= {f"tool_errors.{name}": count for name, count in facts["tool_errors"].items()}
    for name, entry in hypotheses:
        value = (entry.get("estimate") or {}).get("value", (entry.get("movement") or {}).get("p"))
        properties[f"{name}.verdict"] = "deleted" if entry["deleted"] else entry["verdict"]
        properties[f"{name}.estimate"] = "" if value is None else f"{value:.6g}"
        properties[f"{name}.registered"] = entry["registered"]
    for key, value in properties.items():
        add_suite_property(config, f"forklab.{facts['experiment']}.{key}", value)


def describe_run(config: pytest.Config, task: Task) -> str | None:
    """The text of a run's test case. Its result is `task.study.runs.get(task.slot.id)`."""
    return None
