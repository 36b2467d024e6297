"""A run comes out as it would alone and uninterrupted, however it was carried out."""

import os
import signal
from contextlib import suppress

import pytest

from pytest_forklab.cli import main

from . import stateful


@pytest.mark.parametrize("seed", range(int(os.environ.get("FORKLAB_SEEDS", 1))))
def test_straight_overlapped_capped_killed_batched_spawned_and_replayed_agree(project, api, seed):
    chosen = stateful.cases(seed, 16)
    project.write(stateful.source(chosen))
    api.answer, outbox = stateful.obedient, project.path / "outbox.txt"

    def finished(study):
        """The measures of a study that is whole, verifies and replays, and whose mails went out once."""
        assert project.replay(f"--forklab-study={study}").ret == 0
        assert project.properties()["test_short.registered"] == "pre-registered"
        assert main(["verify", str(project.folder(study))]) == 0
        assert len(outbox.read_text().splitlines()) == stateful.mails(chosen) > 0
        outbox.unlink()
        return [run["measures"] for run in project.lines("runs", study)]

    def bought(study, *args):
        before = len(api.requests)
        assert project.live(f"--forklab-study={study}", *args).ret == 0
        assert len(api.requests) - before == stateful.calls(chosen)
        return finished(study)

    alone = bought("straight", "--forklab-concurrency=1")
    assert len({measures["said"] for measures in alone}) > 10
    api.hold_until_in_flight(5)
    assert bought("overlapped") == alone
    assert api.peak_in_flight > 4
    assert bought("batched", "--forklab-batch") == alone
    assert bought("spawned", "--forklab-spawn", "--forklab-concurrency=2") == alone

    before, invocations = len(api.requests), 1
    while project.live("--forklab-study=capped", "--forklab-budget=0.03").ret:
        invocations += 1
        assert invocations < 20
    assert (invocations > 1, len(api.requests) - before) == (True, stateful.calls(chosen))
    assert finished("capped") == alone

    for call in range(stateful.LONGEST + 1):
        process = project.spawn("-m", "live", "--forklab-study=killed", "-k", "c0-")

        def kill(body, process=process, call=call):
            with suppress(ProcessLookupError):
                stateful.depth(body) == call and os.killpg(process.pid, signal.SIGKILL)

        api.on_request = kill
        process.communicate(timeout=60)
        assert process.returncode == -signal.SIGKILL
    api.on_request = lambda body: None
    assert project.live("--forklab-study=killed").ret == 0
    assert finished("killed") == alone
