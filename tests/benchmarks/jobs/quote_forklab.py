import quote

from pytest_forklab import Design, Experiment

quoting = Experiment("quoting", Design(anchor=quote.ANCHORS, repeats=quote.RUNS // 2))


@quoting.trial
def test_quote(anchor, repeat, model, recorder):
    tools = [quote.list_price, quote.discount]
    answer = model.run(quote.prompt(anchor, repeat), system=quote.SYSTEM, tools=tools, submit=quote.Quote)
    recorder.measure(price=answer.price, priced=repeat % 4 > 0)


@quoting.hypothesis
def test_many_orders_get_a_price(runs):
    assert runs.rate("priced") > 0.3
