"""Experiments on AI agents as pytest cases. The names below are the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .agent.attempt import Recorder
    from .agent.conversation import Conversation
    from .agent.fakes import tool_call
    from .agent.model import Model
    from .agent.skills import Skill
    from .design import Design
    from .errors import ForklabError, Unanswered
    from .experiment import Experiment
    from .figures import find_figures
    from .forks import Forks
    from .quotes import pinned_quotes
    from .records.call import Call, Request
    from .records.run import Run
    from .stats.runs import Runs
    from .tables import read_table
    from .text import read_text

__all__ = [
    "Call",
    "Conversation",
    "Design",
    "Experiment",
    "ForklabError",
    "Forks",
    "Model",
    "Recorder",
    "Request",
    "Run",
    "Runs",
    "Skill",
    "Unanswered",
    "find_figures",
    "pinned_quotes",
    "read_table",
    "read_text",
    "tool_call",
]

# pytest imports this package in every test run on the machine, so each name loads on first use.
_HOMES = {
    "Call": "records.call",
    "Conversation": "agent.conversation",
    "Design": "design",
    "Experiment": "experiment",
    "ForklabError": "errors",
    "Forks": "forks",
    "Model": "agent.model",
    "Recorder": "agent.attempt",
    "Request": "records.call",
    "Run": "records.run",
    "Runs": "stats.runs",
    "Skill": "agent.skills",
    "Unanswered": "errors",
    "find_figures": "figures",
    "pinned_quotes": "quotes",
    "read_table": "tables",
    "read_text": "text",
    "tool_call": "agent.fakes",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
