"""The tool loop in every format. The stand-in refuses any history that the real API would."""

import base64
from datetime import date
from functools import partial

import pytest
from pydantic import BaseModel

from pytest_forklab import ForklabError, ToolError, Unanswered, tool_call
from pytest_forklab.api import prompts
from pytest_forklab.api.tools import Tool
from pytest_forklab.calls.filler import filler

from ..plugin.project import text, use
from .conftest import Loop

PNG, PDF = b"\x89PNG\r\n\x1a\n" + bytes(4000), b"\xef\xbb\xbf%PDF-1.7\n"
ORDER = {"type": "object", "properties": {"ids": {"type": "array", "items": {"type": "integer"}}}, "required": ["ids"]}


class Line(BaseModel):
    span: tuple[date, int] | None = None
    note: str | list[str] = ""


class Quote(BaseModel):
    price: float = 0
    lines: list[Line] = []


def list_price(product: str) -> float:
    """Look up a product's list price."""
    if product != "a":
        raise ToolError(f"There is no product {product}.")
    return 100.0


def test_every_turn_of_a_hard_conversation_is_accepted_and_reads_the_same(loop):
    loop.says(
        [text("Looking."), use("list_price", product="a"), use("list_price", product="b"), use("nothing")],
        [{"type": "thinking", "thinking": "Only a thought."}],
        [use("submit_quote", price="cheap")],
        [use("submit_quote", price=120)],
        [use("submit_quote", price=90)],
    )
    talk = loop.conversation(system="Sell.", tools=[list_price], submit=Quote)
    assert [talk.say("Quote.").price, talk.say("Sure?").price] == [120, 90]
    request = loop.calls[-1].request
    assert [(use.name, use.is_error, use.result[:22]) for use in request.tool_uses] == [
        ("list_price", False, "100.0"),
        ("list_price", True, "There is no product b."),
        ("nothing", True, "There is no such tool."),
        ("submit_quote", True, "Not accepted. Mend thi"),
        ("submit_quote", False, "Received."),
    ]
    assert request.said == ["Quote.", "Give your answer by calling the submit_quote tool.", "Sure?"]
    assert (request.system, list(request.tools)) == ("Sell.", ["list_price", "submit_quote"])
    assert (loop.calls[0].text, loop.calls[-1].tool_uses[0].input) == ("Looking.", {"price": 90})


@pytest.mark.parametrize("faked", [False, True], ids=["stand-in", "fake"])
def test_a_refusal_or_a_cut_off_is_no_answer(loop, faked):
    for reply, outcome in [
        ({"content": [], "stop_reason": "refusal"}, "refused"),
        ({"content": [use("submit_quote", price=1) | {"id": "a"}], "stop_reason": "max_tokens"}, "truncated"),
        ({"content": [text("word " * 2000)]}, "truncated"),
    ]:
        loop.says(reply)
        loop.fake = faked and (lambda request, rng, reply=reply: reply)
        with pytest.raises(Unanswered) as raised:
            loop.run(submit=Quote)
        assert raised.value.outcome == outcome
    assert len(loop.calls) == 3


def test_one_fake_serves_every_format(loop):
    def fake(request, rng):
        if len(request["messages"]) == 1:
            return ["Looking.", tool_call("list_price", product=request.prompt), tool_call("list_price", product="b")]
        return Quote(price=sum(use.value for use in request.tool_uses if not use.is_error) + len(request.system))

    loop.fake = fake
    assert loop.run("a", system="Sell.", tools=[list_price], submit=Quote).price == 105
    loop.fake = filler
    assert len(loop.run(tools=[list_price], submit=Quote).lines) == 2


@pytest.mark.parametrize("model_id", ["openai:gpt-4.1", "ollama:llama3.2"])
@pytest.mark.parametrize("arguments", ['{"price": 12', "[12]"])
def test_arguments_that_are_no_json_object_are_sent_back(api, model_id, arguments):
    loop = Loop(api, model_id)
    loop.says([use("submit_quote") | {"input": arguments}], [use("submit_quote", price=12)])
    assert loop.run(submit=Quote).price == 12
    assert "not a valid JSON object" in loop.calls[1].request.tool_uses[0].result


def test_a_list_or_object_sent_as_a_json_string_is_parsed_where_the_field_is_no_string(claude):
    lines = '["{\\"span\\": \\"[\\\\\\"2026-01-02\\\\\\", 3]\\", \\"note\\": \\"[1]\\"}"]'
    claude.says([use("total", ids="[1, 2]"), use("total", ids="[1,")], [use("submit_quote", lines=lines)])
    quote = claude.run(tools=[({"name": "total", "parameters": ORDER}, lambda ids: sum(ids))], submit=Quote)
    assert quote.lines == [Line(span=(date(2026, 1, 2), 3), note="[1]")]
    assert [use.result for use in claude.calls[1].request.tool_uses] == ["3", "ids: '[1,' is not of type 'array'"]


def total(ids, start=0):
    """Add up orders."""
    return sum(ids, start)


@pytest.mark.parametrize(
    "described",
    [
        ORDER,
        {"name": "total", "description": "Add up orders.", "input_schema": ORDER},
        {"type": "function", "name": "total", "description": "Add up orders.", "parameters": ORDER},
        {"type": "function", "function": {"name": "total", "description": "Add up orders.", "parameters": ORDER}},
    ],
    ids=["bare", "anthropic", "responses", "chat"],
)
def test_a_json_schema_with_a_function(described):
    tool = Tool.of((described, partial(total, start=10)))
    assert tool.definition == {"name": "total", "description": "Add up orders.", "input_schema": ORDER}
    assert tool.execute({"ids": [1, 2]}) == {"content": "13", "is_error": False}
    assert tool.execute({"ids": ["a"]}) == {"content": "ids.0: 'a' is not of type 'integer'", "is_error": True}
    assert tool.execute({"ids": [], "other": 1})["is_error"]


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        (ORDER, "a pair"),
        ((ORDER, lambda ids: 1), "Give it a 'name'"),
        (({"type": "string"}, total), "must have the type 'object'"),
        (({"type": "object", "properties": {"a": {"type": "text"}}}, total), r"not valid at \$.properties.a.type"),
        (({"type": "object", "properties": {"ids": {"$ref": "#/$defs/gone"}}}, total), "does not define"),
    ],
)
def test_a_bad_schema_is_named(tool, message):
    with pytest.raises(ForklabError, match=message):
        Tool.of(tool).execute({"ids": 1})


def test_images_and_pdfs_go_by_their_content_and_without_their_names(loop, tmp_path):
    (tmp_path / "treatment.JPG").write_bytes(PNG)
    (tmp_path / "treatment").write_bytes(PDF)
    seen = []
    loop.api.answer = lambda body: seen.extend(body["messages"][0]["content"]) or {"content": [text("Seen.")]}
    prompt = [tmp_path / "treatment.JPG", "Compare.", tmp_path / "treatment"]
    assert loop.run(prompt) == "Seen."
    request = loop.calls[0].request
    for image, said, pdf in (seen, request["messages"][0]["content"]):
        assert said == text("Compare.")
        files = [(b["type"], b["source"]["media_type"], base64.b64decode(b["source"]["data"])) for b in (image, pdf)]
        assert files == [("image", "image/png", PNG), ("document", "application/pdf", PDF)]
    assert "treatment" not in str(request.raw)
    assert "AAAA" not in request.text
    loop.fake = filler
    loop.run(prompt)
    assert 1600 + 2400 < loop.calls[1].message["usage"]["input_tokens"] < 4200


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot be read"), (b"", "is empty"), (b"a,b\n1,2\n", "read_text"), (PNG + bytes(2**20), "over 1 MB")],
    ids=["absent", "empty", "text", "large"],
)
def test_a_file_that_no_model_takes_is_named(claude, tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(prompts, "MAX_FILE_BYTES", 2**20)
    if content is not None:
        (tmp_path / "scan.png").write_bytes(content)
    with pytest.raises(ForklabError, match=f"scan.png.*{message}"):
        claude.run(["Look.", tmp_path / "scan.png"])
    assert claude.calls == []
