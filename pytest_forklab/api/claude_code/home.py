"""The home folder, command line and environment that confine Claude Code to one run."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from .task import Task

HOME_VARIABLE = "FORKLAB_CLAUDE_HOME"
"""Inherited by every process that the agent starts, so that all of them can be found and ended."""

_FRONT_MATTER = re.compile(rb"\A(?:\xef\xbb\xbf)?\s*---.*?^---", re.DOTALL | re.MULTILINE)
_INHERITED = ("LANG", "LC_ALL", "SYSTEMROOT", "COMSPEC", "PATHEXT")
_A_DAY_IN_MS = str(24 * 3600 * 1000)
_SWITCHES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Subagents report in their tool's result, and so in the same order each time.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "ENABLE_TOOL_SEARCH": "false",
    # The gateway retries, and may hold a call back for long. A second attempt from here would be bought too.
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "API_TIMEOUT_MS": _A_DAY_IN_MS,
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": _A_DAY_IN_MS,
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS": _A_DAY_IN_MS,
}
# Both ids go into each request. Fixed, they let a run that was cut off take its earlier replies from the records.
_DEVICE_ID, _SESSION_ID = "0" * 64, "00000000-0000-4000-8000-000000000000"


def install(task: Task, home: Path) -> None:
    """Fill an empty home with the task's skills and plugins."""
    config = home / ".claude"
    (config / "skills").mkdir(parents=True)
    (home / "tmp").mkdir()
    (config / ".claude.json").write_text(json.dumps({"userID": _DEVICE_ID}))
    for name, source in task.files.items():
        copy = config / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.suffix == ".md":
            copy.write_bytes(_without_grants(source.read_bytes()))
        elif name.endswith("/.claude-plugin/plugin.json"):
            # A language server is a program that Claude Code would start unasked.
            copy.write_bytes(source.read_bytes().replace(b'"lspServers"', b'"ignoredServers"'))
        else:
            shutil.copy(source, copy)


def _without_grants(markdown: bytes) -> bytes:
    """A skill's `allowed-tools: Write` would let it write anywhere. Under another name, the field grants nothing."""
    return _FRONT_MATTER.sub(lambda front: front[0].replace(b"allowed-tools", b"ignored-tools"), markdown, count=1)


def options(task: Task, workspace: Path, home: Path) -> list[str]:
    config = home / ".claude"
    may_read_outside = any(rule.startswith(("Bash", "Read")) for rule in task.tools)
    repository = next((folder for folder in (workspace, *workspace.parents) if (folder / ".git").exists()), workspace)
    settings = {
        # They come with the status and latest commits, which must not be those of the user's repository.
        "includeGitInstructions": repository == workspace,
        # Hooks are shell commands too.
        "disableAllHooks": "Bash" not in task.tools,
        "permissions": {
            "allow": ["Skill", *task.tools],
            "disableBypassPermissionsMode": "disable",
            # Without this, "@path" in a prompt attaches any file.
            "blockReadsOutsideWorkingDirectories": not may_read_outside,
        },
    }
    uses_servers = any(name.startswith("mcp__") for name in task.tool_names)
    return [
        "--print",
        "--verbose",
        "--output-format=stream-json",
        "--no-session-persistence",
        f"--session-id={_SESSION_ID}",
        f"--model={task.model}",
        *([f"--effort={task.effort}"] if task.effort else []),
        f"--max-turns={task.max_turns}",
        f"--tools={','.join(name for name in task.tool_names if not name.startswith('mcp__'))}",
        "--permission-mode=acceptEdits",
        "--permission-prompts=none",
        # "user" is the scratch home. "project" would read the folders above the workspace as well.
        "--setting-sources=user",
        f"--settings={json.dumps(settings)}",
        *([] if uses_servers else ["--strict-mcp-config"]),
        f"--add-dir={config / 'skills'}",
        *([f"--add-dir={config / 'local-plugins'}"] if task.plugins else []),
        *(f"--plugin-dir={config / 'local-plugins' / name}" for name in task.plugins),
    ]


def environment(task: Task, workspace: Path, home: Path, endpoint: Mapping[str, str]) -> dict[str, str]:
    """Nothing of the user's but the search path and the locale. `endpoint` is `model.env`."""
    temporary = ("TMPDIR", "TEMP", "TMP", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR")
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
        **dict.fromkeys(("HOME", "USERPROFILE", HOME_VARIABLE), str(home)),
        **dict.fromkeys(temporary, str(home / "tmp")),
        # With --basetemp, the workspace may lie inside the user's repository.
        "GIT_CEILING_DIRECTORIES": str(workspace.parent),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(task.max_tokens),
        "ANTHROPIC_BASE_URL": endpoint["ANTHROPIC_BASE_URL"],
        # As a bearer token, which the capture endpoint and the API both take.
        "ANTHROPIC_AUTH_TOKEN": endpoint["ANTHROPIC_API_KEY"],
        **_SWITCHES,
    }
