"""The system's Firefox, driven over WebDriver BiDi. Playwright can drive only its own build of Firefox."""

import base64
import json
import re
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect


class Firefox:
    """One tab. `problems` collects whatever its pages log or throw."""

    def __init__(self, socket):
        self._socket, self._ids, self.problems = socket, count(), []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def command(self, name, **params):
        """A command of the module browsingContext, on the tab."""
        return self._send(f"browsingContext.{name}", context=self._tab, **params)

    def visit(self, url, width=360):
        self.command("setViewport", viewport={"width": width, "height": 700})
        for address in ("about:blank", url):
            self.command("navigate", url=address, wait="complete")

    def evaluate(self, expression):
        script = {"expression": f"JSON.stringify(({expression}) ?? null)", "awaitPromise": False}
        found = self._send("script.evaluate", target={"context": self._tab}, **script)
        assert found["type"] == "success", found["exceptionDetails"]["text"]
        return json.loads(found["result"]["value"])

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map((node) => node.textContent)")

    def click(self, selector):
        """With the mouse, since a browser may treat a script's click otherwise."""
        node = f"document.querySelector({selector!r})"
        self.wait_for(f"{node} !== null")
        box = self.evaluate(f"{node}.scrollIntoView({{block: 'center'}}), {node}.getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        actions = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self._send(
            "input.performActions", context=self._tab, actions=[{"type": "pointer", "id": "mouse", "actions": actions}]
        )

    def wait_for(self, expression):
        deadline = time.monotonic() + 30
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.05)

    def pdf(self):
        return base64.b64decode(self.command("print")["data"])

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=120)))["type"] == "event":
            self.problems.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def started(program, profile):
    """A headless Firefox with an empty profile, which looks up no host."""
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    log = profile / "log.txt"
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not (address := re.search(r"listening on (ws://\S+)\n", log.read_text())):
                assert process.poll() is None, log.read_text()
                time.sleep(0.05)
            with connect(f"{address[1]}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
