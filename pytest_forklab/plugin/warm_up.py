"""Work that the first lanes had to do, and that their parent does once so that later lanes inherit it.

It is named as `module` for an import, and as `module:name` for the schema of a tool or a submission.
"""

import sys
import warnings
from contextlib import suppress
from importlib import import_module

from ..api.tools import DESCRIBED, Tool, submit_definition
from ..calls.masks import Masks, secrets_in_environment

SHARED_IMPORTS = {"anthropic", "openai", "pytest_forklab", "pydantic", "httpx", "httpx2", "numpy", "scipy", "yaml"}
SHARED_IMPORTS |= {"mcp", "mcp_types", "jsonschema", "referencing"}
"""Slow to import, and safe to fork."""


def progress() -> tuple[int, int]:
    return len(sys.modules), len(DESCRIBED)


def done_since(earlier: tuple[int, int]) -> list[str]:
    """The work since `progress` gave `earlier`."""
    imported = list(sys.modules)[earlier[0] :] if len(sys.modules) > earlier[0] else []
    return [name for name in imported if name.partition(".")[0] in SHARED_IMPORTS] + list(DESCRIBED)[earlier[1] :]


def warm_up(names: list[str]) -> None:
    """What fails here is left to the lanes, which say why."""
    Masks(secrets_in_environment())  # Both keep what they work out.
    for name in names:
        module, _, attribute = name.partition(":")
        if name not in sys.modules and name not in DESCRIBED:
            with suppress(Exception), warnings.catch_warnings(action="ignore"):
                if not attribute:
                    import_module(module)
                elif isinstance(found := getattr(sys.modules[module], attribute), type):
                    submit_definition(found)
                else:
                    Tool.of(found)
