import pytest
import quote

from pytest_forklab import Design, Experiment

quoting = Experiment("quoting", Design(anchor=quote.ANCHORS, repeats=quote.RUNS // 2))


@pytest.fixture(autouse=True)
def in_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@quoting.trial
def test_quote(anchor, repeat, tmp_path, model, recorder):
    tools = [quote.list_price, quote.discount]
    answer = model.run(quote.prompt(anchor, repeat), system=quote.SYSTEM, tools=tools, submit=quote.Quote)
    (tmp_path / "quote.txt").write_text(str(answer.price))
    recorder.measure(price=answer.price, priced=repeat % 4 > 0)


@quoting.hypothesis
def test_many_orders_get_a_price(runs):
    assert runs.rate("priced") > 0.3
