"""The stand-in as a process of its own, so that it shares no interpreter with what is being timed.

It prints its address and key as one line of JSON, and serves until its standard input closes.
GET /control/stats gives the counts so far; POST /control/reset gives them and starts them again.
"""

import argparse
import json
import pkgutil
import sys
from collections.abc import Callable
from hashlib import blake2b

from aiohttp import web

from .models import Json
from .rules import blocks_of
from .server import StandIn
from .wire import respond


def outline(body: Json) -> str:
    """What a call says, apart from what each client words in its own way: ids, cache marks, tool descriptions."""
    said = [body["model"], body["max_tokens"], body.get("output_config", {}).get("effort")]
    said += sorted(tool["name"] for tool in body.get("tools", []))
    said += [block["text"] for block in blocks_of(body.get("system", ""))]
    for message in body["messages"]:
        for block in blocks_of(message["content"]):
            parts = blocks_of(block.get("content", "")) if block["type"] == "tool_result" else [block]
            said += [(message["role"], block["type"], part.get("name") or part.get("text")) for part in parts]
    return repr(said)


class Controlled(StandIn):
    def __init__(self, latency: float, answer: Callable[[Json], Json]) -> None:
        super().__init__(latency)
        self.routes += [web.get("/control/stats", self._stats), web.post("/control/reset", self._reset)]
        self.answer = self._tally
        self._say = answer
        self.calls = 0
        self.digest = 0
        """The same for the same calls in any order."""
        self.sample = ""

    def _tally(self, body: Json) -> Json:
        said = outline(body)
        self.calls += 1
        self.digest += int.from_bytes(blake2b(said.encode(), digest_size=8).digest())
        self.sample = max(self.sample, said)
        self.requests.clear()  # A large job's bodies would fill the memory.
        return self._say(body)

    async def _stats(self, request: web.Request) -> web.Response:
        counts = ("attempts", "bill_usd", "list_price_usd", "tokens_in", "tokens_out", "peak_in_flight")
        return respond(
            {name: getattr(self, name) for name in counts}
            | {
                "calls": self.calls,
                "digest": self.digest,
                "sample": self.sample,
                "warmings": len(self.warmings),
                "refused": self.rejected + [repr(crash) for crash in self.crashes],
            }
        )

    async def _reset(self, request: web.Request) -> web.Response:
        response = await self._stats(request)
        self.sample = ""
        self.calls = self.digest = self.attempts = self.tokens_in = self.tokens_out = self.peak_in_flight = 0
        self.bill_usd = self.list_price_usd = 0.0
        for kept in (self.warmings, self.rejected, self.crashes):
            kept.clear()
        return response


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.standin", description=__doc__)
    parser.add_argument("--latency", type=float, default=0.0, metavar="SECONDS", help="how long each call takes")
    parser.add_argument(
        "--answer",
        type=pkgutil.resolve_name,
        default="tests.standin.answers:tool_loop",
        metavar="MODULE:FUNCTION",
        help="what to answer with (default: a three-call tool loop)",
    )
    options = parser.parse_args()
    with Controlled(options.latency, options.answer) as api:
        print(json.dumps({"url": api.url, "key": api.key}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
