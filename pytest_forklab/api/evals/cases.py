"""Reads a skill's `evals/evals.json` and its trigger sets, in the forms in which authors write them."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from ...errors import ForklabError
from ...toolkit.text import read_text
from ..skills import Skill

EXAMPLE = '{"evals": [{"id": 1, "prompt": "...", "files": [], "expectations": ["The reply ..."]}]}'
MAX_BYTES = 20_000_000
_SENTENCE_KEYS = ("text", "description", "check", "assertion", "expectation", "criterion")
_LABEL_KEYS = ("id", "name", "category", "tags", "weight", "priority", "severity", "passed", "evidence")


@dataclass(frozen=True, slots=True)
class Case:
    """One task of a skill's evals.

    Attributes:
        prompt: The task, for the judge and for an agent without the skill, which would report `/name` as unknown.
        prompt_with_skill: The same, but with the `/name` command if the case has it or the skill needs it.
        files: Each input's name in the workspace, with its source.
    """

    id: str
    prompt: str
    prompt_with_skill: str
    expectations: tuple[str, ...]
    expected_output: str
    files: dict[str, Path]

    @property
    def has_command(self) -> bool:
        """Whether the prompt opens the skill, so that the agent has no choice."""
        return self.prompt_with_skill != self.prompt

    def copy_files(self, folder: Path) -> None:
        """Put the case's input files into `folder`, under the names that the prompt uses."""
        for name, source in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, folder / name, dirs_exist_ok=True)
            else:
                shutil.copyfile(source, folder / name)


@dataclass(slots=True)
class Contents:
    """What an `evals` folder holds.

    `unusable` gives the reason for each case that cannot be run or graded. `only_queries` are the ids of entries that
    have expectations but should not trigger the skill.
    """

    cases: dict[str, Case] = field(default_factory=dict)
    unusable: dict[str, str] = field(default_factory=dict)
    triggers: dict[str, bool] = field(default_factory=dict)
    only_queries: list[str] = field(default_factory=list)


class _UnusableCaseError(Exception):
    """Why one case cannot be run or graded."""


def read_evals(skill: Skill) -> Contents:
    """The cases of `evals/evals.json`, and the queries of that file and of any other trigger set in `evals/`."""
    main = skill.folder / "evals" / "evals.json"
    contents = Contents()
    for path in sorted(main.parent.glob("*.json")):
        if path != main and not _is_trigger_set(path):
            continue
        for number, entry in enumerate(_entries(path), 1):
            wanted = _should_trigger(entry, f"{path}, entry {number}")
            if wanted is not None:
                _add_trigger(contents, entry, wanted, f"{path}, entry {number}")
            elif path != main:
                raise ForklabError(f"{path}, entry {number} has no should_trigger.")
            if path == main and (wanted is None or (wanted and _expected(entry))):
                _add_case(contents, entry, path, skill)
            elif path == main and _expected(entry):
                contents.only_queries.append(_id(entry))
    if not (contents.cases or contents.unusable or contents.triggers):
        raise ForklabError(f"There are no cases in {main}. Write them like this: {EXAMPLE}")
    return contents


def _is_trigger_set(path: Path) -> bool:
    """Trigger sets have no fixed name. Other JSON files in the folder may be inputs, or the results of other tools."""
    if "result" in path.name:
        return False
    return "trigger" in path.name or b'"should_trigger"' in path.read_bytes().replace(b"\0", b"")


def _entries(path: Path) -> list[dict[str, Any]]:
    if path.stat().st_size > MAX_BYTES:
        raise ForklabError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Keep a case's data in its `files`.")
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ForklabError(f"{path} is not JSON: {error}.") from None
    if isinstance(document, dict) and isinstance(document.get("should_trigger"), list):
        lists = {True: document["should_trigger"], False: _as_list(document.get("should_not_trigger"))}
        return [{"query": query, "should_trigger": wanted} for wanted in lists for query in lists[wanted]]
    if isinstance(document, dict):
        document = _first(document, "evals", "cases", "test_cases", "tests", "queries")
    if not (isinstance(document, list) and all(isinstance(entry, dict) for entry in document)):
        example = EXAMPLE if path.name == "evals.json" else '[{"query": "...", "should_trigger": true}]'
        raise ForklabError(f"{path} must hold a list of objects, like this: {example}")
    return document


def _first(entry: dict[str, Any], *keys: str) -> Any:
    return next((entry[key] for key in keys if entry.get(key) not in (None, "", [])), None)


def _prompt(entry: dict[str, Any]) -> str:
    prompt = _first(entry, "prompt", "query")
    return prompt.strip() if isinstance(prompt, str) else ""


def _expected(entry: dict[str, Any]) -> Any:
    return _first(entry, "expectations", "assertions", "expected_behavior", "expected_output")


def _should_trigger(entry: dict[str, Any], where: str) -> bool | None:
    wanted = entry.get("should_trigger")
    if wanted is not None and str(wanted).lower() not in ("true", "false"):
        raise ForklabError(f"{where}: should_trigger must be true or false, not {wanted!r}.")
    return None if wanted is None else str(wanted).lower() == "true"


def _add_trigger(contents: Contents, entry: dict[str, Any], wanted: bool, where: str) -> None:
    query = _prompt(entry)
    if not query:
        raise ForklabError(f"{where} has no query.")
    if contents.triggers.setdefault(query, wanted) != wanted:
        raise ForklabError(f"{where}: the query {query!r} is listed both to trigger the skill and not to.")


def _id(entry: dict[str, Any]) -> str:
    given = _first(entry, "id", "name", "eval_name")
    # Never the position: adding a case must not move the records of the others.
    digest = hashlib.sha256((_prompt(entry) or repr(entry)).encode(errors="replace")).hexdigest()[:8]
    return digest if given is None else str(given).strip()


def _add_case(contents: Contents, entry: dict[str, Any], path: Path, skill: Skill) -> None:
    prompt, case_id = _prompt(entry), _id(entry)
    if case_id in contents.cases or case_id in contents.unusable:
        raise ForklabError(f"{path} has two cases with the id {case_id!r}. Give each case an id of its own.")
    try:
        if not prompt:
            raise _UnusableCaseError("it has no prompt")
        expectations = _expectations(entry)
        prompt, files = _with_files(prompt, _as_list(entry.get("files")), path.parent)
    except _UnusableCaseError as error:
        contents.unusable[case_id] = str(error)
        return
    output = entry.get("expected_output")
    output = output if isinstance(output, str) else ""
    contents.cases[case_id] = Case(case_id, *_without_and_with_command(prompt, skill), expectations, output, files)


def _without_and_with_command(prompt: str, skill: Skill) -> tuple[str, str]:
    """A command may have the skill's name, its folder's or a plugin's prefix. Its copy answers to `skill.slug`."""
    names = "|".join(map(re.escape, (skill.slug, skill.name, skill.folder.name)))
    if command := re.match(rf"/(?:[\w-]+:)?(?:{names})(?!\S)", prompt):
        arguments = prompt[command.end() :]
        in_words = skill.slug.replace("-", " ")
        plain = arguments.strip() if arguments.partition("\n")[0].strip() else in_words + arguments
        return plain, f"/{skill.slug}{arguments}"
    return prompt, f"/{skill.slug} {prompt}" if skill.needs_command else prompt


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _expectations(entry: dict[str, Any]) -> tuple[str, ...]:
    """The listed expectations. A case that lists none has its `expected_output` as the only one."""
    listed = [item for key in ("expectations", "assertions") for item in _as_list(entry.get(key))]
    texts = [_sentence(item) for item in listed or _as_list(_expected(entry))]
    if not texts:
        raise _UnusableCaseError("it has no expectations, assertions or expected_output to grade by")
    return tuple(dict.fromkeys(texts))


def _sentence(item: Any) -> str:
    """An object's other fields follow its sentence: without "type": "not_contains", it could mean the opposite."""
    fields = item if isinstance(item, dict) else {"text": item}
    text = _first({key: value for key, value in fields.items() if isinstance(value, str)}, *_SENTENCE_KEYS)
    if not (text and text.strip()):
        raise _UnusableCaseError(f"a judge needs a sentence, and one expectation is {json.dumps(item)[:200]}")
    rest = {key: value for key, value in fields.items() if key not in _LABEL_KEYS and value not in (text, None, "")}
    return f"{text.strip()} {json.dumps(rest, ensure_ascii=False, sort_keys=True)}" if rest else str(text.strip())


def _with_files(prompt: str, listed: list[Any], evals: Path) -> tuple[str, dict[str, Path]]:
    """The prompt as the agent gets it, and its input files, which keep their places below their common folder."""
    sources = {}
    for written in listed:
        if not (isinstance(written, str) and written.strip()):
            raise _UnusableCaseError(f"`files` takes paths, and one is {json.dumps(written)[:200]}")
        sources[written] = _find(written, evals)
    if not sources:
        return prompt, {}
    common = os.path.commonpath([source.parent for source in sources.values()])
    names = {written: source.relative_to(common).as_posix() for written, source in sources.items()}
    for written in sorted(names, key=len, reverse=True):
        if not names[written].endswith(written):
            prompt = prompt.replace(written, names[written])
    if unnamed := [name for name in names.values() if name not in prompt]:
        prompt += f"\n\nInput files, in the working directory: {', '.join(unnamed)}"
    return prompt, {names[written]: source for written, source in sources.items()}


def _find(written: str, evals: Path) -> Path:
    """A path from the skill's root, from `evals/`, or from the repository's root, or an absolute one inside it.

    Files elsewhere are refused: the evals of a downloaded skill must not send a user's own files to the model.
    """
    skill = evals.parent
    root = next((folder for folder in (skill, *skill.parents) if (folder / ".git").exists()), skill)
    parts = PurePosixPath(written.strip().replace("\\", "/")).parts
    candidates = [base.joinpath(*parts) for base in (skill, evals, root)]
    # A path from the author's machine, or from a repository that the skill was copied out of.
    candidates += [skill.joinpath(*parts[at + 1 :]) for at, part in enumerate(parts[:-1]) if part == skill.name]
    candidates += [evals.joinpath(*parts[at + 1 :]) for at, part in enumerate(parts[:-1]) if part == evals.name]
    existing = [Path(os.path.normpath(path)) for path in candidates if os.path.exists(path)]  # noqa: PTH110
    for path in existing:
        if evals.resolve().is_relative_to(path.resolve()) or path == evals / "evals.json":
            raise _UnusableCaseError(f"its input {written} holds the evals, with their answers")
        if path.resolve().is_relative_to(root):
            return path
    if existing:
        raise _UnusableCaseError(f"its file {written} is outside {root}: copy it into the evals folder")
    raise _UnusableCaseError(f"its file {written} is missing")
