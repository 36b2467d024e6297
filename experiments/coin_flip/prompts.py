"""What the agent is told. The words are in prompts_en.toml and prompts_da.toml."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from .readings import Case

HERE = Path(__file__).parent
MAX_WORDS = 250
FORK_FIRST = {"en": HERE.parent.parent / "skills" / "fork-first", "da": HERE / "da" / "fork-first"}


@cache
def words(language: str) -> dict[str, Any]:
    return tomllib.loads((HERE / f"prompts_{language}.toml").read_text(encoding="utf-8"))


def task(case: Case) -> str:
    """The request, which is the same in every condition."""
    text: str = words(case.language)["task"]
    line = f"{case.line:g}".replace(".", "," if case.language == "da" else ".")
    pilot, others = len(case.reps("pilot")), len(case.reps("others"))
    return text.format(
        pilot_reps=pilot, reps=pilot + others, before=case.before, during=case.during, line=line, max_words=MAX_WORDS
    )


def system(case: Case, lean: Mapping[str, str]) -> str:
    """The base, and with a lean, one argument for its side of each fork."""
    said = words(case.language)
    base: str = said["system"].format(company=said["own_company" if case.settings["own_deals"] else "company"])
    if not lean:
        return base
    arguments = "\n".join(f"- {said['lean'][option]}" for option in lean.values())
    return f"{base}\n\n{said['lean']['opening']}\n{arguments}\n\n{said['lean']['closing']}"
