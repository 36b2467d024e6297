"""A gateway with a journal and no pytest around it, a clock that skips every wait, and a server that notes requests."""

import asyncio
import itertools
import json
import os
import selectors
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pytest_forklab.gateway import Gateway, Order, Prices, Refusal, stated_prices
from pytest_forklab.gateway.transport import Response
from pytest_forklab.providers import known_providers

MODEL = "claude-sonnet-5-5"
HELLO = [{"role": "user", "content": "Hej, verden: æøå."}]
REQUESTS = {
    "anthropic": {"model": MODEL, "max_tokens": 100, "messages": HELLO},
    "openai": {"model": "gpt-5", "max_output_tokens": 100, "input": HELLO},
    "openai-chat": {"model": "gpt-5", "max_completion_tokens": 100, "messages": HELLO},
}


def message(input_tokens=10, output_tokens=10, **more):
    usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
    return {
        "model": MODEL,
        "content": [{"type": "text", "text": "Hi."}],
        "stop_reason": "end_turn",
        "usage": usage,
    } | more


class Lines(list):
    """As much of a journal as a direct call needs."""

    failure = None
    __hash__ = object.__hash__

    def append(self, lines):
        self.extend(json.loads(json.dumps(list(lines))))

    def of(self, kind):
        return [line for line in self if line["kind"] == kind]


class Buying:
    """Made from the environment as it is now. `told` has what the gateway told the user."""

    def __init__(self, *, cap=10.0, concurrency=128, prices=(), client=None, cache=False, endpoints=()):
        self.journal, self.told = Lines(), []
        self.providers = known_providers(os.environ, endpoints)
        options = {"cap": cap, "concurrency": concurrency, "cache": cache, "tell": self.told.append}
        self.gateway = Gateway(prices=Prices(stated_prices(prices)), client=lambda: client, **options)
        self._ids = itertools.count()

    def order(self, provider="anthropic", *, run=0, stream=False, line=None, headers=None, **changes):
        source = self.providers[provider]
        request = REQUESTS.get(provider, REQUESTS["openai-chat"]) | changes
        request = {key: value for key, value in request.items() if value is not None}
        line = {"kind": "call", "id": f"call-{next(self._ids)}", "setup": "setup", "cell": {}, "repeat": run} | (
            line or {}
        )
        line |= {"provider": provider, "wire": source.wire.name}
        return Order(self.journal, run, line, source, request, stream, headers=headers or {})

    async def call(self, *args, **options):
        """The recorded line, or the Refusal."""
        try:
            return await self.gateway.buy(self.order(*args, **options))
        except Refusal as refusal:
            return refusal

    async def run(self, run, calls, **changes):
        """A run of several calls. Gives how many of them it got."""
        try:
            for made in range(calls):
                if isinstance(await self.call(run=run, **changes), Refusal):
                    return made
            return calls
        finally:
            self.gateway.end(run)

    def finish(self, work, loop_factory=None):
        """Await `work` in a new event loop, and close the gateway."""

        async def closing():
            try:
                return await work
            finally:
                self.halted, self.seconds = self.gateway.halted, asyncio.get_running_loop().time() - began
                self.gateway.halt("Done.")
                await self.gateway.close()

        with asyncio.Runner(loop_factory=loop_factory) as runner:
            began = runner.get_loop().time()
            return runner.run(closing())

    def once(self, *args, **options):
        return self.finish(self.call(*args, **options))

    def study(self, runs, calls, **changes):
        """Overlapping runs, on the clock that skips. Gives how many calls each got."""

        async def every_run():
            return await asyncio.gather(*(self.run(run, calls, **changes) for run in range(runs)))

        return self.finish(every_run(), SkippingLoop)

    def said(self):
        return "\n".join([*self.told, *self.gateway.summary(0), self.halted or ""])


class SkippingLoop(asyncio.SelectorEventLoop):
    """Where it would sleep, its clock jumps. It must have no socket to wait for."""

    def __init__(self):
        self.now, loop = 1000.0, self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                assert timeout is not None, "Everything is waiting, and nothing will wake it."
                loop.now += timeout + 1e-9
                return []

        super().__init__(Selector())

    def time(self):
        return self.now


def now():
    return asyncio.get_running_loop().time()


def respond(body, status=200, headers=None):
    return Response(status, headers or {}, json.dumps(body).encode())


def error(status, headers=None):
    return respond({"error": {"type": f"error_{status}", "message": "No."}}, status, headers)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append({"method": self.command, "path": self.path, "headers": headers, "body": body})
        self.server.answer(self)

    do_GET = do_CONNECT = do_POST

    def send(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(content))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    """A server on loopback with `.url` and `.requests`. Set `.answer` to a function of the handler."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda handler: handler.send(200, message())
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.handle_error, server.block_on_close = lambda *_: None, False
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()
