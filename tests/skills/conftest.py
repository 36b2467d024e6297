import pytest

from ..plugin.project import Project

SKILL_MD = "---\nname: report-writing\ndescription: Use when asked for a report.\n---\nLead with the decision.\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def project(pytester):
    return Project(pytester)
