"""A user's folder with one small experiment in it."""

import json
import linecache
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from textwrap import dedent
from xml.etree import ElementTree

import psutil

STUDY = "claude-sonnet-5-5"

QUOTES = '''
import os
import pytest
from pydantic import BaseModel
from pytest_forklab import Design, Experiment, tool_call

class Quote(BaseModel):
    """Submit your price."""
    price: float

def list_price(product: str) -> float:
    """Look up a product's list price."""
    return 100.0

def anchored(request, rng):
    return Quote(price=120 if "150" in request.prompt else 80)

def indifferent(request, rng):
    return Quote(price=rng.choice([80, 120]))

BAR = 0.2
FAKES = {"anchored": anchored, "indifferent": indifferent}
quotes = Experiment("quotes", Design(anchor=[50, 150], repeats=6), fakes=FAKES)

@quotes.trial
def test_quote(anchor, repeat, model, recorder):
    quote = model.run(f"The buyer mentioned {anchor}.", tools=[list_price], submit=Quote)
    recorder.measure(price=quote.price, above=quote.price > 100)

@quotes.hypothesis
def test_lift(runs):
    assert runs.where(anchor=150).rate("above") - runs.where(anchor=50).rate("above") > BAR
'''
RUNS, CALLS = 12, 36


def use(name, /, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def text(words):
    return {"type": "text", "text": words}


def anchored(body):
    """For the stand-in: two look-ups, then a quote that follows the anchor."""
    if len(body["messages"]) < 5:
        return {"content": [use("list_price", product="licence")]}
    return {"content": [use("submit_quote", price=120 if "150" in str(body["messages"][0]) else 80)]}


def still_running(processes, seconds=30):
    """Those of the psutil `processes` that have not ended, once they have had time to."""

    def runs(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while (processes := list(filter(runs, processes))) and time.monotonic() < deadline:
        time.sleep(0.01)
    return processes


class Project:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        self.module = self.path / "test_quotes.py"
        self.write(QUOTES)

    def write(self, source):
        self.module.write_text(dedent(source), encoding="utf-8")
        shutil.rmtree(self.path / "__pycache__", ignore_errors=True)
        linecache.clearcache()
        return self

    def edit(self, old, new):
        source = self.module.read_text(encoding="utf-8")
        assert old in source
        return self.write(source.replace(old, new))

    def add(self, source):
        return self.write(self.module.read_text(encoding="utf-8") + dedent(source))

    @contextmanager
    def forgetting(self):
        """For a command that calls pytest in this process: forget the test module afterwards."""
        path = list(sys.path)
        try:
            yield
        finally:
            sys.path[:] = path
            sys.modules.pop(self.module.stem, None)

    def run(self, *args):
        return self.pytester.runpytest("--junitxml=junit.xml", "-p", "no:hypothesispytest", *args)

    def needing_workers(self):
        """With `-m MODE`, `-n` starts xdist's workers only if an ordinary test might have that marker."""
        (self.path / "test_ordinary.py").write_text('MARKERS = "fake", "live", "replay"\n')
        return self

    def live(self, *args):
        return self.run("-m", "live", *args)

    def replay(self, *args):
        return self.run("-m", "replay", *args)

    def spawn(self, *args, **options):
        """pytest in a process group of its own, to be killed with its workers."""
        command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", "-p", "no:hypothesispytest", *args]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.path, start_new_session=True, **(pipes | options))

    def folder(self, study=STUDY):
        [experiment] = (self.path / "records").iterdir()
        return experiment / study

    def json(self, name, study=STUDY):
        return json.loads((self.folder(study) / f"{name}.json").read_text())

    def lines(self, name, study=STUDY, kind=None):
        lines = map(json.loads, (self.folder(study) / f"{name}.jsonl").read_text().splitlines())
        return [line for line in lines if kind in (None, line.get("kind"))]

    def files(self):
        return {path: path.read_bytes() for path in (self.path / "records").rglob("*") if path.is_file()}

    def properties(self):
        found = ElementTree.parse(self.path / "junit.xml").iter("property")
        return {each.get("name").split(".", 2)[2]: each.get("value") for each in found}

    def cases(self):
        """Each test case's name with its junit tag (pass, failure, error or skipped) and all its text."""
        cases = {}
        for case in ElementTree.parse(self.path / "junit.xml").iter("testcase"):
            tag = next((child.tag for child in case if child.tag != "system-out"), "pass")
            cases[case.get("name")] = tag, " ".join(f"{child.get('message', '')} {child.text}" for child in case)
        return cases
