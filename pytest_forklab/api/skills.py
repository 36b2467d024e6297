"""Skills in the Agent Skills format, as a part of the system prompt."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path

from ..errors import ForklabError
from ..toolkit.text import read_text

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class Skill:
    """A skill's folder or its SKILL.md.

    Its body goes into the system prompt. With `on_demand` the model sees only its name and description, and may open
    it with a tool; the run then gets the measures `skill_opened` (a bool) and `skills_opened` (their names).
    """

    def __init__(self, path: str | PathLike[str], *, on_demand: bool = False) -> None:
        self.path = Path(path) / "SKILL.md" if Path(path).is_dir() else Path(path)
        if not self.path.is_file():
            raise ForklabError(f"There is no skill at {self.path.absolute()}. Give its folder or its SKILL.md.")
        self.on_demand = on_demand
        stat = self.path.stat()
        self._front, self.body = _split(self.path.absolute(), stat.st_mtime_ns, stat.st_size)

    def __repr__(self) -> str:
        return f"Skill({str(self.path)!r}, on_demand={self.on_demand})"

    @cached_property
    def name(self) -> str:
        return _fields(self._front, self.path).get("name") or self.path.absolute().parent.name

    @cached_property
    def description(self) -> str:
        description = _fields(self._front, self.path).get("description")
        if not description:
            raise ForklabError(f"{self.path} has no description, which is all that the model sees of it on demand.")
        return description


def system_prompt(system: str | None, skills: Iterable[Skill]) -> str:
    parts = [system] if system else []
    parts += [skill.body for skill in skills if not skill.on_demand]
    listed = [f"- {skill.name}: {skill.description}" for skill in skills if skill.on_demand]
    if listed:
        parts.append(
            "\n".join(["These skills are available. Read one with open_skill when it fits the task.", *listed])
        )
    return "\n\n".join(parts)


@lru_cache(maxsize=64)
def _split(path: Path, _modified: int, _size: int) -> tuple[str, str]:
    text = read_text(path)
    front = _FRONT_MATTER.match(text)
    if not front:
        raise ForklabError(f"{path} is not a skill: it must open with its name and description between two --- lines.")
    body = text[front.end() :].strip()
    if not body:
        raise ForklabError(f"{path} has no instructions after its second --- line.")
    return front[1], body


@lru_cache(maxsize=64)
def _fields(front: str, path: Path) -> dict[str, str]:
    import yaml

    try:
        fields = yaml.load(front, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ForklabError(f"The head of {path} is not YAML. Quote a value that holds a colon.\n{error}") from None
    if not isinstance(fields, dict):
        raise ForklabError(f"The head of {path} must hold `name:` and `description:`.")
    return {key: value.strip() for key, value in fields.items() if isinstance(value, str)}
