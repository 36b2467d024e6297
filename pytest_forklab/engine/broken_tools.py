"""A tool that only ever raises is broken, and what the model makes of its errors is no result."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ..records.open_study import OpenStudy
from ..records.run import Run

FEWEST_RUNS = 3


def working_tools(runs: Iterable[Run]) -> set[str]:
    return {name for run in runs for name, counts in run.tools.items() if counts["uses"] > counts["errors"]}


def failing_tools(run: Run, working: set[str]) -> list[str]:
    """The tools that raised in this run, and are not known to work."""
    return [name for name, counts in run.tools.items() if counts["raised"] and name not in working]


def broken_tools(study: OpenStudy) -> set[str]:
    """The tools that have raised in enough runs, and have worked in none."""
    working = working_tools(study.runs.values())
    tried = Counter(name for run in study.runs.values() for name in failing_tools(run, working))
    return {name for name, runs in tried.items() if runs >= min(FEWEST_RUNS, len(study.design))}


def as_tool_error(run: Run, tools: Iterable[str]) -> Run:
    """The run as an error if one of the tools raised in it, and else as it is."""
    tool = next((name for name in tools if name in run.tools and run.tools[name]["raised"]), None)
    if tool is None:
        return run
    detail = (
        f"The tool {tool} has never worked in this study: {run.tools[tool]['first_error']}\n"
        "Mend it and run the same command again. If it is meant to fail, have it raise ToolError, or name it in "
        "mcp_tools(may_fail=)."
    )
    return replace(run, outcome="error", cause="tool", detail=detail, measures={}, files={})
