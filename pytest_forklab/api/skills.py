"""Skills in the Agent Skills format: their files, and how `model.run` offers them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatch
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path

from ..errors import ForklabError, ToolError
from ..toolkit.text import read_text

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE_WITH_COLON = re.compile(r"""^([\w-]+:)[ \t]+(?=[^\s"'|>\[{].*:(?: |$))""", re.MULTILINE)
_TEST_FILES = ("records", "junit*.xml", "pytest.ini", "conftest.py", "test_*.py", "snapshots")
_PLUGIN_FILES = (".claude-plugin", ".mcp.json")
MAX_FILES, MAX_BYTES = 10_000, 200_000_000
MAX_TEXT_BYTES = 1_000_000


class Skill:
    """A skill, for `skills=`.

    Args:
        path: The skill's folder, or its SKILL.md.
        on_demand: If false, the body of SKILL.md goes into the system prompt. If true, the model sees the name and
            description, and may open the skill with a tool. Where `path` is the folder, it may also read the other
            text files. The run gets the measures `skill_opened` (a bool) and `skills_opened` (their names).
    """

    def __init__(self, path: str | PathLike[str], *, on_demand: bool = False) -> None:
        self.path = Path(path) / "SKILL.md" if Path(path).is_dir() else Path(path)
        if not self.path.is_file():
            raise ForklabError(f"There is no skill at {self.path.absolute()}. Give its folder or its SKILL.md.")
        self.folder = self.path.resolve().parent if self.path == Path(path) else Path(path).resolve()
        self.on_demand = on_demand
        self._whole_folder = self.path != Path(path)
        stat = self.path.stat()
        self._front, self.body = _split(self.path.absolute(), stat.st_mtime_ns, stat.st_size)

    def __repr__(self) -> str:
        return f"Skill({str(self.path)!r}, on_demand={self.on_demand})"

    @cached_property
    def name(self) -> str:
        return _fields(self._front, self.path).get("name") or self.folder.name

    @property
    def slug(self) -> str:
        """The name in a form that is safe for a folder. Claude Code knows a skill by its folder's name."""
        return re.sub(r"\W+", "-", self.name).strip("-")[:64] or "skill"

    @cached_property
    def description(self) -> str:
        description = _fields(self._front, self.path).get("description")
        if not description:
            raise ForklabError(f"{self.path} has no description, which is all that the model sees of it on demand.")
        return description

    @property
    def needs_command(self) -> bool:
        """Whether Claude Code hides the skill from the model, so that only `/name` opens it."""
        return _fields(self._front, self.path).get("disable-model-invocation", "").lower() == "true"

    @cached_property
    def other_texts(self) -> dict[str, Path]:
        """The text files beside SKILL.md, by their path in the skill. Empty if only SKILL.md was named."""
        files = skill_files(self.folder) if self._whole_folder else {}
        return {name: path for name, path in files.items() if name != self.path.name and is_text(path)}


Skills = Iterable[Skill | str | PathLike[str]] | Skill | str | PathLike[str] | None


def as_skills(given: Skills) -> list[Skill]:
    """The value of a `skills=` option as a list."""
    listed = [given] if isinstance(given, Skill | str | PathLike) else given or ()
    return [skill if isinstance(skill, Skill) else Skill(skill) for skill in listed]


def skill_files(folder: Path) -> dict[str, Path]:
    """The files of a skill or plugin that an agent gets, by their relative path, sorted.

    Left out: `evals` folders, which hold the answers; the tests and records of an experiment that is kept in the
    folder; hidden files, caches and virtual environments.
    """
    files: dict[str, Path] = {}
    size = 0
    for place, folders, names in os.walk(folder, followlinks=True):
        here = Path(place)
        if "pyvenv.cfg" in names or ("plan.json" in names and {"calls.jsonl", "facts.json"} & {*names}):
            folders.clear()
            continue
        folders[:] = [name for name in folders if _belongs(name, at_top=here == folder)]
        for path in (here / name for name in names if _belongs(name, at_top=here == folder)):
            if path.is_file():
                files[path.relative_to(folder).as_posix()] = path
                size += path.stat().st_size
        if len(files) > MAX_FILES or size > MAX_BYTES:
            raise ForklabError(
                f"{folder} holds more than {MAX_FILES:,} files or {MAX_BYTES // 10**6} MB. "
                "Keep the skill in a folder of its own."
            )
    return dict(sorted(files.items()))


def _belongs(name: str, *, at_top: bool) -> bool:
    if name.startswith("."):
        return name in _PLUGIN_FILES
    if name.lower() in ("evals", "__pycache__", "__snapshots__"):
        return False
    return not (at_top and any(fnmatch(name, pattern) for pattern in _TEST_FILES))


def is_text(path: Path) -> bool:
    """Whether a file is text that is small enough to show to a model. Like git, it takes a zero byte to mean binary."""
    with path.open("rb") as file:
        start = file.read(8000)
    is_utf_16 = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    is_binary = start.startswith(b"%PDF") or (b"\0" in start and not is_utf_16)
    return not is_binary and path.stat().st_size <= MAX_TEXT_BYTES


class SkillTools:
    """The tools with which a model opens the skills that are on demand. Their docstrings are part of requests."""

    def __init__(self, skills: Iterable[Skill]) -> None:
        self.opened: list[str] = []
        self._skills = {skill.name: skill for skill in skills if skill.on_demand}
        self.functions: list[Callable[..., str]] = []
        if self._skills:
            self.functions.append(self.open_skill)
        if any(skill.other_texts for skill in self._skills.values()):
            self.functions.append(self.read_skill_file)

    def open_skill(self, name: str) -> str:
        """Read a skill's instructions."""
        skill = self._named(name)
        self.opened.append(name)
        if not skill.other_texts:
            return skill.body
        return "\n".join([skill.body, "", "Read this skill's other files with read_skill_file:", *skill.other_texts])

    def read_skill_file(self, name: str, path: str) -> str:
        """Read another file of a skill, by the skill's name and the path that open_skill listed."""
        texts = self._named(name).other_texts
        file = texts.get(path.removeprefix("./"))
        if file is None:
            raise ToolError(f"The skill {name} has no such text file. It has: {', '.join(texts) or 'none'}.")
        return read_text(file) if file.stat().st_size else "(empty)"

    def _named(self, name: str) -> Skill:
        if name not in self._skills:
            # With this prefix, the result is the one that stored studies hold.
            raise ToolError(f"LookupError: the skills are {', '.join(self._skills)}")
        return self._skills[name]


def opened_measures(earlier: Iterable[str], opened: Iterable[str]) -> dict[str, object]:
    """The measures of a run that has opened these skills."""
    names = sorted({*earlier, *opened})
    return {"skill_opened": bool(names), "skills_opened": names}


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
        # Claude Code takes "description: Use when: asked", which YAML allows only as a block.
        if (as_blocks := _PLAIN_VALUE_WITH_COLON.sub(r"\1 >-\n  ", front)) != front:
            return _fields(as_blocks, path)
        raise ForklabError(f"The head of {path} is not YAML.\n{error}") from None
    if not isinstance(fields, dict):
        raise ForklabError(f"The head of {path} must hold `name:` and `description:`.")
    return {key: value.strip() for key, value in fields.items() if isinstance(value, str)}
