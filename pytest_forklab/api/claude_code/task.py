"""What Claude Code is asked to do, and what identifies that in the records."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path

from ...calls.masks import Masks
from ...errors import ForklabError
from ...providers.neutral import Json
from ..skills import Skill, skill_files

WORKSPACE_TOOLS = ("Edit", "Glob", "Grep", "Read", "Skill", "Write")
"""Always on offer. The file tools reach the workspace, and read the skills."""
MAX_LISTED_FILES = 100


@dataclass(frozen=True)
class Task:
    """One use of the `claude_code` fixture. `tools` are the rules that the user named beyond the workspace tools."""

    prompt: str
    skills: Mapping[str, Skill]
    plugins: Mapping[str, Path]
    tools: tuple[str, ...]
    model: str
    effort: str | None
    max_tokens: int
    max_turns: int

    @cached_property
    def files(self) -> dict[str, Path]:
        """The skills' and plugins' files, by their place in Claude Code's configuration folder."""
        folders = {f"skills/{name}": skill.folder for name, skill in self.skills.items()}
        folders |= {f"local-plugins/{name}": folder for name, folder in self.plugins.items()}
        files = {f"{at}/{name}": path for at, folder in folders.items() for name, path in skill_files(folder).items()}
        if "Agent" in self.tool_names:
            agents = (name for name in files if re.fullmatch(r"skills/[^/]+/agents/[^/]+\.md", name))
            files |= {f"agents/{files[name].name}": files[name] for name in agents}
        return files

    @cached_property
    def tool_names(self) -> list[str]:
        """The tools on offer, without the patterns of rules such as `Bash(git *)`."""
        return sorted({*WORKSPACE_TOOLS, *(rule.partition("(")[0] for rule in self.tools)})

    @cached_property
    def skill_places(self) -> dict[str, str]:
        """Each skill's name, a plugin's skills included, with its SKILL.md as a key of `files`."""
        found = (re.fullmatch(r"(?:local-plugins/[^/]+/)?skills/([^/]+)/SKILL\.md", name) for name in self.files)
        return {match[1]: match[0] for match in found if match}

    def arguments(self, workspace_files: Mapping[str, str]) -> Json:
        """The arguments of the recorded step: a change in any of them is an edit."""
        settings = {name: getattr(self, name) for name in ("prompt", "model", "effort", "max_tokens", "max_turns")}
        installed = {name: digest(path) for name, path in self.files.items()}
        files = {"installed": _listed(installed), "workspace": _listed(workspace_files)}
        return {**settings, "tools": list(self.tools), **files}


def _listed(digests: Mapping[str, str]) -> Json:
    """Each file's digest, so that an edit is named. Every run stores this, so past a limit one covers them all."""
    if len(digests) <= MAX_LISTED_FILES:
        return dict(digests)
    return {f"{len(digests)} files": _digest(json.dumps(sorted(digests.items())).encode())}


def skills_by_name(skills: Iterable[Skill]) -> dict[str, Skill]:
    named: dict[str, Skill] = {}
    for skill in skills:
        if skill.path.name != "SKILL.md":
            raise ForklabError(f"Claude Code reads a skill from a file named SKILL.md, and {skill.path} is not.")
        if named.setdefault(skill.slug, skill).folder != skill.folder:
            raise ForklabError(f"Two skills are named {skill.name}. To compare them, make them levels of a factor.")
    return named


def plugins_by_name(plugins: Iterable[str | PathLike[str]] | str | PathLike[str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for given in [plugins] if isinstance(plugins, str | PathLike) else plugins:
        folder = Path(given).resolve()
        if not folder.is_dir():
            raise ForklabError(f"There is no plugin at {folder}. Give its folder.")
        if named.setdefault(folder.name, folder) != folder:
            raise ForklabError(f"Two plugins have a folder named {folder.name}. Rename one.")
    return named


def tool_rules(tools: Iterable[str] | str) -> tuple[str, ...]:
    """The rules beyond the workspace tools. Naming one of those adds nothing: as a rule it would reach every file."""
    rules = [tools] if isinstance(tools, str) else list(tools)
    for rule in rules:
        if not (isinstance(rule, str) and re.fullmatch(r"([A-Z][A-Za-z]*|mcp__[\w*-]+)(\(.+\))?", rule)):
            raise ForklabError(
                f"claude_code takes the names of Claude Code's tools, as in tools=['Bash(git *)', 'WebFetch'], "
                f"not {rule!r}."
            )
    return tuple(sorted({"Agent" if rule == "Task" else rule for rule in rules} - {*WORKSPACE_TOOLS}))


def workspace_digests(workspace: Path, masks: Masks) -> dict[str, str]:
    """The digest of each file. Git's own files are left out: they hold times, and so differ on every replay."""
    paths = {path.relative_to(workspace).as_posix(): path for path in sorted(workspace.rglob("*"))}
    return {
        name: _digest(masks.hide_bytes(path.read_bytes()))
        for name, path in paths.items()
        if path.is_file() and not path.is_symlink() and not {".git", "__pycache__"} & {*name.split("/")}
    }


def digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=20_000)
def _file_digest(path: Path, *_version: int) -> str:
    return _digest(path.read_bytes())


def _digest(content: bytes) -> str:
    # A checkout with Windows line ends replays the same records.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]
