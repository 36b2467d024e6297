from litellm_app import answer

from pytest_forklab import Design, Experiment

refunds = Experiment("litellm", Design(mood=["calm", "furious"], repeats=16))


@refunds.trial
async def test_reply(mood, recorder):
    reply = await answer(f"I am {mood}. Refund order 7.")
    recorder.measure(apologised="sorry" in reply.lower())


@refunds.hypothesis
def test_fury_gets_more_apologies(runs):
    assert runs.where(mood="furious").rate("apologised") - runs.where(mood="calm").rate("apologised") > 0.2
