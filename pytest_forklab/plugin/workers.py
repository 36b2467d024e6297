"""xdist. Its workers run the ordinary tests, and one on another machine also starts lanes there.

Those lanes connect to a port of their own machine, and an execnet channel carries each connection to the controlling
process. So they need neither its disk nor its credentials.
"""

from __future__ import annotations

import itertools
import socket
import threading
from contextlib import suppress
from typing import Any

from ..engine.link import Address


class Tunnel:
    """One end of a channel that carries many connections, as messages `(connection, bytes)`. No bytes means closed.

    The controlling end has the `port` to connect to when a new connection speaks.
    """

    def __init__(self, channel: Any, port: int | None = None) -> None:
        self._channel, self._port = channel, port
        self._connections: dict[int, socket.socket] = {}
        self._sending = threading.Lock()  # execnet writes to a socket without a lock.
        channel.setcallback(self._receive, endmarker=None)

    def listen(self, token: str) -> Address:
        """Carry each connection to a new loopback port."""
        listener = self.listener = socket.create_server(("127.0.0.1", 0), backlog=4096)

        def accept() -> None:
            with suppress(OSError):
                for number in itertools.count():
                    self._carry(number, listener.accept()[0])

        self._accepting = threading.Thread(target=accept, name="forklab tunnel", daemon=True)
        return Address(listener.getsockname()[1], token)

    def start_accepting(self) -> None:
        """Apart from `listen`, so that a host can be forked before there is a thread."""
        self._accepting.start()

    def _carry(self, number: int, connection: socket.socket) -> None:
        def send_all() -> None:
            data = b" "
            while data:
                data = b""
                with suppress(OSError):
                    data = connection.recv(1 << 16)
                with self._sending, suppress(OSError):
                    self._channel.send((number, data))

        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections[number] = connection
        threading.Thread(target=send_all, name="forklab tunnel", daemon=True).start()

    def _receive(self, message: tuple[int, bytes] | None) -> None:
        for number, data in [message] if message else [(number, b"") for number in self._connections]:
            with suppress(OSError):
                if number not in self._connections and self._port:
                    self._carry(number, socket.create_connection(("127.0.0.1", self._port)))
                if data:
                    self._connections[number].sendall(data)
                else:
                    self._connections[number].shutdown(socket.SHUT_WR)
