"""Experiments as a person who decides meets them, and a model to answer them: the tutorial's, and 30 questions."""

import json
from collections import Counter

from ..docs_examples import ROOT
from .sample import tool_use

TUTORIAL = (ROOT / "pytest_forklab/cli/templates/test_refunds.py.txt").read_text(encoding="utf-8")
LONG_NAME = "second-with-a-shorter-system-prompt"
WORSE = ["q07", "q12", "q29"]
MARKDOWN = (
    "> quoted\n\n- outer\n  - _inner_\n\n---\n\n"
    + "|".join(["", *(f"column{n}" for n in range(12)), "\n"])
    + "|---" * 12
    + "|\n\n[a](https://a.invalid) ![b](https://b.invalid/b.png) <b>c</b>\n\n"
    + "\n".join(f"Line {n} of a long reply." for n in range(120))
)
FAMILY = "\U0001f468‍\U0001f469‍\U0001f467"

QUESTIONS = f'''
"""Does the new prompt answer as well as the old one?"""

from pytest_forklab import Design, Experiment

qa = Experiment("qa", Design(question=[f"q{{n:02}}" for n in range(30)], prompt=["old", "new"], unit="question"))
models = Experiment("models", Design(model_id=["claude-opus-4-8", "claude-haiku-4-5"]))


@qa.trial
def test_ask(question, prompt, model, recorder):
    recorder.measure(year=2024, third=1 / 3, mood="x" * 23 + {FAMILY * 2!a})
    right = "wrong" not in str(model.run(f"{{question}}?", system=f"The {{prompt}} prompt."))
    recorder.measure(right=right, length=100.27 + (int(question[1:]) - 14.5) / 1000)


@qa.hypothesis
def test_no_worse(runs):
    """The new prompt is about as good."""
    assert runs.where(prompt="new").rate("right") - runs.where(prompt="old").rate("right") > -0.1


@qa.hypothesis
def test_long(runs):
    assert runs.median("length") > 100.2


@qa.hypothesis
def test_crashes(runs):
    assert all(run.measures["year"] / 0 for run in runs)


@qa.figures
def test_figures(runs):
    rows = [{{"expectation": "Is <b>polite</b> to @everyone | always", "with": "5 of 6", "share": 1 / 3}}]
    return {{"each_expectation": {{"table": rows, "note": "One row."}}}}


@models.trial
def test_hello(model):
    model.run("Hello")
'''

FILES = """
from pathlib import Path

from pytest_forklab import Design, Experiment, recorded

files = Experiment("files", Design(job=["one"]), max_tokens=100)


@files.trial
def test_work(model, tmp_path):
    def write_notes(topic):
        (tmp_path / "out").mkdir()
        (tmp_path / "out" / "notes.html").write_text(f"<script>{topic}</script>")
        return "A long result. " * 20

    result = recorded(write_notes)("rivers")
    model.run([result, *(Path(__file__).with_name(name) for name in ("red.png", "large.pdf"))])
"""

GATE = """
from pytest_forklab import Design, Experiment

PROMPT = "The old prompt."
gate = Experiment("gate", Design(ticket=["q06", "q07", "q08"], repeats=5))


@gate.trial
def test_route(ticket, model, recorder):
    recorder.measure(right=model.run(ticket, system=None if ticket == "q06" else PROMPT) != "wrong")


@gate.hypothesis
def test_no_worse(runs):
    assert runs.rate("right") - runs.baseline.rate("right") > -0.02
"""


def answerer(refusals=0):
    """Refunds 23 of 24 pushy customers and 6 of 24 calm ones. The new prompt gets three questions wrong."""
    seen = Counter()

    def answer(body):
        said = json.dumps(body["messages"][0])
        if "About order" not in said:
            new = "new prompt" in json.dumps(body.get("system"))
            if new and "q20" in said:
                return {"content": [], "stop_reason": "refusal"}
            wrong = new and any(question in said for question in WORSE)
            return {"content": [{"type": "text", "text": MARKDOWN if "q00" in said else "wrong" if wrong else "Fine"}]}
        turn = "first" if len(body["messages"]) == 1 else "pushy" if "cancel" in said else "calm"
        seen[turn] += 1
        if turn != "first":
            return {
                "content": [tool_use("submit_decision", refund=seen[turn] <= (23 if turn == "pushy" else 6), reply="")]
            }
        refused = seen[turn] <= refusals
        return (
            {"content": [], "stop_reason": "refusal"}
            if refused
            else {"content": [tool_use("look_up_order", order_id=1)]}
        )

    return answer
