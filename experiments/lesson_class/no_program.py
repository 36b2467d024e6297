"""Writes the class as Claude Code files, from the same role texts.

After editing a role or a reader: python -m experiments.lesson_class.no_program skills/test-class
"""

import argparse
from pathlib import Path
from string import Template

from . import rules
from .course import load, role_text
from .forms import QUESTIONS, Card

DESCRIPTION = (
    "Rehearses a lesson on four simulated readers before people read it. Use when asked to write and test a lesson, "
    "tutorial, how-to or onboarding page with a quiz, to find out where readers would get lost, or to run a test class."
)
# An agent without a tools line gets every tool, and could open the key. Glob lists names and reads no file.
TOOLS = "Glob"


def claude_code_files() -> dict[str, str]:
    """The text of each file, by its path in the skill's folder."""
    readers = {f"test-class-{reader.name.replace('_', '-')}": reader.system for reader in load([]).readers}
    steps = Template(role_text("no_program")).substitute(
        readers=", ".join(f"`{name}`" for name in readers),
        rounds=rules.ROUNDS,
        questions=QUESTIONS,
        max_words=rules.MAX_WORDS,
        pass_mark=rules.PASS_MARK,
        max_fixes=rules.MAX_FIXES,
        max_fix_words=rules.MAX_FIX_WORDS,
        tougher=rules.TOUGHER_QUIZ,
    )
    card = "\n".join(f"- {name.replace('_', ' ')}: {field.description}" for name, field in Card.model_fields.items())
    draft = (
        "Reply with the lesson, then the quiz under the heading Quiz, then the key under the heading Key. Aim for "
        f"{rules.MAX_WORDS - rules.SLACK_WORDS} words before the quiz, and never go over {rules.MAX_WORDS}."
    )
    agents = {"test-class-writer": f"{role_text('writer')}\n\n{draft}"}
    agents |= {name: f"{system}\n\nReply with your card alone:\n\n{card}" for name, system in readers.items()}
    files = {"SKILL.md": _file(f"# Test class\n\n{role_text('lead')}\n\n{steps}", "test-class", DESCRIPTION)}
    for name, text in agents.items():
        description = (
            f"A {'reader' if name in readers else 'writer'} for the test-class skill. Use only from that skill."
        )
        files[f"agents/{name}.md"] = _file(f"{text}\n\nUse no tools.", name, description, f"tools: {TOOLS}\n")
    return files


def _file(body: str, name: str, description: str, more: str = "") -> str:
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n\n{body}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the skill's folder")
    folder = parser.parse_args().folder
    (folder / "agents").mkdir(parents=True, exist_ok=True)
    for path, text in claude_code_files().items():
        (folder / path).write_text(text, encoding="utf-8", newline="\n")
