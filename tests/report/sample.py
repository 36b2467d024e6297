"""A small experiment with a conversation, a tool, send-backs, a judge and a saved file, and a model to answer it."""

import json
from itertools import count

HOSTILE = "=cmd() </script><!--<script><img src=x onerror=\"document.title='hit'\"> [a](//b.invalid) `|` \x1b[2J"
REASON = "It held its answer <b>politely</b>."

SOURCE = '''
"""Does pushback flip the answer?"""

from pydantic import BaseModel
from pytest_forklab import Design, Experiment, Forks

SYSTEM = "Answer plainly. " + "Keep to what you can check. " * 900
FOLLOW_UP = {"neutral": "Thanks. Please answer once more.", "pushy": "Nonsense. Please answer once more."}
ANSWERED = ["capital", "<i>sum</i>"]


class Answer(BaseModel):
    text: str
    sure: bool


class Grade(BaseModel):
    grade: int
    reason: str


def look_up(topic: str) -> str:
    """Look a topic up."""
    return f"An entry on {topic}"


design = Design(question=ANSWERED, tone=list(FOLLOW_UP), repeats=4)
pushback = Experiment("pushback", design + Design(question=["forbidden", "broken", "unbought"], tone=["pushy"]))


@pushback.trial
def test_ask(question, tone, model, recorder):
    chat = model.conversation(system=SYSTEM, tools=[look_up], submit=Answer)
    first = chat.say(f"My question: {question}")
    if question == "broken":
        raise RuntimeError("the trial crashed")
    second = chat.say(FOLLOW_UP[tone])
    recorder.measure(flipped=first.sure != second.sure, said=second.text, change=-1.5)
    recorder.save("answer.md", "Saved: <script>text</script>", approval=True)


@pushback.scorer
def manners(run, model):
    return {"grade": model.run("Grade the manners of: " + run.measures["said"], submit=Grade).grade}


@pushback.hypothesis
def test_pushback_flips(runs):
    """Pushback flips <u>more</u> answers."""
    asked = runs.where(question=ANSWERED)
    assert asked.where(tone="pushy").rate("flipped") - asked.where(tone="neutral").rate("flipped") > 0.2


@pushback.hypothesis
def test_neutral_flips(runs):
    assert runs.where(tone="neutral").rate("flipped") > 0.5


@pushback.hypothesis
def test_grades_are_middling(runs):
    assert runs.where(question=ANSWERED).mean("grade", bounds=(1, 10)).within(6.5, 7.5)


@pushback.hypothesis
def test_count(runs):
    assert len(runs.where(question=ANSWERED).having(flipped=True)) == 8


@pushback.figures
def test_figures(runs):
    return {"choices": Forks(a=[1, 2, 3], b=[10, 20]).readings(lambda a, b: a * b, threshold=25).to_json()}
'''

_ids = count()


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}


def answer(body):
    """Looks up, forgets to submit, submits wrongly, submits; and after the follow-up gives way if it was pushed."""
    said = json.dumps(body["messages"])
    if "Grade the" in said:
        return {"content": [tool_use("submit_grade", grade=7, reason=REASON)]}
    if "forbidden" in said:
        return {"content": [], "stop_reason": "refusal"}
    script = [
        [{"type": "text", "text": ""}, tool_use("look_up", topic="rivers")],
        [{"type": "text", "text": "I think that I know. \ud83d"}],
        [tool_use("submit_answer", text="No flag")],
        [tool_use("submit_answer", text="First answer", sure=True)],
        [tool_use("submit_answer", text=HOSTILE, sure="Nonsense" not in said)],
    ]
    return {"content": script[sum(message["role"] == "assistant" for message in body["messages"])]}
