"""What is timed. Each group is a function of a project, and gives the same rows at each scale."""

import random
import shutil
import sys
from collections.abc import Callable, Iterator

from ..processes import ROOT
from . import inputs
from .jobs.texts import markdown, prose
from .page import ACTIONS, browse
from .project import Figure, Project

Rows = Iterator[Figure]
CLAIMS = ("paired", "independent", "mean", "median", "wins", "all_of", "checked", "movement", "parametrized", "looks")
READ_TABLE = """
import datetime, sys, pydantic, pytest_forklab
row = pydantic.create_model("Row", id=str, text=str, team=str, opened=datetime.date, value=float)
assert len(pytest_forklab.read_table(sys.argv[1], row)) == int(sys.argv[2])
"""


def _agent(project: Project, feature: str, experiment: str, *flags: str) -> Rows:
    for mode in ("live", "replay"):
        yield project.pytest(feature, mode, "agents.py", f"--forklab-experiment={experiment}", *flags)


def _read_back(project: Project, feature: str, study: str) -> Rows:
    yield project.forklab(f"{feature}, `verify`", "verify", study)
    yield project.forklab(f"{feature}, `report`", "report", study)


def conversations(project: Project) -> Rows:
    project.size, study = f"8 runs of {12 * project.scale} calls", "records/conversation/main"
    yield from _agent(project, "conversation", "conversation")
    yield from _read_back(project, "conversation", study)
    yield project.forklab("conversation, `show` a run", "show", study, "calm-0")
    actions = ("open a run", "compare two runs", "next run")
    yield from browse(project.folder / study / "report.html", "conversations", project.size, *actions)


def openai(project: Project) -> Rows:
    project.size = f"8 runs of {12 * project.scale} calls"
    for feature, model in {"Responses": "openai:gpt-6.2-sol", "Chat": "openai-chat:gpt-4.1"}.items():
        yield from _agent(project, feature, "conversation", f"--forklab-model={model}", f"--forklab-study={feature}")
        yield from _read_back(project, feature, f"records/conversation/{feature}")


def steps(project: Project) -> Rows:
    project.size = f"8 runs of {20 * project.scale} steps"
    yield from _agent(project, "steps with files", "steps")
    yield from _read_back(project, "steps with files", "records/steps/main")


def attachments(project: Project) -> Rows:
    inputs.write_scans(project.folder, 2 * project.scale)
    project.size = f"8 runs with {2 * project.scale} images"
    yield from _agent(project, "attachments", "attachments")
    yield from _read_back(project, "attachments", "records/attachments/main")


def capture(project: Project) -> Rows:
    project.size = f"8 runs of {12 * project.scale} calls"
    yield from _agent(project, "an app in the process", "in_process")
    yield from _agent(project, "an app in a subprocess", "child")


def mcp(project: Project) -> Rows:
    project.size = f"8 runs with {10 * project.scale} tools"
    yield from (project.pytest("MCP", mode, "shop.py") for mode in ("live", "replay"))


def claims(project: Project) -> Rows:
    project.size = f"{190 * project.scale:,} runs"
    for claim in ("none", *CLAIMS):
        project.variables["BENCHMARK_CLAIM"] = claim
        if claim == "checked":  # The study before this one has the same runs.
            labels = [{"run": f"q{number}-new-0", "label": "yes" if number % 5 else "no"} for number in range(24)]
            inputs.write_table(project.folder / "labels.csv", labels)
            project.forklab("label", "label", "records/claims/fake", "right", "--from=labels.csv", "--by=benchmark")
        yield project.pytest(f"claim: {claim}", "fake", "claims.py")


def plan(project: Project) -> Rows:
    project.size = f"{190 * project.scale:,} runs"
    for claim in ("paired", "independent"):
        project.variables["BENCHMARK_CLAIM"] = claim
        yield project.forklab(f"`plan`, claim: {claim}", "plan", "claims.py")


def gate(project: Project) -> Rows:
    folder, project.size = project.folder, f"{240 * project.scale:,} runs"
    inputs.write_table(folder / "tickets.jsonl", inputs.tickets(40 * project.scale))
    (folder / "prompt.md").write_text(markdown(random.Random(0), 600), encoding="utf-8")
    yield project.pytest("suite", "live", "suite.py")
    yield project.pytest("suite, resumed with nothing to buy", "live", "suite.py")
    inputs.write_table(folder / "tickets.jsonl", inputs.tickets(44 * project.scale))
    new = ("suite.py", "--forklab-study=new", "--forklab-baseline=main")
    yield project.pytest("suite, a tenth added, with reuse and a baseline", "live", *new, "--forklab-reuse=main")
    yield project.pytest("suite, with a baseline", "replay", *new)
    for command in (
        "verify records/triage/new",
        "verify records/triage/main --selftest",
        "report new",
        "report new --markdown",
        "report new --csv",
        "compare main new",
        "show new",
        "show new t7-full-0",
        "label new polite --export=sample.csv",
    ):
        yield project.forklab(f"`{command.replace('records/triage/', '')}`", *command.split())
    yield from browse(folder / "records/triage/new/report.html", "the suite", project.size, *ACTIONS)


def tables(project: Project) -> Rows:
    rows = inputs.tickets(2000 * project.scale)
    project.size = f"{len(rows):,} rows"
    for name in ("plain.csv", "danish.csv", "plain.tsv", "plain.xlsx", "plain.jsonl", "plain.json"):
        inputs.write_table(project.folder / name, rows)
        yield project.run(f"`read_table`, {name}", sys.executable, "-c", READ_TABLE, name, str(len(rows)))


def skill(project: Project) -> Rows:
    inputs.write_skill(project.folder / "replies", 6 * project.scale)
    project.size = f"{6 * project.scale} cases"
    yield project.forklab("`init --skill`", "init", "--skill", "replies")
    yield project.pytest("a skill's evals", "fake", "test_replies.py")
    yield project.forklab("a skill's evals, `plan`", "plan", "test_replies.py")


def studies(project: Project) -> Rows:
    folder, scale = project.folder, project.scale
    for name in ("experiments", "skills"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "conftest.py", folder)
    for study, deals in {"coin_flip": 805 * scale, "forecast_drift": 28 * scale}.items():
        project.size = f"{deals:,} deals"
        inputs.write_export(folder / "export.csv", study, deals)
        yield project.pytest(study, "fake", f"experiments/{study}", "--deals=export.csv")
        yield project.forklab(f"{study}, `verify`", "verify", f"records/{study}")
    project.size = f"{290 * scale:,} words"
    (folder / "lesson.md").write_text("# Refunds\n\n" + prose(random.Random(4), 290 * scale), encoding="utf-8")
    yield project.pytest("lesson_class", "fake", "experiments/lesson_class", "--lesson=lesson.md")


_GROUPS = (conversations, openai, steps, attachments, capture, mcp, claims, plan, gate, tables, skill, studies)
GROUPS: dict[str, Callable[[Project], Rows]] = {group.__name__: group for group in _GROUPS}
