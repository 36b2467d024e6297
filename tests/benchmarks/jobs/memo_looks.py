"""The billed job with looks, as BENCHMARK_EXPERIMENTS studies of 80 runs that differ in their seed.

The calls are those of memo_forklab.py. A look adds repeats, so the 80 runs are 10 leans, with and without the skill,
4 times each. Whether a memo is right is drawn here, with the skill adding GAIN to a rate around 0.5.
"""

import os
from random import Random

from memo_forklab import Memo, data_overview, estimate, filler

from pytest_forklab import Design, Experiment

DESIGN = Design(lean=list(range(10)), skill=[False, True], repeats=4, looks=4)
PLANNED_GAIN = 0.295  # What this design finds in 80% of studies without looks.
GAIN = 1.5 * PLANNED_GAIN


def declare(seed):
    memos = Experiment(f"memos{seed}", DESIGN)

    def overview() -> str:
        return data_overview()

    overview.__name__ = data_overview.__name__
    overview.__doc__ = f"{seed:04} {data_overview.__doc__}"  # So that no study reads another's cache.

    def test_memo(lean, skill, repeat, model, recorder):
        system = f"{filler(500)}\nLean {lean}: {filler(160)}{filler(480) * skill}"
        model.run(filler(283), system=system, tools=[overview, estimate], submit=Memo)
        recorder.measure(right=Random(f"{seed} {lean} {skill} {repeat}").random() < 0.5 + GAIN * (skill - 0.5))

    def test_skill_helps(runs):
        assert runs.where(skill=True).rate("right") > runs.where(skill=False).rate("right")

    return {
        f"memos{seed}": memos,
        f"test_memo{seed}": memos.trial(test_memo),
        f"test_skill_helps{seed}": memos.hypothesis(test_skill_helps),
    }


for seed in range(int(os.environ["BENCHMARK_EXPERIMENTS"])):
    globals().update(declare(seed))
