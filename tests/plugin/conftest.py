from collections import Counter

import pytest

from .project import Project


@pytest.fixture
def project(pytester):
    return Project(pytester)


@pytest.fixture(params=[(), ("-n", "1")], ids=["serial", "xdist"])
def workers(request, project):
    """Workers only collect trials and run none, so one shows as much as several. A few tests ask for more."""
    project.needing_workers()
    return request.param


def pytest_terminal_summary(terminalreporter):
    """The count of what came about in chaos.py."""
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.getreports(outcome)]
    counts = sum((Counter(dict(report.user_properties).get("chaos")) for report in reports), Counter())
    if counts:
        terminalreporter.section("chaos")
        for name, count in sorted(counts.items()):
            terminalreporter.write_line(f"{count:6,} {name}")
