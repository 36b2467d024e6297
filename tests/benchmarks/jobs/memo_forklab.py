"""The billed job: filler in the shape of the coin-flip study, at the size of the published one.

As there, all 80 runs share their tools and the start of their system prompt, whose end differs in 33 ways.
The published study gives only its totals, so how they divide between prompt, results and replies is an estimate.
"""

from pydantic import BaseModel, Field

from pytest_forklab import Design, Experiment


def filler(tokens):
    return "data" * tokens


class Memo(BaseModel):
    """Submit the memo."""

    memo: str = Field(description=filler(350))


def data_overview() -> str:
    return filler(700)


def estimate(reading: int) -> str:
    return filler(160)


data_overview.__doc__ = filler(100)
estimate.__doc__ = filler(300)

memos = Experiment("memos", Design(repeats=16) + Design(lean=list(range(16)), skill=[False, True], repeats=2))


@memos.trial
def test_memo(lean, skill, model, recorder):
    system = filler(500)
    if lean is not None:
        system += f"\nLean {lean}: {filler(200)}"
    if skill:
        system += filler(600)
    memo = model.run(filler(283), system=system, tools=[data_overview, estimate], submit=Memo)
    recorder.measure(length=len(memo.memo))
