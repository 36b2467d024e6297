"""Noting what a run uses that other lanes could be using too: files that it writes, databases and local servers.

Python's audit events tell of these. They do not tell what a subprocess or a driver written in C opens.
"""

import os
import sys
from typing import Any

from .log import CallLog

MOST_NOTED = 1000
_EVENTS = frozenset({"open", "os.rename", "sqlite3.connect", "socket.connect"})
_WRITING = os.O_WRONLY | os.O_RDWR


def start_noting() -> None:
    """From now on, add to `used_outside` of the current run's log. It cannot be undone, so it is for lanes."""
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    # A recorded step does not run again, so replaying its run would show nothing.
    if event in _EVENTS and (log := CallLog.current) and not log.is_in_step and len(log.used_outside) < MOST_NOTED:
        name = _server(arguments[1], log) if event == "socket.connect" else _file(event, arguments, log)
        if name:
            log.used_outside.add(name)


def _server(address: Any, log: CallLog) -> str | None:
    if not isinstance(address, tuple):
        return str(address)
    host, port = address[:2]
    is_ours = any(f":{port}/" in value for value in log.env.values())
    return f"the server at port {port}" if str(host).startswith(("127.", "::1", "localhost")) and not is_ours else None


def _file(event: str, arguments: tuple[Any, ...], log: CallLog) -> str | None:
    given = arguments[event == "os.rename"]
    if not isinstance(given, str | bytes | os.PathLike) or (event == "open" and not arguments[2] & _WRITING):
        return None
    path = os.fsdecode(given)
    if not path or path.startswith(("/dev/", os.devnull)) or ":memory:" in path or "__pycache__" in path:
        return None
    try:
        path = os.path.abspath(path)  # noqa: PTH100
    except OSError:  # The working folder is gone, which the caller is about to find.
        return None
    return None if log.workspace and path.startswith(str(log.workspace.path)) else path
