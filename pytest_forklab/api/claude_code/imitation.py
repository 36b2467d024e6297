"""What stands in for Claude Code under a fake: the same prompt, skills and tool names, and no process."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ...providers.neutral import Json
from ...records.call import Call
from ...toolkit.text import read_text
from ..skills import Skill
from .task import Task

# Claude Code 2.1.358 sends about this much with every call, and `forklab plan` prices what the fake is sent.
_OWN_TEXT = "These dots take the place of Claude Code's own instructions and tools.\n" + f"{'.' * 99}\n" * 250


def imitate(task: Task, workspace: Path, ask: Callable[[Json], Call]) -> tuple[Call, list[Json]]:
    """The tool loop, with Skill, Read and Write. Returns the last call and the tool uses."""
    skills = {name: Skill(task.files[place]) for name, place in task.skill_places.items()}
    skills = {name: skill for name, skill in skills.items() if not skill.needs_command}
    listed = [f"- {name}: {skill.description}" for name, skill in skills.items()]
    system = "\n".join([_OWN_TEXT, f"Working directory: {workspace}", "Skills:", *listed])
    text = {"type": "string"}
    inputs: dict[str, Json] = {"Skill": {"skill": {**text, "enum": list(skills)}}} if skills else {}
    inputs |= {"Write": {"file_path": text, "content": text}, "Read": {"file_path": text}}
    tools = [
        {"name": name, "input_schema": {"type": "object", "properties": fields, "required": list(fields)}}
        for name, fields in inputs.items()
    ]
    setup = {"model": task.model, "max_tokens": task.max_tokens, "system": system, "tools": tools}
    messages: list[Json] = [{"role": "user", "content": task.prompt}]
    uses: list[Json] = []
    for _ in range(task.max_turns):
        call = ask({**setup, "messages": messages})
        results = []
        for block in call.message["content"]:
            if block["type"] == "tool_use":
                content, is_error = _use(block["name"], block["input"], task, skills, workspace)
                uses.append({"name": block["name"], "input": block["input"], "result": content, "is_error": is_error})
                results.append(
                    {"type": "tool_result", "tool_use_id": block["id"], "content": content, "is_error": is_error}
                )
        if not results:
            break
        turn = [{"role": "assistant", "content": call.message["content"]}, {"role": "user", "content": results}]
        messages = [*messages, *turn]
    return call, uses


def _use(name: str, given: Json, task: Task, skills: dict[str, Skill], workspace: Path) -> tuple[str, bool]:
    """A tool's result, and whether it is an error."""
    if name not in task.tool_names:
        return f"There is no tool {name}.", True
    if name == "Skill":
        skill = skills.get(str(given.get("skill")).rpartition(":")[2])
        return (skill.body, False) if skill else ("There is no such skill.", True)
    if name not in ("Read", "Write"):
        return f"{name} does nothing under a fake.", False
    path = (workspace / str(given.get("file_path"))).resolve()
    if not path.is_relative_to(workspace.resolve()) or path.is_dir():
        return "That is not a file in the working directory.", True
    if name == "Read":
        return (read_text(path) or "(empty)", False) if path.is_file() else ("There is no such file.", True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(str(given.get("content", "")), encoding="utf-8", errors="replace")
    return "Written.", False
