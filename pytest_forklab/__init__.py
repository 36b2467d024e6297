"""Experiments on AI agents as pytest cases. The names below are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.conversation import Conversation
    from .api.evals import Evals
    from .api.mcp import mcp_tools
    from .api.model import Model
    from .api.recorded import recorded
    from .api.recorder import Recorder
    from .api.skills import Skill
    from .calls.fakes import tool_call
    from .design import Design
    from .errors import ForklabError, ToolError, Unanswered
    from .experiment import Experiment
    from .records.call import Call, Request
    from .records.run import Run
    from .stats.runs import Runs
    from .toolkit.figures import find_figures
    from .toolkit.forks import Forks
    from .toolkit.quotes import exact_quote, pinned_quotes
    from .toolkit.tables import TableError, read_table
    from .toolkit.text import read_text

__all__ = [
    "Call",
    "Conversation",
    "Design",
    "Evals",
    "Experiment",
    "ForklabError",
    "Forks",
    "Model",
    "Recorder",
    "Request",
    "Run",
    "Runs",
    "Skill",
    "TableError",
    "ToolError",
    "Unanswered",
    "exact_quote",
    "find_figures",
    "mcp_tools",
    "pinned_quotes",
    "read_table",
    "read_text",
    "recorded",
    "tool_call",
]

# pytest imports this package in every test run on the machine, so each name loads on first use.
_HOMES = {
    "Call": "records.call",
    "Conversation": "api.conversation",
    "Design": "design",
    "Evals": "api.evals",
    "Experiment": "experiment",
    "ForklabError": "errors",
    "Forks": "toolkit.forks",
    "Model": "api.model",
    "Recorder": "api.recorder",
    "Request": "records.call",
    "Run": "records.run",
    "Runs": "stats.runs",
    "Skill": "api.skills",
    "ToolError": "errors",
    "TableError": "toolkit.tables",
    "Unanswered": "errors",
    "exact_quote": "toolkit.quotes",
    "find_figures": "toolkit.figures",
    "mcp_tools": "api.mcp",
    "pinned_quotes": "toolkit.quotes",
    "read_table": "toolkit.tables",
    "read_text": "toolkit.text",
    "recorded": "api.recorded",
    "tool_call": "calls.fakes",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
