"""What a process holds that must not be carried over a fork: threads, connections and files that are read."""

import os
import socket
import stat
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Resources:
    """The threads and file descriptors of this process at one moment. Only Linux lists the descriptors."""

    threads: frozenset[threading.Thread]
    descriptors: frozenset[str]

    @classmethod
    def now(cls) -> "Resources":
        listed = os.listdir("/proc/self/fd") if sys.platform == "linux" else []  # noqa: PTH208
        return cls(frozenset(threading.enumerate()), frozenset(name for name in listed if _status(name)))

    def opened_since(self, *, pipes: bool = True) -> str | None:
        """Something that is open now and was not then, in words."""
        for thread in threading.enumerate():
            if thread not in self.threads and not _is_foreign(thread):
                return f"the thread {thread.name}"
        known = {(status.st_dev, status.st_ino) for status in map(_status, self.descriptors) if status}
        for name in sorted(Resources.now().descriptors - self.descriptors):
            status = _status(name)
            if status and (status.st_dev, status.st_ino) not in known:
                if (stat.S_ISSOCK(status.st_mode) and not _is_listening(int(name))) or (
                    pipes and stat.S_ISFIFO(status.st_mode)
                ):
                    return "a connection"
                if stat.S_ISREG(status.st_mode) and not _is_write_only(int(name)):
                    return f"the file {Path('/proc/self/fd', name).readlink()}"
        return None


def _status(descriptor: str) -> os.stat_result | None:
    with suppress(OSError):
        return os.fstat(int(descriptor))
    return None


def _is_foreign(thread: threading.Thread) -> bool:
    """Whether it is execnet's or another plugin's, which no trial needs."""
    module = getattr(getattr(thread, "_target", None), "__module__", None) or ""
    return type(thread).__name__ == "_DummyThread" or module.startswith("pytest_")


def _is_listening(descriptor: int) -> bool:
    with socket.socket(fileno=os.dup(descriptor)) as copy:
        return bool(copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))


def _is_write_only(descriptor: int) -> bool:
    """Forks can share a file that they only write to, such as a log."""
    import fcntl

    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
