"""A fake refuses what the stand-in refuses. The two sets of rules share no code."""

import json

import pytest

from pytest_forklab.providers import WIRES

from ..plugin.project import text
from ..standin.wire import ApiError

USER = {"role": "user", "content": "Hello."}
ASKED = {"role": "assistant", "content": [{"type": "tool_use", "id": "toolu_1", "name": "t", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "1"}
TOOL = {"name": "t", "input_schema": {"type": "object"}}
THOUGHT = {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "x"}]}

# For each wire: a valid request, the changes that leave it valid, and those that do not.
ANTHROPIC = (
    {"model": "claude-sonnet-5-5", "max_tokens": 10, "messages": [USER]},
    [
        {"tools": [TOOL], "tool_choice": {"type": "any"}, "model": "claude-haiku-4-5"},
        {"thinking": {"type": "between_tools"}, "output_config": {"effort": "xhigh"}},
        {"messages": [USER, ASKED, {"role": "user", "content": [RESULT]}, USER]},
    ],
    [
        {"temperature": 0},
        {"surprise": 1},
        {"tools": [TOOL], "tool_choice": {"type": "any"}},
        {"tools": [TOOL], "tool_choice": {"type": "any"}, "model": "claude-fable-5-1"},
        {"tools": [TOOL, TOOL]},
        {"tools": [{**TOOL, "name": "a b"}]},
        {"tools": [{"name": "t", "input_schema": {"type": "object", "properties": {"beløb": {}}}}]},
        {"thinking": {"type": "disabled"}},
        {"model": "claude-sonnet-5-6", "thinking": {"type": "between_tools"}},
        {"model": "claude-opus-4-8", "thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"model": "claude-haiku-4-5", "thinking": {"type": "adaptive"}},
        {"model": "claude-haiku-4-5", "output_config": {"effort": "low"}},
        {"model": "claude-opus-4-6", "output_config": {"effort": "xhigh"}},
        {"messages": []},
        {"messages": [{"role": "user"}]},
        {"messages": [{"role": "user", "content": ""}]},
        {"messages": [USER, {"role": "assistant", "content": "Well,"}]},
        {"messages": [USER, THOUGHT, USER]},
        {"messages": [USER, ASKED, USER]},
        {"messages": [{"role": "user", "content": [RESULT]}]},
        {"messages": [USER, ASKED, {"role": "user", "content": [text("Hi."), RESULT]}]},
        {"system": [{**text("Hi."), "cache_control": {"type": "ephemeral"}}] * 5},
    ],
)

FUNCTION = {"name": "t", "parameters": {"type": "object", "properties": {"a": {"type": "string"}}}}
BAD_FUNCTIONS = [
    FUNCTION | {"name": "a b"},
    FUNCTION | {"strict": True},
    FUNCTION | {"parameters": {"type": "string"}},
    FUNCTION | {"parameters": {"type": "object", "properties": {"a": {"type": "array"}}}},
]
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}]
CALLED = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "t", "arguments": "{}"}}]}
ANSWERED = {"role": "tool", "tool_call_id": "c", "content": "1"}
CHAT = (
    {"model": "gpt-5-mini", "messages": [USER]},
    [
        {"messages": [USER, CALLED, ANSWERED], "tools": CHAT_TOOLS},
        {"model": "gpt-5.4-mini", "tools": CHAT_TOOLS, "temperature": 0},
        {"model": "gpt-4o", "max_tokens": 10, "temperature": 0},
        {"model": "llama3.2", "max_tokens": 10, "top_k": 1},
    ],
    [
        {"max_tokens": 10},
        {"temperature": 0},
        {"reasoning_effort": "great"},
        {"model": "gpt-4o", "reasoning_effort": "low"},
        {"model": "gpt-6.2-sol", "tools": CHAT_TOOLS},
        {"model": "gpt-5.4-mini", "reasoning_effort": "low", "tools": CHAT_TOOLS},
        {"messages": []},
        {"messages": [{"content": "Hello."}]},
        {"messages": [USER, CALLED, USER]},
        {"messages": [USER, CALLED, USER, ANSWERED]},
        {"messages": [USER, ANSWERED]},
        *({"tools": [{"type": "function", "function": function}]} for function in BAD_FUNCTIONS),
    ],
)

CALL = {"type": "function_call", "call_id": "c", "name": "t", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c", "output": "1"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
RESPONSES = (
    {"model": "gpt-6.2-sol", "input": "Hello."},
    [{"input": [USER, REASONING, CALL, OUTPUT], "tools": [{"type": "function", **FUNCTION}]}],
    [
        {"max_tokens": 100},
        {"max_output_tokens": 15},
        {"temperature": 0},
        {"model": "gpt-4.1", "reasoning": {"effort": "low"}},
        {"input": []},
        {"input": [USER, CALL]},
        {"input": [USER, OUTPUT]},
        {"input": [USER, REASONING, USER]},
        *({"tools": [{"type": "function", **function}]} for function in BAD_FUNCTIONS),
    ],
)
CASES = {"anthropic": ANTHROPIC, "openai-chat": CHAT, "openai-responses": RESPONSES}


@pytest.mark.parametrize(("wire", "cases"), CASES.items(), ids=CASES)
def test_a_fake_refuses_what_the_stand_in_refuses(api, wire, cases):
    def refusers(request):
        try:
            api.accept(request) if wire == "anthropic" else api.openai.accept(request, chat=wire == "openai-chat")
        except ApiError:
            yield "the stand-in"
        if WIRES[wire].fault_in(request):
            yield "a fake"

    request, valid, invalid = cases
    for change in [{}, *valid, *invalid]:
        expected = ["the stand-in", "a fake"] if change in invalid else []
        assert list(refusers(request | change)) == expected, json.dumps(change)


@pytest.mark.parametrize(
    "change", [{"previous_response_id": "resp_1"}, {"background": True}, {"input": [{"type": "item_reference"}]}]
)
def test_a_history_on_the_server_cannot_be_recorded(change):
    assert "out of the records and the cap" in WIRES["openai-responses"].unrecordable(RESPONSES[0] | change)
