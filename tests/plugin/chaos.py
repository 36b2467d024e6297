"""Live studies that are each interrupted ten times, in seeded ways. `make chaos STUDIES=100` does it at length."""

import errno
import os
import random
import resource
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from pytest_forklab.cli import main

from . import stateful

KINDS = ["kill", "sigterm", "ctrl_c", "lane_crash", "replaced_file", "full_disk", "api_faults", "no_credit"]
MAY_LOSE_CALLS_IN_FLIGHT = ("kill", "full_disk")
MODELS = ["claude-sonnet-5-5", "openai:gpt-5", "openai-chat:gpt-5"]
INTERRUPTIONS, IN_FLIGHT, CAP = 10, 4, 0.05


def processes_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("CHAOS_FOLDER") == str(folder):
                found.append(process)
    return found


def replies_on_disk(project):
    """After a kill, the working copy may be ahead."""
    paths = [project.path / "records" / "state" / "chaos" / name for name in ("calls.jsonl", ".calls.working")]
    whole = (path.read_bytes().split(b"\n")[:-1] for path in paths if path.exists())
    return max(
        (sum(line.startswith(b'{"kind":"call"') and line.endswith(b"}") for line in lines) for lines in whole),
        default=0,
    )


def interrupt(project, api, kind, rng):
    """Run pytest once, and disturb it at one of its first calls. Says whether the disturbance came about."""
    journal = project.path / "records" / "state" / "chaos" / "calls.jsonl"
    moment, happened = len(api.requests) + rng.randint(1, 8), []
    limit = (journal.stat().st_size if journal.exists() else 8000) + rng.randint(2000, 9000)

    def disturb(body):
        if len(api.requests) < moment or happened:
            return
        happened.append(kind)
        with suppress(ProcessLookupError, psutil.Error, IndexError):
            if kind in ("kill", "sigterm", "ctrl_c"):
                os.killpg(
                    process.pid, {"kill": signal.SIGKILL, "sigterm": signal.SIGTERM, "ctrl_c": signal.SIGINT}[kind]
                )
            elif kind == "lane_crash":
                lanes = [each for each in psutil.Process(process.pid).children(recursive=True) if not each.children()]
                rng.choice([lane for lane in lanes if lane.ppid() != process.pid]).kill()
            elif kind == "replaced_file":
                content = journal.read_bytes()
                journal.unlink()
                journal.write_bytes(content[: content.rfind(b"\n", 0, len(content) // 2) + 1])

    def fault(number, body):
        if kind == "no_credit" and happened:
            return "no_credit"
        return (
            rng.choice([None, None, "overloaded", "rate_limit", "server_error", "drop"])
            if kind == "api_faults"
            else None
        )

    api.on_request, api.fault = disturb, fault
    arguments = ["-m", "live", "--forklab-study=chaos", f"--forklab-concurrency={IN_FLIGHT}", f"--forklab-budget={CAP}"]
    process = project.spawn(
        *arguments,
        *["-n", "2"] * (rng.random() < 0.25),
        env=os.environ | {"CHAOS_FOLDER": str(project.path)},
        preexec_fn=lambda: kind == "full_disk" and resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    output = process.communicate(timeout=120)[0]
    assert kind == "full_disk" or "INTERNALERROR" not in output, output
    api.on_request, api.fault = lambda body: None, lambda number, body: None
    # A full disk can stop pytest before the chosen call.
    return bool(happened) or (kind == "full_disk" and os.strerror(errno.EFBIG) in output)


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORKLAB_CHAOS", 1))))
def test_a_disturbed_study_ends_as_an_undisturbed_one(project, api, seed):
    rng, chosen = random.Random(seed), stateful.cases(seed, 28)
    project.write(stateful.source(chosen, MODELS))
    api.answer, api.retry_after_ms = stateful.obedient, 1
    assert project.live("--forklab-study=calm").ret == 0
    calls = len(api.requests)
    api.latency, lost, done = 0.01, 0, Counter()
    while done.total() < INTERRUPTIONS:
        kind, billed = rng.choice(KINDS), api.bill_usd
        assert interrupt(project, api, kind, rng), "the study ended before it could be interrupted"
        done[kind] += 1
        until = time.monotonic() + 15
        while (left := processes_in(project.path)) or api.in_flight:
            assert time.monotonic() < until, (kind, left)
            time.sleep(0.02)
        lost_before, lost = lost, len(api.requests) - calls - replies_on_disk(project)
        assert 0 <= lost - lost_before <= (IN_FLIGHT if kind in MAY_LOSE_CALLS_IN_FLIGHT else 0), kind
        assert api.bill_usd - billed <= CAP, kind
    assert project.live("--forklab-study=chaos").ret == project.replay("--forklab-study=chaos").ret == 0
    assert len(api.requests) == 2 * calls + lost
    calm, disturbed = ([run["measures"] for run in project.lines("runs", study)] for study in ("calm", "chaos"))
    assert (disturbed, project.properties()["test_short.registered"]) == (calm, "pre-registered")
    assert main(["verify", str(project.folder("chaos"))]) == 0
    print(f"chaos: {dict(done)}, {lost} calls in flight were lost")
