import pytest

from .project import Project


@pytest.fixture
def project(pytester):
    return Project(pytester)


@pytest.fixture(params=[(), ("-n", "2")], ids=["serial", "xdist"])
def workers(request):
    return request.param
