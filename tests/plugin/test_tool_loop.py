"""The loop against scripted replies. The stand-in refuses any history that the real API would."""

import asyncio
import time
from datetime import date
from enum import Enum
from functools import partial
from random import Random
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from pytest_forklab import Design, ForklabError, Model, Request, Unanswered, tool_call
from pytest_forklab.api import async_tools
from pytest_forklab.api.tools import Tool, submit_name
from pytest_forklab.calls.filler import filler
from pytest_forklab.calls.log import CallLog
from pytest_forklab.calls.sources import FakeSource
from pytest_forklab.providers import known_providers

from .project import text, use


class Quote(BaseModel):
    price: float = Field(gt=0)


def model_of(fake):
    [slot] = Design(a=[1])
    return Model(CallLog(slot, FakeSource(fake, "seed"), known_providers({})), "claude-sonnet-5-5", None, 8192)


def scripted(*replies):
    said = iter(replies)
    return model_of(lambda request, rng: next(said))


def test_every_turn_of_a_hard_run_is_accepted_by_the_api(project, api):
    replies = iter(
        [
            {"content": [text("Looking."), use("list_price", product="a"), use("list_price"), use("nothing")]},
            {
                "content": [{"type": "server_tool_use", "id": "srvtoolu_1", "name": "advisor", "input": {}}],
                "stop_reason": "pause_turn",
            },
            {"content": [use("list_price", product="thrown away")], "stop_reason": "schema_enforcement_failed"},
            {"content": [text("It is 5 \ud800.")]},
            {"content": [use("submit_quote", price="cheap")]},
            {"content": [use("submit_quote", price=120)]},
        ]
    )
    api.answer = lambda body: next(replies)
    project.edit("submit=Quote)", "submit=Quote, max_send_backs=3)").live("-k", "150-0").assert_outcomes(
        1, deselected=12
    )
    assert api.rejected == []
    last = Request(api.requests[-1])
    assert [(use.name, use.is_error) for use in last.tool_uses] == [
        ("list_price", False),
        ("list_price", True),
        ("nothing", True),
        ("submit_quote", True),
    ]
    assert last.tool_uses[1].result == "product: Field required"
    assert last["messages"][1]["content"][0]["type"] == "thinking"
    assert "tool_choice" not in last
    assert project.replay("-k", "150-0").ret == 0


@pytest.mark.parametrize(
    ("reply", "outcome", "calls"),
    [
        ({"content": [], "stop_reason": "refusal"}, "refused", 1),
        ({"content": [text("x")], "stop_reason": "model_context_window_exceeded"}, "truncated", 1),
        ({"content": [text("x")], "stop_reason": "something_new"}, "truncated", 1),
        ("word " * 9000, "truncated", 1),
        ("", "no_submission", 3),
        ("I will not submit.", "no_submission", 3),
        (tool_call("submit_quote", price=-1), "no_submission", 3),
        ([Quote(price=1), Quote(price=2)], "no_submission", 3),
        (tool_call("other"), "no_submission", 20),
    ],
    ids=lambda value: str(value)[:20],
)
def test_turns_and_send_backs_are_bounded(reply, outcome, calls):
    model = model_of(lambda request, rng: reply)
    with pytest.raises(Unanswered) as raised:
        model.run("Quote.", submit=Quote)
    assert (raised.value.outcome, len(model.calls)) == (outcome, calls)


def test_a_check_sends_a_submission_back_with_its_reason():
    def round_figure(quote):
        if quote.price % 10:
            raise ValueError("Use a round figure.")

    model = scripted(Quote(price=7), Quote(price=10))
    assert model.run("Quote.", submit=Quote, check=round_figure).price == 10
    assert "Use a round figure." in model.calls[1].request.tool_uses[0].result


def test_a_conversation_answers_its_submission_before_the_next_words():
    model = scripted(Quote(price=1), Quote(price=2))
    talk = model.conversation(submit=Quote)
    assert [talk.say("First.").price, talk.say("Sure?").price] == [1, 2]
    assert [block["type"] for block in model.calls[1].request["messages"][2]["content"]] == ["tool_result", "text"]
    assert model.calls[1].request.said == ["First.", "Sure?"]


def test_tools_take_and_give_typed_values():
    class Size(Enum):
        BIG = "big"

    async def look(schema: Size, when: date, source: str, json: list[Quote] = []) -> dict:  # noqa: B006
        return {"size": schema.name, "year": when.year, "source": source, "quotes": json}

    def broken() -> str:
        raise KeyError("gone")

    calls = [tool_call("look", schema="big", when="2026-01-02", json=[{"price": 1}]), tool_call("broken")]
    model = scripted(calls, "Done.")
    assert model.run("Go.", tools=[partial(look, source="crm"), broken]) == "Done."
    good, bad = model.calls[1].request.tool_uses
    assert good.value == {"size": "BIG", "year": 2026, "source": "crm", "quotes": [{"price": 1}]}
    assert (bad.result, bad.is_error) == ("KeyError: 'gone'", True)


@pytest.mark.parametrize("apart", [False, True], ids=["blocking", "to_thread"])
@pytest.mark.parametrize("waits_for", ["sleep", "thread", "lock", "future", "queue", "hand_over"])
def test_an_async_tool_in_an_async_trial_gives_its_result_or_a_clear_error(monkeypatch, waits_for, apart):
    monkeypatch.setattr(async_tools, "LONGEST_IDLE", 0.01)

    async def trial():
        loop, lock, queue = asyncio.get_running_loop(), asyncio.Lock(), asyncio.Queue()
        future = loop.create_future()

        async def look() -> str:
            ways = {"sleep": partial(asyncio.sleep, 0.03), "thread": partial(asyncio.to_thread, time.sleep, 0.03)}
            await (ways | {"lock": lock.acquire, "future": lambda: future, "queue": queue.get})[waits_for]()
            return "found"

        def hand_over() -> str:
            loop.call_soon_threadsafe(loop.call_later, 0.01, queue.put_nowait, "found")
            return asyncio.run_coroutine_threadsafe(queue.get(), loop).result()

        tool = hand_over if waits_for == "hand_over" else look
        model = scripted(tool_call(tool.__name__), "Done.")
        run = partial(model.run, "Go.", tools=[tool])
        async with lock:
            await asyncio.to_thread(run) if apart or tool is hand_over else run()
        return model.calls[1].request.tool_uses[0].result

    if waits_for in ("sleep", "thread", "hand_over"):
        assert asyncio.run(trial()) == "found"
    else:
        with pytest.raises(ForklabError, match="look seems to use a session, lock or queue of another event loop"):
            asyncio.run(trial())


def test_the_order_of_a_tools_options_is_kept():
    def offer(options):
        def pick(choice: Literal[options]) -> str: ...

        return Tool.of(pick).definition["input_schema"]["properties"]["choice"]["enum"]

    assert [offer(("a", "b")), offer(("b", "a"))] == [["a", "b"], ["b", "a"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tools": [lambda: 1]}, "use def"),
        ({"tools": ["search"]}, "is not one"),
        ({"tools": [scripted]}, r"takes \*replies"),
        ({"submit": dict}, "pydantic model class"),
        ({"temperature": 0}, "no option 'temperature'"),
        ({"skills": ["nowhere"]}, "no skill at"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ForklabError, match=message):
        scripted().run("Go.", **options)


def test_submit_names():
    names = [submit_name(type(name, (BaseModel,), {})) for name in ("Quote", "SalesMemo", "CRMNote2", "Økonomi")]
    assert names == ["submit_quote", "submit_sales_memo", "submit_crm_note2", "submit_konomi"]


@pytest.mark.parametrize("seed", range(20))
def test_the_default_fake_fills_a_demanding_form(seed):
    class Tree(BaseModel):
        children: list["Tree"]
        grade: int = Field(gt=0, lt=3)
        share: float = Field(gt=0, lt=0.01)
        loss: float = Field(lt=0)
        words: Annotated[str, Field(min_length=30, max_length=31)] | None
        three: list[Literal["a", "b"]] = Field(min_length=3)
        pair: tuple[date, bool]
        table: dict[str, int]

    model = model_of(lambda request, _: filler(request, Random(seed)))
    assert isinstance(model.run("Go.", submit=Tree, max_tokens=100_000), Tree)
    assert len(model.calls) == 1
