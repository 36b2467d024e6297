"""Running one job on several tools in turn, under the same conditions, and checking that each did the same work."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from .processes import BenchmarkError, Server, Timing, measure

HERE = Path(__file__).parent
CONCURRENCIES = (5, 20, 80)
_FEWEST_RUNS = 8
# Variables that would change what is timed, or where it connects.
_DROPPED = ("ANTHROPIC_", "PYTEST_", "PYTHON", "INSPECT_", "OTEL_", "LOGFIRE_", "COVERAGE_")


@dataclass(frozen=True)
class Entrant:
    """One tool's command. A `concurrency` of None is found by trial. `prepare` buys what the command replays."""

    tool: str
    command: Sequence[str]
    concurrency: int | None = 0
    calls_a_run: int = 3
    prepare: Sequence[str] = ()
    experiments: int = 1


@dataclass(frozen=True)
class Bench:
    folder: Path
    peers: str
    earlier: str | None
    tools: Sequence[str]
    repeats: int
    scale: float
    concurrency: int | None

    def size(self, runs: int) -> int:
        return max(_FEWEST_RUNS, round(runs * self.scale / 2) * 2)

    def workplace(self, name: str) -> Path:
        """A folder with the jobs in it, and nothing left of an earlier command but bytecode."""
        folder = self.folder / name
        if not folder.exists():
            shutil.copytree(HERE / "jobs", folder)
            (folder / "pytest.ini").touch()
        for leftover in ("records", "logs", "home"):
            shutil.rmtree(folder / leftover, ignore_errors=True)
        return folder

    def race(self, entrants: Sequence[Entrant], runs: int, server: Server) -> dict[str, tuple[Entrant, Timing]]:
        """Each tool's median. The tools take turns, so that a busy spell on the machine falls on all of them."""
        entrants = [self._ready(entrant, runs, server) for entrant in entrants if entrant.tool in self.tools]
        timings: dict[str, list[Timing]] = {entrant.tool: [] for entrant in entrants}
        made: list[tuple[str, dict[str, Any]]] = []
        for repeat in range(self.repeats):
            for entrant in entrants:
                timing, stats = self._once(entrant, runs, server, again=repeat > 0)
                timings[entrant.tool].append(timing)
                if stats:
                    made.append((entrant.tool, stats))
                    _check_same_calls(made[0], made[-1])
        return {entrant.tool: (entrant, middle(timings[entrant.tool])) for entrant in entrants}

    def _ready(self, entrant: Entrant, runs: int, server: Server) -> Entrant:
        """An untimed small run compiles bytecode and shows that only loopback is reached; then find the concurrency."""
        self._once(replace(entrant, concurrency=_FEWEST_RUNS), _FEWEST_RUNS, server, guarded=True)
        if entrant.concurrency is not None:
            return entrant
        if self.concurrency:
            return replace(entrant, concurrency=self.concurrency)
        few = min(runs, 2 * max(CONCURRENCIES))
        candidates = [replace(entrant, concurrency=each) for each in CONCURRENCIES]
        return min(candidates, key=lambda candidate: self._once(candidate, few, server)[0].seconds)

    def _once(
        self, entrant: Entrant, runs: int, server: Server, *, again: bool = False, guarded: bool = False
    ) -> tuple[Timing, dict[str, Any] | None]:
        """The timing, and the stand-in's counts of the calls that were bought for it, if any."""
        replays_again = again and entrant.prepare
        folder = self.folder / entrant.tool if replays_again else self.workplace(entrant.tool)
        variables = environment(folder, server, guarded=guarded)
        variables |= {"BENCHMARK_RUNS": str(runs), "BENCHMARK_CONCURRENCY": str(entrant.concurrency)}
        variables["BENCHMARK_EXPERIMENTS"] = str(entrant.experiments)
        bought = None
        if entrant.prepare and not again:
            measure(entrant.prepare, folder, variables)
            bought = checked_stats(server, entrant.tool, entrant.calls_a_run * runs)
        timing = measure(entrant.command, folder, variables)
        stats = checked_stats(server, entrant.tool, 0 if entrant.prepare else entrant.calls_a_run * runs)
        print(f"{entrant.tool}, {runs} runs: {timing.seconds:.2f} s, {timing.megabytes:.0f} MB", file=sys.stderr)
        return timing, bought if entrant.prepare else stats


def environment(folder: Path, server: Server, *, guarded: bool = False) -> dict[str, str]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_DROPPED) and not name.upper().endswith("_PROXY")
    }
    homes = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"), str(folder / "home"))
    variables |= homes | {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": server.key}
    variables |= {"OTEL_SDK_DISABLED": "true", "DO_NOT_TRACK": "1"}
    return variables | ({"PYTHONPATH": str(HERE / "guard")} if guarded else {})


def checked_stats(server: Server, tool: str, calls: int) -> dict[str, Any]:
    stats = server.take_stats()
    if stats["refused"]:
        raise BenchmarkError(f"The stand-in refused a request from {tool}: {stats['refused'][0]}")
    if stats["calls"] != calls:
        raise BenchmarkError(f"{tool} made {stats['calls']} calls, where its job takes {calls}.")
    return stats


def middle(timings: Sequence[Timing]) -> Timing:
    return Timing(median(each.seconds for each in timings), median(each.megabytes for each in timings))


def _check_same_calls(*made: tuple[str, dict[str, Any]]) -> None:
    if len({stats["digest"] for _, stats in made}) > 1:
        samples = "".join(f"\n{tool}: {stats['sample']}" for tool, stats in made)
        raise BenchmarkError(f"The tools did not make the same calls. One of each:{samples}")
