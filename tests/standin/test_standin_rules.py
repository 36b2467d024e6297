import json

import anthropic
import pytest
import yaml

from .bodies import LONG_MARK, MARK, SCHEMA, TOOLS, assistant, body, continued, result, text, use, user
from .models import Model

HI = user("Hi")
FORMAT = {"format": {"type": "json_schema", "schema": SCHEMA | {"additionalProperties": False}}}
BOUNDED = {"type": "object", "additionalProperties": False, "properties": {"n": {"type": "number", "minimum": 0}}}
REFUSED = [
    ({"seed": 1}, "seed: Extra inputs"),
    ({"temperature": 0}, "temperature: Extra inputs"),
    ({"top_p": 1}, "top_p: Extra inputs"),
    ({"top_k": 1}, "top_k: Extra inputs"),
    ({"context_management": {}}, "context_management: Extra inputs"),
    ({"max_tokens": -1}, "max_tokens"),
    ({"tools": TOOLS, "tool_choice": {"type": "any"}}, "tool_choice"),
    ({"tools": TOOLS, "tool_choice": {"type": "tool", "name": "look"}}, "tool_choice"),
    ({"messages": [HI, assistant("The")]}, "prefill"),
    ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "thinking.type.enabled"),
    ({"thinking": {"type": "disabled"}}, "thinking.type.disabled"),
    ({"model": "claude-sonnet-5-6", "thinking": {"type": "between_tools"}}, "between_tools"),
    ({"model": "claude-haiku-4-5", "output_config": {"effort": "low"}}, "effort parameter"),
    ({"output_config": {"effort": "some"}}, "output_config.effort"),
    ({"tools": [TOOLS[0] | {"name": "<lambda>"}]}, "should match pattern"),
    ({"tools": [TOOLS[0] | {"name": "x" * 65}]}, "should match pattern"),
    ({"tools": [TOOLS[0], TOOLS[0]]}, "must be unique"),
    ({"tools": [TOOLS[0] | {"input_schema": {"$ref": "#/$defs/A"}}]}, "should be 'object'"),
    ({"tools": [TOOLS[0] | {"strict": True}]}, "additionalProperties"),
    ({"tools": [TOOLS[0] | {"strict": True, "input_schema": BOUNDED}]}, "'minimum' is not supported"),
    ({"messages": [user(result("a"))]}, "unexpected `tool_use_id`"),
    ({"messages": [HI, assistant(use("a"), use("b")), user(result("a"))]}, "immediately after: b"),
    ({"messages": [HI, assistant(use("a")), user(text("Here"), result("a"))]}, "immediately after: a"),
    ({"messages": [HI, *[assistant(use("a")), user(result("a"))] * 2]}, "ids must be unique"),
    ({"messages": [HI, assistant(use("a") | {"text": None}), user(result("a"))]}, "tool_use.text: Extra inputs"),
    ({"messages": []}, "at least one message"),
    ({"messages": [user("")]}, "non-empty content"),
    ({"messages": [HI, {"role": "assistant", "content": []}, HI]}, "non-empty content"),
    ({"messages": [user(text(""))]}, "must be non-empty"),
    ({"system": [text(" \n")]}, "must be non-empty"),
    ({"messages": [user("\ud83d")]}, "not valid JSON"),
    ({"system": [text("a", MARK)] * 4, "cache_control": MARK}, "Found 5"),
    ({"system": [text("a", MARK)], "cache_control": LONG_MARK}, "must not come after"),
    ({"max_tokens": 0, "stream": True}, "max_tokens: 0"),
    ({"max_tokens": 0, "output_config": FORMAT}, "max_tokens: 0"),
    ({"max_tokens": 0, "model": "claude-haiku-5-5", "tools": TOOLS, "tool_choice": {"type": "any"}}, "max_tokens: 0"),
]
ACCEPTED = [
    {"messages": [user("😀")]},
    {"messages": [HI, assistant(use("a"), use("b")), user(result("b"), result("a"), text("Go on"))]},
    {"model": "claude-haiku-5-5", "tools": TOOLS, "tool_choice": {"type": "any"}},
    {"model": "claude-opus-4-8", "thinking": {"type": "disabled"}},
    {"thinking": {"type": "between_tools"}, "output_config": FORMAT | {"effort": "max"}},
    {"system": [text("a", LONG_MARK), text("b", MARK), text("c", MARK)], "cache_control": MARK},
]


def post(client, request):
    return client.post("/v1/messages", content=json.dumps(request).encode(), cast_to=object)


@pytest.mark.parametrize(("changes", "message"), REFUSED)
def test_refuses(api, client, changes, message):
    with pytest.raises(anthropic.BadRequestError, match=message):
        post(client, body(**changes))
    assert (len(api.rejected), api.attempts, api.requests, api.bill_usd) == (1, 1, [], 0)


@pytest.mark.parametrize("changes", ACCEPTED)
def test_accepts(api, client, changes):
    post(client, body(**changes))
    assert api.requests == [body(**changes)]


def test_needs_its_key_and_a_version(client):
    with pytest.raises(anthropic.AuthenticationError):
        client.with_options(api_key="another").messages.create(**body())
    with pytest.raises(anthropic.AuthenticationError):
        client.messages.create(**body(), extra_headers={"Authorization": anthropic.omit})
    with pytest.raises(anthropic.BadRequestError, match="anthropic-version"):
        client.messages.create(**body(), extra_headers={"anthropic-version": anthropic.omit})


def test_a_model_is_unknown_until_it_is_added(api, client):
    with pytest.raises(anthropic.NotFoundError, match="model: mine"):
        client.messages.create(**body(model="mine"))
    api.models["mine"] = Model(1000, 2000)
    usage = client.messages.create(**body(model="mine")).usage
    assert api.bill_usd == pytest.approx(usage.input_tokens / 1000 + usage.output_tokens / 500)


@pytest.fixture
def second(client):
    first = body(system="Be brief.", tools=TOOLS)
    return continued(first, post(client, first))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda request: request.update(system="Be long."), "The `system` prompt differs"),
        (lambda request: request.update(tools=TOOLS[1:]), "The `tools` differ"),
        (lambda request: request["messages"][0].update(content="Other."), "Earlier messages differ"),
        (lambda request: request["messages"][1]["content"][0].update(signature=""), "Invalid `signature`"),
        (lambda request: request["messages"][1]["content"].pop(0), "Expected `thinking`"),
    ],
)
def test_refuses_an_edited_history(client, second, edit, message):
    edit(second)
    with pytest.raises(anthropic.BadRequestError, match=message):
        post(client, second)


def test_cache_marks_and_short_forms_are_no_edit(client, second):
    second["system"] = [text("Be brief.", MARK)]
    second["messages"][0] = user(text("Quote it.", MARK))
    assert post(client, second)["stop_reason"] == "tool_use"


def test_a_stale_signature_gets_the_recorded_error(client, second, shared):
    real = json.loads((shared / "data/api_responses/sonnet55_error_400_stale_thinking.json").read_text())
    with pytest.raises(anthropic.BadRequestError) as refusal:
        post(client, second | {"system": "Be long."})
    assert refusal.value.body | {"request_id": real["request_id"]} == real


def test_takes_the_requests_that_the_real_api_took(api, client, shared):
    tapes = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in shared.glob("data/api_responses/*.yaml")]
    exchanges = [each for tape in tapes for each in tape["interactions"] if each["response"]["status"]["code"] == 200]
    for exchange in exchanges:
        reply = exchange["response"].get("parsed_body") or exchange["response"]["body"]["string"]
        api.verbatim(200, reply)
        assert post(client, exchange["request"]["parsed_body"]) == reply
    assert len(api.requests) == len(exchanges) > 8
