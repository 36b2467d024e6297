"""Timing a whole process, and serving it from a stand-in in another."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import psutil

ROOT = Path(__file__).parents[2]


class BenchmarkError(Exception):
    """A command failed, or did other work than it was given."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


def measure(command: Sequence[str], folder: Path, environment: dict[str, str], *, often: bool = False) -> Timing:
    """Wall time, and the peak memory of the process and its descendants (summed PSS), sampled each second.

    `often` samples as often as a twentieth of a core allows, for a command that is short.
    """
    sizes = [0]
    finished = threading.Event()

    def sample(process: psutil.Process) -> None:
        start = time.thread_time()
        while not finished.wait(max(0.02, 20 * (time.thread_time() - start)) if often else 1):
            start = time.thread_time()
            with suppress(psutil.Error):
                sizes.append(sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]))

    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        threading.Thread(target=sample, args=[psutil.Process(process.pid)], daemon=True).start()
        code = process.wait()
        seconds = time.perf_counter() - start
        finished.set()
        if code:
            output.seek(0)
            tail = output.read()[-4000:].decode(errors="replace")
            raise BenchmarkError(f"{' '.join(command)} ended with code {code}:\n{tail}")
    return Timing(seconds, max(sizes) / 1e6)


@dataclass(frozen=True)
class Server:
    url: str
    key: str

    def take_stats(self) -> dict[str, Any]:
        """The stand-in's counts since they were last taken."""
        with build_opener(ProxyHandler({})).open(f"{self.url}/control/reset", b"") as response:
            return dict(json.load(response))


@contextmanager
def stand_in(*options: str) -> Iterator[Server]:
    command = [sys.executable, "-m", "tests.standin", *options]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield Server(**json.loads(process.stdout.readline()))
