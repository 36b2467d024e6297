"""Recorded by release 0.1.0 from the stand-in, which first only thought, then sent its list as a JSON string."""

from pydantic import BaseModel

from pytest_forklab import Design, Experiment


class Pick(BaseModel):
    ids: list[int]


old = Experiment("old", Design(arm=["only"]), study="stand-in")


@old.trial
def test_pick(model, recorder):
    recorder.measure(ids=model.run("Pick.", submit=Pick).ids)
