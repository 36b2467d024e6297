"""Reads what Claude Code reports as it works: its tool uses, the skills that it opened and how it ended."""

from __future__ import annotations

from collections.abc import Iterable

from ...errors import ForklabError, unknown
from ...providers.neutral import Json, blocks_of, text_of
from .task import Task


class Transcript:
    """Takes the events of `--output-format=stream-json`, those of subagents included."""

    def __init__(self, task: Task) -> None:
        self.result: Json = {}
        self._task = task
        self._uses: dict[str, Json] = {}

    @property
    def tool_uses(self) -> list[Json]:
        return list(self._uses.values())

    def read(self, event: Json) -> None:
        if event.get("type") == "result":
            self.result = event
        elif event.get("subtype") == "init":
            self._check_start(event)
        elif event.get("type") in ("assistant", "user"):
            for block in blocks_of(event["message"]["content"]):
                if block["type"] == "tool_use":
                    # A use counts as failed until its result is seen.
                    self._uses[block["id"]] = {"name": block["name"], "input": block["input"], "is_error": True}
                elif block["type"] == "tool_result" and block["tool_use_id"] in self._uses:
                    result = {"result": text_of(block.get("content")), "is_error": bool(block.get("is_error"))}
                    self._uses[block["tool_use_id"]] |= result

    def _check_start(self, start: Json) -> None:
        """Claude Code goes on without a tool or plugin that it cannot load, and the run would test something else."""
        for error in start.get("plugin_errors") or ():
            raise ForklabError(f"Claude Code could not load a plugin. {error['message']}")
        offered = ["Agent" if name == "Task" else name for name in start["tools"]]
        for name in self._task.tool_names:
            if name not in offered and not name.startswith("mcp__"):
                raise unknown("tool of Claude Code named", name, sorted({*offered, "Agent", "Bash", "WebFetch"}))


def shortened(output: str, most: int) -> str:
    """A tool's output without its middle, since a test run has its result at the end."""
    if len(output) <= most:
        return output
    return f"{output[: most // 2]}[{len(output) - most} characters are not shown]{output[len(output) - most // 2 :]}"


def skills_opened(task: Task, tool_uses: Iterable[Json]) -> list[str]:
    """The task's skills that were opened at any point: by the Skill tool, by reading SKILL.md, or by `/name`."""
    named = task.prompt.split()[:1] if task.prompt.startswith("/") else []
    for use in tool_uses:
        if use["is_error"]:
            continue
        if use["name"] == "Skill":
            named.append(str(use["input"].get("skill")))
        elif use["name"] == "Read":
            path = str(use["input"].get("file_path")).replace("\\", "/")
            named += [name for name, place in task.skill_places.items() if path.endswith(f"/.claude/{place}")]
    return sorted({name.strip().lstrip("/").rpartition(":")[2] for name in named} & task.skill_places.keys())
