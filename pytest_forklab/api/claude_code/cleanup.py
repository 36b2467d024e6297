"""Ends every process of one run of Claude Code. As a script, it does so after pytest itself was killed."""

import shutil
import sys
from contextlib import suppress

import psutil


def end_processes(variable: str, home: str) -> None:
    """Kill the processes that inherited this value, and their children, until none is left.

    Claude Code puts each shell command into a process group of its own, and a command may leave a daemon behind.
    """
    while found := [process for process in psutil.process_iter() if _has(process, variable, home)]:
        for process in list(found):
            with suppress(psutil.Error):
                found += process.children(recursive=True)
        for process in found:
            with suppress(psutil.Error):
                process.kill()


def _has(process: psutil.Process, variable: str, value: str) -> bool:
    try:
        return process.environ().get(variable) == value
    except (psutil.Error, OSError):
        return False


if __name__ == "__main__":
    end_processes(*sys.argv[1:])
    shutil.rmtree(sys.argv[2], ignore_errors=True)
