"""What a class is given: topics, readers, a round limit and perhaps a person's own lesson, from the options."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

import pytest

from pytest_forklab import ForklabError, read_text

from . import rules
from .skim import title_of
from .topics import named_person

HERE = Path(__file__).parent
STAFF = ("writer", "lead", "control")
MAX_READERS, MAX_ROUNDS, MAX_TOPIC, MAX_FILE_WORDS, MAX_FILE_BYTES = 12, 10, 300, 3000, 200_000

_ALSO_CALLED = re.compile(r"(?im)^also called:(.*)$")
_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.S)
_DOCUMENTS = (".doc", ".docx", ".odt", ".pages", ".pdf", ".pptx", ".rtf")
_TEXT = (".txt", ".md", ".markdown")


@dataclass(frozen=True)
class Reader:
    """One text file. Its name is the reader's, and a reader with "skim" in the name gets only the skim copy."""

    name: str
    persona: str
    also_called: tuple[str, ...]

    @property
    def skims(self) -> bool:
        return "skim" in self.name.casefold()

    @property
    def system(self) -> str:
        return f"{role_text('reader')}\n\n{self.persona}"


@dataclass(frozen=True)
class Course:
    """`topics` maps labels to topics, and `files` are the role and reader texts, which the study seals."""

    topics: dict[str, str]
    readers: list[Reader]
    rounds: int
    lesson: str | None
    files: list[Path]
    real_work: bool
    study_suffix: str

    @property
    def max_words(self) -> int:
        """A person's own lesson is not cut to the writer's size, and has room for a few fixes."""
        return max(rules.MAX_WORDS, rules.count_words(self.lesson or "") + 2 * rules.SLACK_WORDS)

    @property
    def reader_names(self) -> list[str]:
        return [name for reader in self.readers for name in (reader.name, *reader.also_called)]

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "topics": self.topics,
            "readers": [{"name": reader.name, "skims": reader.skims} for reader in self.readers],
            "rounds": self.rounds,
            "pass_mark": rules.PASS_MARK,
            "max_words": self.max_words,
            "own_lesson": self.lesson is not None,
        }


def from_options(config: pytest.Config, topics: Sequence[str]) -> Course:
    """The course on `topics`, with whatever the command line puts in the place of its parts."""
    given = {name: config.getoption(name) for name in ("topic", "lesson", "readers", "rounds", "not_a_person")}
    return load(topics, **given)


def load(
    topics: Sequence[str],
    *,
    topic: Sequence[str] = (),
    lesson: Path | None = None,
    readers: Path | None = None,
    rounds: int | None = None,
    not_a_person: bool = False,
) -> Course:
    rounds = rules.ROUNDS if rounds is None else rounds
    if not 1 <= rounds <= MAX_ROUNDS:
        raise ForklabError(f"--rounds must be from 1 to {MAX_ROUNDS}, not {rounds}.")
    lesson = lesson and lesson.expanduser()  # The shell leaves the ~ of --lesson=~/x.md alone.
    text = _lesson(lesson) if lesson else None
    if text and len(topic) > 1:
        raise ForklabError("A lesson has one topic. With --lesson, give --topic once or not at all.")
    own = list(topic) or ([title_of(text)[:MAX_TOPIC] or "Untitled"] if text else [])
    chosen = list(dict.fromkeys(_topic(each, not_a_person) for each in own or topics))
    labels = [_slug(each) for each in chosen]
    labels = [label if labels.count(label) == 1 else f"{label}-{n}" for n, label in enumerate(labels, 1)]
    files = _reader_files(readers.expanduser() if readers else HERE / "readers")
    cast = [_reader(path) for path in files]
    suffix = ""
    if own or readers or rounds != rules.ROUNDS:
        # Other prompts make another study, so an edited lesson or reader never collides with its earlier records.
        prompts = [chosen, text, rounds, [*map(role_text, STAFF)], [(reader, reader.system) for reader in cast]]
        digest = hashlib.sha256(ascii(prompts).encode()).hexdigest()[:6]
        suffix = f"{labels[0]}-{digest}" if own else digest
    # A person's lesson is not sealed: they will go on editing it, and the records hold the text that was read.
    files += [HERE / "roles" / f"{role}.txt" for role in (*STAFF, "reader")]
    paths = [path.absolute() for path in files]
    return Course(dict(zip(labels, chosen, strict=True)), cast, rounds, text, paths, bool(own), suffix)


@cache
def role_text(role: str) -> str:
    return _text(HERE / "roles" / f"{role}.txt")


def _topic(topic: str, not_a_person: bool) -> str:
    topic = " ".join(topic.split())
    if not 0 < len(topic) <= MAX_TOPIC:
        raise ForklabError(
            f"A topic has from 1 to {MAX_TOPIC} characters. To rehearse a whole text, use --lesson=FILE."
        )
    if not not_a_person and (name := named_person(topic)):
        raise ForklabError(
            f"The topic {topic!r} seems to be about a person ({name}), and the class writes no lesson about one. "
            "No call was made. Choose another topic, or add --not-a-person if that is no person."
        )
    return topic


def _slug(topic: str) -> str:
    return "-".join(rules.plain(topic).split())[:40].rstrip("-") or "topic"


def _lesson(path: Path) -> str:
    text = _text(path)
    if rules.holds_quiz_or_key(text):
        raise ForklabError(f"{path} has a quiz or its answers, which the readers would see. Give the lesson alone.")
    if path.suffix.lower() == ".txt" and "\n\n" not in text:
        # A word processor saves each paragraph as one line, and Markdown would read them all as one paragraph.
        return "\n\n".join(line.strip() for line in text.splitlines())
    return text


def _reader_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ForklabError(f"--readers needs a folder with one text file for each reader, and {folder} is none.")
    files = [
        path
        for path in sorted(folder.iterdir(), key=lambda path: path.name)
        if path.suffix.lower() in _TEXT + _DOCUMENTS and path.name[0] not in ".~" and path.stem.lower() != "readme"
    ]
    if not 1 <= len(files) <= MAX_READERS:
        raise ForklabError(f"{folder} holds {len(files)} .txt or .md files. A class has 1 to {MAX_READERS} readers.")
    taken = set(STAFF)
    for path in files:
        if path.stem.casefold() in taken:
            raise ForklabError(f"The class already has a role named {path.stem!r}. Rename {path}.")
        taken.add(path.stem.casefold())
    return files


def _reader(path: Path) -> Reader:
    text = _text(path)
    also_called = [name.strip() for line in _ALSO_CALLED.findall(text) for name in re.split("[,;]", line)]
    persona = _ALSO_CALLED.sub("", text).strip()
    if not persona:
        raise ForklabError(f"{path} does not describe a reader. Say who they are and where they get lost.")
    return Reader(path.stem, persona, tuple(filter(None, also_called)))


def _text(path: Path) -> str:
    if not path.is_file():
        raise ForklabError(f"There is no file {path}.")
    if path.suffix.lower() in _DOCUMENTS:
        raise ForklabError(f"{path} is not plain text. Save it as .txt or .md.")
    too_long = ForklabError(f"{path} is too long: the limit is {MAX_FILE_WORDS:,} words and 200 kB. Split it.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_long
    text = normalize("NFC", read_text(path)).replace(
        "\xa0", " "
    )  # Markdown takes no pasted no-break space for a space.
    text = "\n".join(line.rstrip() for line in text.splitlines())
    text = _FRONT_MATTER.sub("", text).strip()
    if not (words := rules.count_words(text)):
        raise ForklabError(f"{path} is empty.")
    if words > MAX_FILE_WORDS:
        raise too_long
    return text
