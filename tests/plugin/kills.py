"""Killing live invocations at random moments. `FORKLAB_KILLS=25 pytest tests -k random_moments` does it at length."""

import os
import random
import signal
import threading

from pytest_forklab.cli import main
from pytest_forklab.records.journal import Journal

IN_FLIGHT, CAP = 8, 1.0


def kill_and_resume(project, api, kills, args):
    kills = int(os.environ.get("FORKLAB_KILLS", kills))
    if "FORKLAB_KILLS" in os.environ and args:
        args = ["-n", "8"]
    runs, rng = 2 * 6 * (kills + 1), random.Random(len(args))
    project.edit("repeats=6", f"repeats={runs // 2}")
    api.latency = 0.03
    command = ["-m", "live", f"--forklab-concurrency={IN_FLIGHT}", f"--forklab-budget={CAP}", *args]
    lost = 0
    for _ in range(kills):
        billed, moment, come = api.bill_usd, len(api.requests) + rng.randint(1, 20), threading.Event()
        api.on_request = lambda body, moment=moment, come=come: len(api.requests) >= moment and come.set()
        process = project.spawn(*command)
        assert come.wait(120)
        threading.Event().wait(rng.uniform(0, 0.03))
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        threading.Event().wait(0.1)
        lost_before, lost = lost, len(api.requests) - Journal(project.folder() / "calls.jsonl").kinds["call"]
        assert 0 <= lost - lost_before <= IN_FLIGHT
        assert api.bill_usd - billed <= CAP
    assert project.live().ret == 0
    assert len(api.requests) == 3 * runs + lost
    assert project.properties()["test_lift.registered"] == "pre-registered"
    assert main(["verify", str(project.folder())]) == 0
