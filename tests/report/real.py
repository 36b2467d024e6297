"""A study of the real calls in ../shared/data: the trial sends each request, and a server gives its reply."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

PATHS = {"chat": "/chat/completions", "responses": "/responses"}
SOURCE = """
import json
from pathlib import Path
from urllib.request import Request, urlopen

from pytest_forklab import Design, Experiment

REQUESTS = json.loads(Path(__file__).with_name("requests.json").read_text())
real = Experiment("real", Design(name=list(REQUESTS)), study="real")


@real.trial
def test_send(name, model):
    for maker, path, body in REQUESTS[name]:
        headers = {"content-type": "application/json", "authorization": "Bearer " + model.env[f"{maker}_API_KEY"]}
        urlopen(Request(model.env[f"{maker}_BASE_URL"] + path, json.dumps(body).encode(), headers)).read()
"""


def exchanges(shared):
    """By file name, each (request, reply) that succeeded. A reply is a body, or the text of a stream."""
    found = {}
    for path in sorted((shared / "data").glob("*_responses/*")):
        content = yaml.safe_load(path.read_text(encoding="utf-8"))
        if "error" in path.name:
            continue
        if path.suffix == ".json":
            request = {"model": content["model"], "max_tokens": 1000, "messages": [{"role": "user", "content": "Hi"}]}
            found[path.stem] = [(request, content)]
        else:
            found[path.stem] = [
                (
                    each["request"]["parsed_body"],
                    each["response"].get("parsed_body") or each["response"]["body"]["string"],
                )
                for each in content["interactions"]
            ]
    return found


def requests(found):
    """The content of requests.json. Each request says in its metadata which file it is from."""
    sent = {}
    for name, pairs in found.items():
        path = PATHS.get(name.partition("_")[0])
        place = ["OPENAI", path] if path else ["ANTHROPIC", "/v1/messages"]
        sent[name] = [[*place, request | {"metadata": {"user_id": name}}] for request, _ in pairs]
    return json.dumps(sent)


@contextmanager
def serving(found):
    """The address of a loopback server that answers each file's requests with its replies, in turn."""
    replies = {name: [reply for _, reply in pairs] for name, pairs in found.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            reply = replies[body["metadata"]["user_id"]].pop(0)
            is_stream = isinstance(reply, str)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
            self.end_headers()
            self.wfile.write((reply if is_stream else json.dumps(reply)).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
