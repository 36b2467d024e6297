"""How often a hypothesis gets each verdict, over studies drawn from a pool of a fake's runs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from random import Random

from ..design import Design, run_id
from ..experiment import Experiment
from ..records.run import Run
from ..stats.runs import Runs

POWER = 0.8
REPEATS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128)
MOST_RUNS = 2000

Judge = Callable[[Runs], str]


class Pools:
    """Runs by experiment, fake and cell. Carrying out every simulated study in full would take minutes.

    `depth` is the number of whole studies that each pool holds.
    """

    def __init__(self) -> None:
        self._runs: defaultdict[tuple[str, str], defaultdict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
        self._studies: dict[tuple[str, str, float, int], Runs] = {}
        self._designs: dict[tuple[str, float], tuple[Design, list[tuple[str, int]]]] = {}
        self.depth = 0

    def add(self, experiment: Experiment, fake: str, run: Run) -> None:
        self._runs[experiment.name, fake][run_id(run.cell, 0)].append(run)

    def runs(self, experiment: Experiment, fake: str) -> list[Run]:
        return [run for runs in self._runs[experiment.name, fake].values() for run in runs]

    def study(self, experiment: Experiment, fake: str, times: float, number: int) -> Runs:
        """A simulated study with `times` the repeats. Other experiments are there too, under the same fake.

        No run is drawn twice into one study: twins would pass for an effect, and raise the false alarm rate.
        """
        key = (experiment.name, fake, times, number)
        if key not in self._studies:
            if (experiment.name, times) not in self._designs:
                design = experiment.design.scaled(times)
                self._designs[experiment.name, times] = design, [(run_id(cell, 0), n) for cell, n in design.cells]
            design, cells = self._designs[experiment.name, times]
            rng, pool = Random(repr(key)), self._runs[experiment.name, fake]
            drawn = (
                replace(run, repeat=repeat)
                for cell, repeats in cells
                for repeat, run in enumerate(rng.sample(pool[cell], min(repeats, len(pool[cell]))))
            )
            self._studies[key] = Runs(
                design, drawn, others=lambda other: self.study(other, fake, times, number), name=experiment.name
            )
        return self._studies[key]


def verdicts(judge: Judge, pools: Pools, experiment: Experiment, fake: str, studies: int) -> Counter[str]:
    return Counter(judge(pools.study(experiment, fake, 1.0, number)) for number in range(studies))


def repeats_for_power(
    judge: Judge, pools: Pools, experiment: Experiment, fake: str, studies: int, *, enough_now: bool
) -> tuple[int | None, int]:
    """The fewest repeats of the smallest arm that reach POWER, and their runs; or None, and the most runs tried."""
    design = experiment.design
    now = min(repeats for _, repeats in design.cells)

    def is_enough(repeats: int) -> bool:
        found = (judge(pools.study(experiment, fake, repeats / now, number)) for number in range(studies))
        return _mostly_supported(found, studies)

    if enough_now:
        ladder = [repeats for repeats in REPEATS if repeats < now] + [now]
    else:
        most = now * min(pools.depth, 16, max(2, MOST_RUNS / len(design)))
        ladder = [repeats for repeats in REPEATS if now < repeats < most] + [math.floor(most)]
    low, high = 0, len(ladder) - 1
    if not enough_now and not is_enough(ladder[high]):
        return None, len(design.scaled(ladder[high] / now))
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(ladder[middle]) else (middle + 1, high)
    return ladder[high], len(design.scaled(ladder[high] / now))


def _mostly_supported(found: Iterable[str], studies: int) -> bool:
    """Stops as soon as the share is three standard errors from POWER."""
    supported = 0
    for count, verdict in enumerate(found, 1):
        supported += verdict == "supported"
        if count >= 10 and abs(supported - POWER * count) > 3 * math.sqrt(count * POWER * (1 - POWER)):
            return supported > POWER * count
    return supported >= POWER * studies
