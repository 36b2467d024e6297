"""An app that knows nothing of forklab. It has no SDK, whose import would be most of the time."""

import json
import os
import random
import sys
from urllib.request import Request, urlopen

from texts import prose


def chat(seed, turns):
    rng, messages = random.Random(seed), []
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    url = os.environ["ANTHROPIC_BASE_URL"].rstrip("/") + "/v1/messages"
    for _ in range(turns):
        messages.append({"role": "user", "content": prose(rng, rng.randint(5, 60))})
        body = json.dumps({"model": "claude-sonnet-5-5", "max_tokens": 2000, "messages": messages}).encode()
        with urlopen(Request(url, body, headers | {"content-type": "application/json"})) as response:
            messages.append({"role": "assistant", "content": json.load(response)["content"]})
    return messages[-1]["content"][-1]["text"]


if __name__ == "__main__":
    print(ascii(chat(sys.argv[1], int(sys.argv[2]))))
