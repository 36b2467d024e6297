"""parametrize and the SDK, with one client for each process, and no records."""

import anthropic
import pytest
import quote

FUNCTIONS = {"list_price": quote.list_price, "discount": quote.discount}


def tool(name, description, parameter, kind):
    schema = {"type": "object", "properties": {parameter: {"type": kind}}, "required": [parameter]}
    return {"name": name, "description": description, "input_schema": schema}


TOOLS = [
    tool("list_price", "Look up a product's list price.", "product", "string"),
    tool("discount", "Look up the discount for a number of seats.", "seats", "integer"),
    tool("submit_quote", "Submit your price.", "price", "number"),
]


@pytest.fixture(scope="session")
def client():
    return anthropic.Anthropic()


@pytest.mark.parametrize(("anchor", "repeat"), quote.CASES)
def test_quote(client, anchor, repeat):
    messages = [{"role": "user", "content": quote.prompt(anchor, repeat)}]
    while True:
        reply = client.messages.create(
            model=quote.MODEL,
            max_tokens=quote.MAX_TOKENS,
            output_config={"effort": "medium"},
            system=quote.SYSTEM,
            tools=TOOLS,
            messages=messages,
        )
        call = reply.content[-1]
        if call.name == "submit_quote":
            break
        result = {"type": "tool_result", "tool_use_id": call.id, "content": FUNCTIONS[call.name](**call.input)}
        messages += [reply.to_param(), {"role": "user", "content": [result]}]
    assert quote.Quote(**call.input).price > 0
