"""A whole fake study in memory, without pytest, for tests over many seeds."""

import inspect

from pytest_forklab.agent.attempt import Attempt, fake_named, fake_source, own_arguments
from pytest_forklab.agent.model import DEFAULT_MODEL
from pytest_forklab.agent.tape import Tape


def simulate(experiment, fake_name, fixtures, *, seed, design=None):
    design = design or experiment.design
    trial = next(part.function for part in experiment.parts if part.kind == "trial")
    names = list(inspect.signature(trial).parameters)
    given = {name: fixtures[name] for name in names if name in fixtures}
    fake = fake_named(experiment, fake_name)[1]
    runs = []
    for slot in design:
        tape = Tape(slot, fake_source(experiment, fake, slot, seed))
        attempt = Attempt(experiment, slot, tape, experiment.model or DEFAULT_MODEL)
        result = attempt.carry_out(trial, given | own_arguments(names, design, attempt))
        if result.error and result.run.outcome == "error":
            raise result.error
        runs.append(result.run)
    return runs
