"""On the path of each command's untimed first run: ends a process that turns to any host but loopback."""

import os
import sys
from typing import Any


def _loopback_only(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in (None, "localhost", "127.0.0.1", b"127.0.0.1", "::1"):
        # An exception could be swallowed by the code that tried.
        os.write(2, f"tried to reach {host!r}, which is not loopback\n".encode())
        os._exit(70)


sys.addaudithook(_loopback_only)
