import json

import pytest

from ..plugin.project import Project

SKILL_MD = "---\nname: report-writing\ndescription: Use when asked for a report.\n---\nLead with the decision.\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def project(pytester):
    return Project(pytester)


@pytest.fixture
def skill_folder(project):
    """The project is a skill's own folder, with two cases and a trigger set."""
    cases = [
        {"id": 1, "prompt": "Report on sales.", "files": ["evals/sales.csv"], "expectations": ["LEADS", "POLITE"]},
        {"id": 2, "prompt": "Report on hiring.", "expectations": ["LEADS"]},
    ]
    queries = [{"query": "A report, please.", "should_trigger": True}, {"query": "A poem.", "should_trigger": False}]
    files = {"evals/evals.json": json.dumps({"evals": cases}), "evals/triggers.json": json.dumps(queries)}
    project.module.unlink()
    return write(project.path, files | {"SKILL.md": SKILL_MD, "tone.md": "Be brief.", "evals/sales.csv": "north,7"})


def facts(records, experiment, study="claude-sonnet-5-5"):
    return json.loads((records / experiment / study / "facts.json").read_text())


def verdicts(found):
    return {name.removeprefix("test_"): entry["verdict"] for name, entry in found["hypotheses"].items()}
