from functools import wraps

import quote
from pydantic_ai import Agent, ToolOutput
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator


def without_a_thread(function):
    @wraps(function)
    async def call(**arguments):
        return function(**arguments)

    return call


agent = Agent(
    f"anthropic:{quote.MODEL}",
    instructions=quote.SYSTEM,
    tools=[without_a_thread(quote.list_price), without_a_thread(quote.discount)],
    output_type=ToolOutput(quote.Quote, name="submit_quote"),
    model_settings={"max_tokens": quote.MAX_TOKENS, "anthropic_effort": "medium"},
)


class Priced(Evaluator):
    def evaluate(self, ctx):
        return ctx.output.price > 0


async def task(prompt):
    return (await agent.run(prompt)).output


dataset = Dataset(
    name="quoting", cases=[Case(inputs=quote.prompt(*case)) for case in quote.CASES], evaluators=[Priced()]
)
report = dataset.evaluate_sync(task, max_concurrency=quote.CONCURRENCY, progress=False)
assert not report.failures, report.failures[0].error_stacktrace
assert report.averages().assertions == 1
