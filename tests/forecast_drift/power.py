"""How often the shuffle test fires on each fake. `python -m tests.forecast_drift.power` prints the docs' figures."""

from experiments.forecast_drift import test_forecast_drift as study
from experiments.forecast_drift.data import ours
from pytest_forklab import Runs
from pytest_forklab.stats.claim import capture
from pytest_forklab.stats.evaluate import verdict_of
from tests.simulate import simulate


def shares(fake, repeats, seeds):
    """The share of studies with each verdict supported, and with a framing-only set in either condition."""
    design, fixtures = study.design.scaled(repeats / 2), {"open_deals": ours()}
    counts = dict.fromkeys(["beyond_noise", "five_move", "framing_only"], 0)
    for seed in range(seeds):
        runs = Runs(design, simulate(study.written, fake, fixtures, seed=seed, design=design))
        for name, test in [
            ("beyond_noise", study.test_the_opening_moves_placements_beyond_noise),
            ("five_move", study.test_at_least_five_deals_are_seen_to_move),
        ]:
            counts[name] += verdict_of(capture(test, runs, 0.05), runs)[0] == "supported"
        by_condition = runs.movement("categories", across="opening", within="condition").strata
        counts["framing_only"] += any(sets.only for sets in by_condition.values())
    return {name: count / seeds for name, count in counts.items()}


if __name__ == "__main__":
    print(shares("noisy", repeats=2, seeds=2000))
