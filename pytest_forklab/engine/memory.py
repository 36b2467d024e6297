"""The memory that is left for more lanes. In a container, the host's free memory says nothing of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# By the controllers in /proc/self/cgroup: the mount, the files of the limit and the use, and the reclaimable cache.
_VERSIONS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that this process and its children can still take. `root` holds proc/ and sys/."""
    import psutil

    return min([int(psutil.virtual_memory().available), *_left_in_control_groups(root)])


def _left_in_control_groups(root: Path) -> Iterator[int]:
    """A limit on any group above ours holds too. A container may see its own group as the topmost."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:  # Not Linux.
        return
    for _, controllers, own in (line.split(":", 2) for line in lines):
        if controllers not in _VERSIONS:
            continue
        mount, limit_file, use_file, cache = _VERSIONS[controllers]
        group = Path(own.lstrip("/"))
        for folder in (root / mount / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # The group is not mounted here, or its limit is "max".
                left = int((folder / limit_file).read_text()) - int((folder / use_file).read_text())
                counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                yield max(0, left + int(counts.get(cache, 0)))
