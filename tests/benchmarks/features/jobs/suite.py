"""A gate: tickets from a table, two prompts, a tool loop and a judge."""

from pathlib import Path

from agents import Answer, search
from pydantic import BaseModel

from pytest_forklab import Design, Experiment, read_table, read_text

HERE = Path(__file__).parent
PROMPTS = {"short": "Answer briefly.", "full": read_text(HERE / "prompt.md")}
triage = Experiment("triage", Design(ticket=read_table(HERE / "tickets.jsonl"), prompt=PROMPTS, repeats=3))


class Grade(BaseModel):
    """Grade the reply."""

    polite: bool
    grade: int


@triage.trial
def test_reply(ticket, prompt, model, recorder):
    reply = model.run(ticket["text"], system=prompt, tools=[search], submit=Answer).text
    recorder.measure(reply=reply, words=len(reply.split()), team=ticket["team"])


@triage.scorer
def judge(run, model):
    return model.run(run.measures["reply"], submit=Grade).model_dump()


@triage.hypothesis
def test_polite(runs):
    assert runs.rate("polite") > 0.5


@triage.hypothesis
def test_no_worse(runs):
    assert runs.rate("polite") - runs.baseline.rate("polite") > -0.2
