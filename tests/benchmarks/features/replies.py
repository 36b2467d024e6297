"""What the stand-in says: Markdown of varied length, and now and then a wrong answer."""

import random

from ...standin.answers import tool_loop
from ...standin.models import Json
from .jobs.texts import markdown, prose

_RNG = random.Random(0)


def answer(body: Json) -> Json:
    [block] = tool_loop(body)["content"]
    if block["type"] == "text":
        return {"content": [{"type": "text", "text": markdown(_RNG, _RNG.randint(20, 200))}]}
    varied = {str: lambda: prose(_RNG, _RNG.randint(3, 60)), bool: lambda: _RNG.random() < 0.85}
    given = {name: varied.get(type(value), lambda: _RNG.randint(1, 9))() for name, value in block["input"].items()}
    return {"content": [{"type": "text", "text": prose(_RNG, _RNG.randint(5, 30))}, block | {"input": given}]}
