"""A whole fake study in memory, without pytest, for tests over many seeds."""

import inspect

from pytest_forklab.api.model import DEFAULT_MODEL
from pytest_forklab.calls.log import CallLog
from pytest_forklab.engine.run import Attempt, fake_named, fake_source, own_arguments


def simulate(experiment, fake_name, fixtures, *, seed, design=None):
    design = design or experiment.design
    trial = next(part.function for part in experiment.parts if part.kind == "trial")
    names = list(inspect.signature(trial).parameters)
    given = {name: fixtures[name] for name in names if name in fixtures}
    fake = fake_named(experiment, fake_name)[1]
    runs = []
    for slot in design:
        log = CallLog(slot, fake_source(experiment, fake, slot, seed))
        attempt = Attempt(experiment, slot, log, experiment.model or DEFAULT_MODEL)
        result = attempt.carry_out(trial, given | own_arguments(names, design, attempt))
        if result.error and result.run.outcome == "error":
            raise result.error
        runs.append(result.run)
    return runs
