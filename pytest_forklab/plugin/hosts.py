"""Starting the process or thread that starts the lanes of one machine."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import pytest

from ..engine.link import Address, Link
from . import LANE_VARIABLE, STARTED_WITH
from .internals import base_temp
from .lane import Lane, fork
from .resources import Resources
from .trials import Trials


def why_not_fork(config: pytest.Config) -> str | None:
    """What collecting the tests has opened, if that makes a fork unsafe."""
    threads, descriptors = config.stash.get(STARTED_WITH, (frozenset(), frozenset()))
    has_workers = config.pluginmanager.has_plugin("dsession")
    return Resources(threads, descriptors).opened_since(pipes=not has_workers)


def allow_open_files(lanes: int) -> None:
    """A lane takes up to three descriptors of this process, and macOS allows only 256 unless more are asked for."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 256 + 3 * lanes
        if 0 <= soft < wanted:  # No limit may read as a negative number.
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < wanted else wanted, hard))


def start_host(
    session: pytest.Session, trials: Trials, address: Address, name: str, *, forks: bool, close: Callable[[], None]
) -> Callable[[], object]:
    """Gives a function that waits for the host to end. A forked host first calls `close`, for what it must not hold."""
    base_temp(session.config)
    link = Link(address, name, forks=forks)
    if forks:
        return partial(os.waitpid, fork(link, close, partial(Lane(session, trials, address, name).serve, link)), 0)
    thread = threading.Thread(target=_Spawner(session.config, address, link).serve, name="forklab host", daemon=True)
    thread.start()
    return thread.join


class _Spawner:
    """Starts each lane as a new pytest with this one's arguments, which collects the tests for itself."""

    def __init__(self, config: pytest.Config, address: Address, link: Link) -> None:
        self._address, self._link = address, link
        self._folder, self._temp = config.invocation_params.dir, base_temp(config)
        no_workers = ["-n0", "--dist=no"] if config.pluginmanager.has_plugin("xdist") else []
        self._command = [sys.executable, "-m", "pytest", *map(str, config.invocation_params.args), *no_workers]
        self._shown = config.option.capture == "no"
        self._command += ["-qq"] * self._shown
        self._environ = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        self._environ.pop("PYTEST_XDIST_WORKER", None)

    def serve(self) -> None:
        lanes = []
        while message := self._link.receive():
            lanes.append(threading.Thread(target=self._run_lane, args=[message[1]], name="forklab lane", daemon=True))
            lanes[-1].start()
        for lane in lanes:
            lane.join()
        self._link.close()

    def _run_lane(self, name: str) -> None:
        environ = self._environ | {LANE_VARIABLE: f"{self._address.port} {self._address.token} {name}"}
        command = [*self._command, f"--basetemp={self._temp / f'lane-{name}'}", "--junitxml="]
        with tempfile.TemporaryFile() as output:
            try:
                lane = subprocess.Popen(
                    command,
                    cwd=self._folder,
                    env=environ,
                    stdin=subprocess.DEVNULL,
                    stdout=None if self._shown else output,
                    stderr=subprocess.STDOUT,
                    # In a group of its own, it gets no Ctrl-C. Each platform heeds one of these two.
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            except OSError as error:
                self._link.send("failed", name, str(error))
                return
            lane.wait()
            with suppress(OSError, AttributeError):
                os.killpg(lane.pid, signal.SIGKILL)
            output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
            # The controlling process takes notice only if the lane never connected.
            self._link.send("failed", name, f"It ended with:\n{output.read().decode(errors='replace')}")
