"""A support agent on pydantic-ai."""

from pydantic_ai import Agent

agent = Agent("anthropic:claude-sonnet-5-5", instructions="You answer customers of a bicycle shop.")


@agent.tool_plain
def days_since_purchase(order: str) -> int:
    """Look up how old an order is."""
    return 45


async def answer(question: str) -> str:
    return (await agent.run(question)).output
