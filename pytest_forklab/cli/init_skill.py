"""`forklab init --skill`: the test file for a skill's evals."""

import json
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path
from string import Template

from ..api.evals.cases import Contents, read_evals
from ..api.skills import Skill, skill_files
from ..errors import ForklabError, printable

RUNS_A_SIDE = 24
_TEMPLATES = Path(__file__).parent / "templates" / "skill"
_SETTINGS_IN_SKILL = """\
[pytest]
# Everything that the tests write goes into evals/, which the agent's copy of the skill leaves out.
testpaths = evals/{name}
forklab_records = evals/records
addopts = --junitxml=evals/junit.xml
"""


@dataclass(frozen=True, slots=True)
class SkillTest:
    """`target` is the test file's path. `settings` is a pytest.ini for a folder that is the skill itself."""

    target: str
    source: bytes
    settings: bytes | None
    notes: list[str]


def skill_test(path: Path, folder: Path) -> SkillTest:
    """The test of the skill at `path`, to be written into `folder`."""
    skill = Skill(path)
    _ = skill.description  # Without one, Claude Code could not choose the skill.
    contents = read_evals(skill)
    notes = [f"Case {case_id} is left out: {why}." for case_id, why in contents.unusable.items()]
    notes += [f"Case {case_id} should not trigger the skill, and is only a query." for case_id in contents.only_queries]
    if skill.needs_command:
        contents.triggers.clear()
        notes.append(
            f"The skill has disable-model-invocation, so each case opens it with /{skill.slug}, "
            "and no trigger query is tested."
        )
    if not (contents.cases or contents.triggers):
        raise ForklabError("\n  ".join([f"No case of {skill.name} can be tested.", *notes]))

    files = skill_files(skill.folder)
    has_agents = any(re.fullmatch(r"agents/[^/]+\.md", name) for name in files)
    if any(name.startswith("scripts/") for name in files):
        notes.append('The skill has scripts, which Claude Code can run only once you add "Bash" to TOOLS.')

    name = f"test_{skill.slug.replace('-', '_')}.py"
    inside = folder.resolve() == skill.folder
    relative = Path(os.path.relpath(skill.folder, folder.resolve())).as_posix()
    source = Template(_template(contents)).substitute(
        name=skill.slug,
        imports=_imports(contents),
        path="Path(__file__).parents[1]" if inside else f"Path(__file__).parent / {_literal(relative)}",
        leave_out=_leave_out(contents.unusable),
        tools='["Agent"]' if has_agents else "[]",
        chosen=", case=EVALS.without_command" * any(case.has_command for case in contents.cases.values()),
        case_repeats=_repeats(len(contents.cases)),
        trigger_design=_trigger_design(contents),
    )
    settings = _SETTINGS_IN_SKILL.format(name=name).encode() if inside else None
    return SkillTest(f"evals/{name}" if inside else name, source.encode(), settings, notes)


def _template(contents: Contents) -> str:
    needed = {
        "head": True,
        "cases": contents.cases,
        "gets_opened": not all(case.has_command for case in contents.cases.values()),
        "baseline_and_tables": contents.cases,
        "triggers": contents.triggers,
        "opens": True in contents.triggers.values(),
        "stays_closed": False in contents.triggers.values(),
        "trigger_table": contents.triggers,
    }
    return "\n".join((_TEMPLATES / f"{part}.py.txt").read_text(encoding="utf-8") for part in needed if needed[part])


def _imports(contents: Contents) -> str:
    imports = "from pathlib import Path\n\nfrom pytest_forklab import Design, Evals, Experiment"
    return f"from contextlib import suppress\n{imports}, Unanswered" if contents.triggers else imports


def _leave_out(unusable: dict[str, str]) -> str:
    lines = [f"    {_literal(case_id)},  # {printable(' '.join(why.split()))}" for case_id, why in unusable.items()]
    return "\n".join([", leave_out=[", *lines, "]"]) if lines else ""


def _trigger_design(contents: Contents) -> str:
    lines: list[str] = []
    for wanted, attribute in ((True, "should_open"), (False, "should_not_open")):
        if count := list(contents.triggers.values()).count(wanted):
            design = f"Design(query=EVALS.{attribute}, wanted=[{wanted}], repeats={_repeats(count)})"
            lines.append(f"queries {'+=' if lines else '='} {design}")
    return "\n".join(lines)


def _repeats(levels: int) -> int:
    return math.ceil(RUNS_A_SIDE / max(levels, 1))


def _literal(text: str) -> str:
    return json.dumps(text) if text.isascii() else repr(text)
