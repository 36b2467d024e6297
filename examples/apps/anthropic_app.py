"""A support agent on Anthropic's SDK, with its tool runner."""

from anthropic import Anthropic, beta_tool

client = Anthropic()


@beta_tool
def days_since_purchase(order: str) -> str:
    """Look up how old an order is."""
    return "45 days"


def answer(question: str) -> str:
    message = client.beta.messages.tool_runner(
        model="claude-sonnet-5-5",
        max_tokens=2000,
        system="You answer customers of a bicycle shop.",
        tools=[days_since_purchase],
        messages=[{"role": "user", "content": question}],
    ).until_done()
    return "".join(block.text for block in message.content if block.type == "text")
