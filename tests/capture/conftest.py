import os

import pytest

from pytest_forklab.calls import capture
from pytest_forklab.calls.log import CallLog
from pytest_forklab.calls.sources import FakeSource
from pytest_forklab.design import Design
from pytest_forklab.providers import known_providers


def echo(request, rng):
    return f"Heard: {request.prompt}"


@pytest.fixture
def new_log(api):
    """Makes call logs that a fake answers. Their providers are at the stand-in, which no request may reach."""
    [slot], providers = Design(n=[1]), known_providers(os.environ)
    yield lambda fake=echo: CallLog(slot, FakeSource(fake, "seed"), providers)
    capture.close()
    assert (api.requests, api.rejected) == ([], [])


@pytest.fixture
def log(new_log):
    return new_log()
