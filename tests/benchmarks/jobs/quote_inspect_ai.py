"""With the argument `cache`, it reads and fills inspect-ai's own cache of replies."""

import sys

import inspect_ai
import quote
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, execute_tools, get_model
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import ToolDef


async def list_price(product: str) -> str:
    return quote.list_price(product)


async def discount(seats: int) -> str:
    return quote.discount(seats)


async def submit_quote(price: float) -> str:
    return "Received."


TOOLS = [
    ToolDef(list_price, "list_price", "Look up a product's list price.", {"product": "The product's name."}),
    ToolDef(discount, "discount", "Look up the discount for a number of seats.", {"seats": "How many seats."}),
    ToolDef(submit_quote, "submit_quote", "Submit your price.", {"price": "The price."}),
]


@solver
def tool_loop():
    async def solve(state, generate):
        state.messages.insert(0, ChatMessageSystem(content=quote.SYSTEM))
        while True:
            state.output = await get_model().generate(state.messages, TOOLS, cache="cache" in sys.argv)
            state.messages.append(state.output.message)
            if state.output.message.tool_calls[0].function == "submit_quote":
                return state
            state.messages += (await execute_tools(state.messages, TOOLS)).messages

    return solve


@scorer(metrics=[mean()])
def priced():
    async def score(state, target):
        return Score(value=quote.Quote(**state.output.message.tool_calls[0].arguments).price > 0)

    return score


[log] = inspect_ai.eval(
    inspect_ai.Task([Sample(quote.prompt(*case)) for case in quote.CASES], solver=tool_loop(), scorer=priced()),
    model=f"anthropic/{quote.MODEL}",
    model_args={"streaming": False},
    max_tokens=quote.MAX_TOKENS,
    effort="medium",
    max_connections=quote.CONCURRENCY,
    display="none",
    log_realtime=False,
)
assert log.status == "success", log.error
assert log.results.completed_samples == quote.RUNS
