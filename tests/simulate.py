"""Fake runs in memory, without pytest, for tests over many seeds."""

import inspect
import os
from copy import copy

from pytest_forklab.api.model import DEFAULT_MODEL
from pytest_forklab.engine.jobs import Job
from pytest_forklab.engine.run import RunContext
from pytest_forklab.engine.settings import Mode
from pytest_forklab.providers import known_providers


def fake_context(experiment, slot, fake_name=None, seed=0):
    job = Job(experiment.name, slot.id, Mode.FAKE, experiment.model or DEFAULT_MODEL, fake_name, seed)
    return RunContext(experiment, slot, job, known_providers(os.environ))


def carry_out(context, trial, fixtures):
    """Run the trial and its scorers. Gives what ended the run, and leaves the rest in `context.result`."""
    given = fixtures | context.arguments
    with context.active():
        try:
            trial(**{name: given[name] for name in inspect.signature(trial).parameters})
        except BaseException as error:
            return context.conclude(error)
        return context.conclude(None)


def simulate(experiment, fake_name, fixtures, *, seed, design=None):
    trial = next(part.function for part in experiment.parts if part.kind == "trial")
    runs, experiment = [], copy(experiment)
    experiment.design = design or experiment.design
    for slot in experiment.design:
        context = fake_context(experiment, slot, fake_name, seed)
        error = carry_out(context, trial, fixtures)
        if context.result.run.outcome == "error":
            raise error
        runs.append(context.result.run)
    return runs
