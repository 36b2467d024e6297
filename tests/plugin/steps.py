"""The start of a test file whose steps count how often they really run."""

from pytest_forklab.cli import main

HEAD = """
import asyncio, os, pathlib, shutil, threading, time, uuid
from pytest_forklab import Design, Experiment, ToolError, recorded

HITS = pathlib.Path("hits.txt").absolute()
def hit():
    with HITS.open("a") as file:
        file.write("x")
    return uuid.uuid4().hex

steps = Experiment("steps", Design(tone=["a", "b"]))
"""


def hits(project):
    path = project.path / "hits.txt"
    return len(path.read_text()) if path.exists() else 0


def settled(project, api):
    """Going live again, replaying and verifying all pass, and neither call, run nor change anything."""
    before = project.lines("runs"), hits(project), len(api.requests)
    assert project.live().ret == project.replay().ret == main(["verify", str(project.folder())]) == 0
    assert (project.lines("runs"), hits(project), len(api.requests)) == before
    return [run["measures"] for run in before[0]]
