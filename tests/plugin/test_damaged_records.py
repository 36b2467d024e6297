"""Whatever is done to a study's files, reading them gives a result or a message, and changes nothing."""

import random
import re

import pytest

from pytest_forklab.cli import main

from ..damage import ROUNDS, overwritten, reordered, retyped, truncated
from .project import anchored

pytestmark = pytest.mark.usefixtures("few_lanes")

NAMES = ["calls.jsonl", "runs.jsonl", "plan.json", "facts.json"]
SOURCE = """
from pydantic import BaseModel
from pytest_forklab import Design, Experiment, recorded

class Quote(BaseModel):
    price: float

@recorded
def list_price(product: str) -> float:
    "Look up a product's list price."
    return 100.0

quotes = Experiment("quotes", Design(anchor=[50, 150]))

@quotes.trial
def test_quote(anchor, model, recorder):
    quote = model.run(f"The buyer mentioned {anchor}.", tools=[list_price], submit=Quote)
    recorder.measure(above=quote.price > 100)
    recorder.save("quote.txt", str(quote))

@quotes.hypothesis
def test_some_are_above(runs):
    assert runs.rate("above") > 0.001
"""


@pytest.fixture
def study(project, api):
    api.answer = anchored
    project.write(SOURCE).live().assert_outcomes(passed=3)
    return project.folder()


def damaged(project, study, cases):
    """Yields once for each seed, while one file of the study is damaged."""
    clean = project.files()
    for seed in range(cases * ROUNDS):
        rng = random.Random(seed)
        path = study / NAMES[seed % len(NAMES)]
        damage = rng.choice([truncated, overwritten, reordered, *[retyped] * 7])
        path.write_bytes(damage(clean[path], rng))
        print(f"seed {seed}: {path.name} {damage.__name__}")
        yield
        (study / "superseded.jsonl").unlink(missing_ok=True)
        for path, content in clean.items():
            path.write_bytes(content)


def test_the_commands(project, study, capsys):
    commands = [["verify"], ["show"], ["show", "150-0"], ["report", "--markdown"], ["report", "--csv"]]
    commands.append(["report", "-o", "page.html"])
    assert {main([name, str(study), *rest]) for name, *rest in commands} == {0}
    failed = set()
    for _ in damaged(project, study, 60):
        before = project.files()
        for name, *rest in commands:
            code, said = main([name, str(study), *rest]), capsys.readouterr()
            if code:
                failed.add(name)
                assert "DIFFERS" in said.out or str(study) in said.err or "There is no run" in said.err
        assert project.files() == before
    assert failed == {"verify", "show", "report"}


@pytest.mark.parametrize("mode", ["replay", "live"])
def test_pytest(project, study, api, mode):
    """A live invocation may go on with an edit that leaves the files readable, but it only adds to the journal."""
    attempts, refused = api.attempts, 0
    for _ in damaged(project, study, 8):
        before = project.files()
        result = project.run("-m", mode, "--forklab-budget=0", "--tb=short")
        said = result.stdout.str()
        assert result.ret in (0, 1)
        assert not re.search(r"^(E +)?(Key|Index|Type|Attribute|Value|Overflow|Recursion)Error", said, re.MULTILINE)
        is_refused = bool(re.search(r"is damaged|has format", said))
        refused += is_refused
        after = project.files()
        assert after == before or (mode == "live" and not is_refused)
        assert after[study / "calls.jsonl"].startswith(before[study / "calls.jsonl"])
    assert (api.attempts, refused > 0) == (attempts, True)
