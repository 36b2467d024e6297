"""Killing live invocations at random moments. `FORKLAB_KILLS=25 pytest tests -k random_moments` does it at length."""

import os
import random
import signal
import threading
from contextlib import suppress

from pytest_forklab.cli import main
from pytest_forklab.records.journal import Journal

from .project import anchored, text

IN_FLIGHT, CAP = 8, 0.15


def kill_and_resume(project, api, kills, args):
    kills = int(os.environ.get("FORKLAB_KILLS", kills))
    if "FORKLAB_KILLS" in os.environ and args:
        args = ["-n", "8"]
    runs, rng = 2 * 6 * (kills + 1), random.Random(len(args))
    # Replies near max_tokens, so that the cap is reached at about the twentieth call of each invocation.
    project.edit("repeats=6", f"repeats={runs // 2}").edit("fakes=FAKES", "max_tokens=700")
    api.answer = lambda body: {"content": [text("word " * 400), *anchored(body)["content"]]}
    api.latency = 0.03
    command = ["-m", "live", f"--forklab-concurrency={IN_FLIGHT}", f"--forklab-budget={CAP}", *args]
    lost = 0
    for _ in range(kills):
        billed, moment, come = api.bill_usd, len(api.requests) + rng.randint(1, 20), threading.Event()
        api.on_request = lambda body, moment=moment, come=come: len(api.requests) >= moment and come.set()
        process = project.spawn(*command)
        while process.poll() is None and not come.wait(0.05):
            pass
        threading.Event().wait(rng.uniform(0, 0.03))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        api.wait_until_idle()
        lost_before, lost = lost, len(api.requests) - Journal(project.folder() / "calls.jsonl").kinds["call"]
        assert 0 <= lost - lost_before <= IN_FLIGHT
        assert 0 < api.bill_usd - billed <= CAP
    print(f"{kills} kills lost {lost} calls in flight")
    assert project.live().ret == 0
    assert len(api.requests) == 3 * runs + lost
    assert project.properties()["test_lift.registered"] == "pre-registered"
    assert main(["verify", str(project.folder())]) == 0
