"""A person's own topic, lesson and readers, and the version with no program."""

import re

import pytest
import yaml

from experiments.lesson_class.course import load, role_text
from experiments.lesson_class.no_program import claude_code_files
from experiments.lesson_class.skim import skim_copy
from pytest_forklab import ForklabError

from ..docs_examples import ROOT

LESSON = "# Kaffe på kontoret\n\nFyld kanden – helt op. Brug “mørk” café til 5 €."
SKILL = ROOT / "skills" / "test-class"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_are_read_as_people_save_them(tmp_path, encoding, newline):
    (tmp_path / "readers").mkdir()
    for name, text in (
        ("lesson.md", LESSON),
        ("readers/Søren skims.TXT", "Du er træt på én gang."),
    ):
        (tmp_path / name).write_text(text + "\n", encoding=encoding, newline=newline)
    for stray in (".DS_Store", "._Søren skims.TXT", "~$chef.docx", "Thumbs.db", "README.md", "old.txt~"):
        (tmp_path / "readers" / stray).write_bytes(b"\x00\x81")
    course = load([], lesson=tmp_path / "lesson.md", readers=tmp_path / "readers")
    assert (course.lesson, course.topics) == (LESSON, {"kaffe-på-kontoret": "Kaffe på kontoret"})
    (reader,) = course.readers
    assert (reader.persona, reader.skims) == ("Du er træt på én gang.", True)


def test_a_text_file_with_one_paragraph_a_line(tmp_path):
    (tmp_path / "a.txt").write_text("Coffee\n\tFill it. Hidden.\nPour it. Hidden.\n")
    assert skim_copy(load([], lesson=tmp_path / "a.txt").lesson) == "Coffee\n\nFill it.\n\nPour it."


def test_pasted_spaces_and_accents(tmp_path):
    (tmp_path / "a.MD").write_text("#\xa0Cafe\u0301", encoding="utf-8")
    assert load([], lesson=tmp_path / "a.MD").topics == {"café": "Café"}


def test_front_matter_is_no_part_of_a_lesson(tmp_path):
    (tmp_path / "a.md").write_text("---\ndraft: true\n---\n# Coffee\n")
    assert load([], lesson=tmp_path / "a.md").lesson == "# Coffee"


def test_whatever_changes_a_prompt_names_another_study(tmp_path):
    lesson = tmp_path / "skim.txt"
    suffixes = [
        load(["Maps"], **given).study_suffix for given in ({}, {"rounds": 2}, {"topic": ["C"]}, {"topic": ["C++"]})
    ]
    for text in ("Tea.\n\nOne.", "Tea.\n\nTwo."):
        lesson.write_text(text)
        suffixes += [load(["Maps"], lesson=lesson).study_suffix, load(["Maps"], readers=tmp_path).study_suffix]
        suffixes.append(load([], topic=["C"], source=lesson).study_suffix)
    assert suffixes[0] == load(["Maps"], rounds=3).study_suffix == "v2"
    assert len(set(suffixes)) == 10
    assert list(load([], topic=["C", "C++", " C "]).topics.values()) == ["C", "C++"]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {"rounds": 0}, "from 1 to 10"),
        ({}, {"topic": [" "]}, "from 1 to 300"),
        ({}, {"lesson": "a.md"}, "no file"),
        ({}, {"readers": "nowhere"}, "needs a folder"),
        ({}, {"readers": "."}, "holds 0"),
        ({"a.md": " \n"}, {"lesson": "a.md"}, "is empty"),
        ({"a.md": "word " * 3001}, {"lesson": "a.md"}, "3,000 words"),
        ({"a.md": "x" * 200_001}, {"lesson": "a.md"}, "200 kB"),
        ({"a.md": "A fact."}, {"source": "a.md"}, "one --topic or a --lesson"),
        ({"a.md": "Text."}, {"lesson": "a.md", "topic": ["x", "y"]}, "one topic"),
        ({"a.docx": "PK", "b.txt": "You."}, {"readers": "."}, "Save it as .txt"),
        ({"Lead.txt": "You."}, {"readers": "."}, "Rename"),
        ({"a.md": "You.", "a.txt": "You."}, {"readers": "."}, "Rename"),
        ({f"{n}.txt": "You." for n in range(13)}, {"readers": "."}, "1 to 12"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, files, options, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    paths = {name: tmp_path / value for name, value in options.items() if name in ("lesson", "source", "readers")}
    with pytest.raises(ForklabError, match=re.escape(message)):
        load(["Maps"], **options | paths)


def test_the_claude_code_files_have_not_drifted_from_the_role_texts():
    shipped = {path.relative_to(SKILL).as_posix(): path.read_text(encoding="utf-8") for path in SKILL.rglob("*.md")}
    del shipped["README.md"], shipped["evals/files/lesson.md"]
    assert shipped == claude_code_files(), "Run: python -m experiments.lesson_class.no_program skills/test-class"
    assert len(shipped) == 6
    for text in (role_text("lead"), role_text("writer"), *(reader.system for reader in load([]).readers)):
        assert sum(text in file for file in shipped.values()) == 1


@pytest.mark.parametrize("path", [SKILL / "SKILL.md", *sorted(SKILL.glob("agents/*.md"))], ids=lambda path: path.name)
def test_their_front_matter_is_valid(path):
    head = yaml.safe_load(path.read_text(encoding="utf-8").split("---\n")[1])
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", head["name"])
    assert 0 < len(head.pop("description")) <= 1024
    assert head == ({"name": SKILL.name} if path.name == "SKILL.md" else {"name": path.stem, "tools": "Glob"})
    assert head["name"] in (SKILL / "SKILL.md").read_text(encoding="utf-8")
