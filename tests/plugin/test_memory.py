"""The memory that lanes may take, under the limits of Linux's control groups."""

from types import SimpleNamespace

import psutil
import pytest

from pytest_forklab.engine.memory import available_memory

from ..skills.conftest import write


def version_2(folder, limit, used, cache=0):
    files = {"max": f"{limit}\n", "current": f"{used}\n", "stat": f"anon 1\ninactive_file {cache}\n"}
    return {f"sys/fs/cgroup/{folder}/memory.{name}": text for name, text in files.items()}


VERSION_1 = {
    f"sys/fs/cgroup/memory/memory.{name}": text
    for name, text in {"limit_in_bytes": "500", "usage_in_bytes": "300", "stat": "total_inactive_file 50"}.items()
}


@pytest.mark.parametrize(
    ("groups", "files", "left"),
    [
        (None, {}, 1000),
        ("0::/", version_2(".", "max", 900), 1000),
        ("0::/", version_2(".", 5000, 900), 1000),
        ("0::/", version_2(".", 500, 300, cache=100), 300),
        ("0::/", version_2(".", 500, 600), 0),
        ("0::/pod/a:b", version_2("pod", 500, 400) | version_2("pod/a:b", 400, 100), 100),
        ("5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/docker/a", VERSION_1, 250),
    ],
)
def test_the_tightest_limit_holds(tmp_path, monkeypatch, groups, files, left):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    write(tmp_path, files | ({"proc/self/cgroup": groups} if groups else {}))
    assert available_memory(tmp_path) == left
