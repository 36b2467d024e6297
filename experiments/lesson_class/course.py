"""What a class is given: topics, readers, a round limit and perhaps a person's own lesson or facts."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pytest_forklab import ForklabError, read_text

from . import rules
from .rounds import Round
from .skim import title_of

HERE = Path(__file__).parent
VERSION = "v2"  # Part of the study's name. Other prompts make another study.
STAFF = ("writer", "lead", "control", "checker")
MAX_READERS, MAX_ROUNDS, MAX_TOPIC, MAX_FILE_WORDS, MAX_FILE_BYTES = 12, 10, 300, 3000, 200_000

_FRONT_MATTER = re.compile(r"\A---\n\w+:.*?\n---\n", re.S)
_DOCUMENTS = (".doc", ".docx", ".odt", ".pages", ".pdf", ".pptx", ".rtf")
_TEXT = (".txt", ".md", ".markdown")


@dataclass(frozen=True)
class Reader:
    """One text file, whose name is the reader's.

    With "skim" in its name a reader gets only the skim copy, and with "expert" it also gets the source.
    """

    name: str
    persona: str

    @property
    def skims(self) -> bool:
        return "skim" in self.name.casefold()

    @property
    def checks_facts(self) -> bool:
        return "expert" in self.name.casefold()

    def lesson_of(self, held: Round) -> str:
        return held.skim if self.skims else held.draft.lesson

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
    source: str | None
    files: list[Path]
    real_work: bool
    check_topic: bool
    study_suffix: str

    @property
    def max_words(self) -> int:
        """A person's own lesson or source is not cut to the writer's size, and has room for a few fixes."""
        given = max(rules.count_words(text or "") for text in (self.lesson, self.source))
        return max(rules.MAX_WORDS, given + 2 * rules.SLACK_WORDS)

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "topics": self.topics,
            "readers": [{"name": reader.name, "skims": reader.skims} for reader in self.readers],
            "rounds": self.rounds,
            "pass_mark": rules.PASS_MARK,
            "max_words": self.max_words,
            "own_lesson": self.lesson is not None,
            "source": self.source is not None,
        }


def load(
    topics: Sequence[str],
    *,
    topic: Sequence[str] = (),
    lesson: Path | None = None,
    source: Path | None = None,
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
    chosen = list(dict.fromkeys(_topic(each) for each in own or topics))
    labels = [_slug(each) for each in chosen]
    labels = [label if labels.count(label) == 1 else f"{label}-{n}" for n, label in enumerate(labels, 1)]
    files = _reader_files(readers.expanduser() if readers else HERE / "readers")
    cast = [Reader(path.stem, _text(path)) for path in files]
    facts = _text(source.expanduser()) if source else None
    if facts and len(own) != 1:
        raise ForklabError("--source holds the facts of one lesson. Give one --topic or a --lesson with it.")
    suffix = VERSION
    if own or readers or rounds != rules.ROUNDS:
        # Other prompts make another study, so an edited lesson or reader never collides with its earlier records.
        prompts = [chosen, text, facts, not_a_person, rounds, [*map(role_text, STAFF)], [(r, r.system) for r in cast]]
        digest = hashlib.sha256(ascii(prompts).encode()).hexdigest()[:6]
        suffix = f"{VERSION}-{labels[0]}-{digest}" if own else f"{VERSION}-{digest}"
    # A person's lesson and source are not sealed: they will go on editing them, and the records hold what was read.
    files += [HERE / "roles" / f"{role}.md" for role in (*STAFF, "reader")]
    return Course(
        topics=dict(zip(labels, chosen, strict=True)),
        readers=cast,
        rounds=rounds,
        lesson=text,
        source=facts,
        files=[path.absolute() for path in files],
        real_work=bool(own),
        check_topic=bool(own) and not not_a_person,
        study_suffix=suffix,
    )


@cache
def role_text(role: str) -> str:
    return _text(HERE / "roles" / f"{role}.md")


def _topic(topic: str) -> str:
    topic = " ".join(topic.split())
    if not 0 < len(topic) <= MAX_TOPIC:
        raise ForklabError(
            f"A topic has from 1 to {MAX_TOPIC} characters. To rehearse a whole text, use --lesson=FILE."
        )
    return topic


def _slug(topic: str) -> str:
    return "-".join(rules.plain(topic).split())[:40].rstrip("-") or "topic"


def _lesson(path: Path) -> str:
    text = _text(path)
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


def _text(path: Path) -> str:
    if not path.is_file():
        raise ForklabError(f"There is no file {path}.")
    if path.suffix.lower() in _DOCUMENTS:
        raise ForklabError(f"{path} is not plain text. Save it as .txt or .md.")
    too_long = ForklabError(f"{path} is too long: the limit is {MAX_FILE_WORDS:,} words and 200 kB. Split it.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise too_long
    text = normalize("NFC", read_text(path)).replace("\xa0", " ")  # Markdown does not read a no-break space as one.
    text = "\n".join(line.rstrip() for line in text.splitlines())
    text = _FRONT_MATTER.sub("", text).strip()
    if not (words := rules.count_words(text)):
        raise ForklabError(f"{path} is empty.")
    if words > MAX_FILE_WORDS:
        raise too_long
    return text
