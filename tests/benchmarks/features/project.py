"""A user's folder, in which commands are timed."""

import resource
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from ...standin.openai_side import OpenAISide
from ..bench import environment
from ..processes import BenchmarkError, Server, measure

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", "-p", "no:timeout")
FORKLAB = str(Path(sys.executable).with_name("forklab"))


@dataclass(frozen=True)
class Figure:
    feature: str
    size: str
    cpu: float
    seconds: float
    megabytes: float


class Project:
    """`scale` multiplies each job's size. `size` says what the next figures are of."""

    def __init__(self, folder: Path, server: Server, scale: int) -> None:
        self.folder, self.scale, self.size, self._server = folder.absolute(), scale, "", server
        shutil.copytree(Path(__file__).with_name("jobs"), folder)
        (folder / "pytest.ini").write_text("[pytest]\nforklab_budget = 100000\nforklab_study = main\n")
        self.variables = environment(self.folder, server) | {"BENCHMARK_SCALE": str(scale)}
        self.variables |= {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": OpenAISide.key}

    def run(self, feature: str, *command: str) -> Figure:
        before = _cpu_of_children()
        timing = measure(command, self.folder, self.variables, often=True)
        if refused := self._server.take_stats()["refused"]:
            raise BenchmarkError(f"The stand-in refused a request of {feature}: {refused[0]}")
        return Figure(feature, self.size, _cpu_of_children() - before, timing.seconds, timing.megabytes)

    def pytest(self, feature: str, mode: str, *arguments: str) -> Figure:
        return self.run(f"{feature}, {mode}", *PYTEST, "-m", mode, *arguments)

    def forklab(self, feature: str, *arguments: str) -> Figure:
        return self.run(feature, FORKLAB, *arguments)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
