"""An experiment whose study was recorded against the stand-in, in format 1. Never record it again."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from pytest_forklab import Design, Experiment, Skill

SKILL = Path(__file__).parent / "brief"
stored = Experiment("stored", Design(size=["small", "stør"]), seal=["brief/SKILL.md"], study="stand-in")


class Quote(BaseModel):
    """Submit your price."""

    price: float = Field(gt=0)


def list_price(product: Literal["seat", "site"], count: int = 1) -> dict[str, float]:
    """Look up a list price."""
    return {product: 100.0 * count}


@stored.trial
def test_quote(size, model, recorder):
    talk = model.conversation(
        tools=[list_price], submit=Quote, skills=[Skill(SKILL, on_demand=True)], role="seller", max_send_backs=4
    )
    recorder.measure(first=talk.say(f"Quote a {size} order.").price, second=talk.say("Sure?").price)
    recorder.save("note.txt", model.run("Sum up.", skills=[SKILL]), approval=True)


@stored.scorer
def grade(run, model):
    return {"fair": model.run(f"Is {run.measures['second']} fair?") == "Yes."}


@stored.hypothesis
def test_most_are_fair(runs):
    assert runs.rate("fair") > 0.1
