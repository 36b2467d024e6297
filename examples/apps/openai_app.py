"""A support agent on OpenAI's SDK. Worker threads write two drafts, and the final reply is streamed."""

from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI

client = OpenAI()


def draft(question: str, style: str) -> str:
    instructions = f"You answer customers of a bicycle shop. Be {style}."
    return client.responses.create(model="gpt-5-mini", instructions=instructions, input=question).output_text


def answer(question: str) -> str:
    with ThreadPoolExecutor() as pool:
        drafts = "\n\n".join(pool.map(draft, [question] * 2, ["brief", "warm"]))
    chunks = client.chat.completions.create(
        model="gpt-5-mini", messages=[{"role": "user", "content": f"Merge these replies:\n\n{drafts}"}], stream=True
    )
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
