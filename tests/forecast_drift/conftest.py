import pytest

from experiments.forecast_drift.data import ours

from .project import Project


@pytest.fixture(scope="session")
def given():
    return ours()


@pytest.fixture
def project(pytester):
    return Project(pytester)
