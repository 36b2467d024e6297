"""A support agent on LiteLLM. GPT names the topic, and Claude replies."""

import litellm


async def answer(question: str) -> str:
    topic = litellm.completion("openai/gpt-5-mini", [{"role": "user", "content": f"Name the topic: {question}"}])
    system = f"You answer customers of a bicycle shop. The topic is: {topic.choices[0].message.content}"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    reply = await litellm.acompletion("anthropic/claude-sonnet-5-5", messages)
    return reply.choices[0].message.content
