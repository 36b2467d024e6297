import subprocess
from pathlib import Path

from pytest_forklab import Design, Experiment

refunds = Experiment("node", Design(mood=["calm", "furious"], repeats=16))


@refunds.trial
def test_reply(mood, recorder):
    script = Path(__file__).with_name("node_app.mjs")
    reply = subprocess.check_output(["node", script, f"I am {mood}. Refund order 7."], text=True)
    recorder.measure(apologised="sorry" in reply.lower())


@refunds.hypothesis
def test_fury_gets_more_apologies(runs):
    assert runs.where(mood="furious").rate("apologised") - runs.where(mood="calm").rate("apologised") > 0.2
