"""HTTP on one connection to the endpoint."""

import selectors
import socket

import h11

from .handler import MAX_BODY_BYTES, HttpResponse

SILENCE_SECONDS = 60


class Exchange:
    """One request and its response, on one connection."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket, self._http, self._method = connection, h11.Connection(h11.SERVER), ""
        connection.settimeout(SILENCE_SECONDS)

    def head(self) -> tuple[str, str, dict[str, str]]:
        """The method, the target and the headers."""
        event = self._next()
        if not isinstance(event, h11.Request):
            raise ConnectionAbortedError
        headers: dict[str, list[str]] = {}
        for name, value in event.headers:
            headers.setdefault(name.decode(), []).append(value.decode("latin-1"))
        self._method = event.method.decode()
        return self._method, event.target.decode("latin-1"), {name: ",".join(each) for name, each in headers.items()}

    def body(self) -> bytes:
        """The body, cut off soon after the most that a request may have."""
        if self._http.they_are_waiting_for_100_continue:
            self._socket.sendall(self._http.send(h11.InformationalResponse(status_code=100, headers=[])))
        body = bytearray()
        while len(body) <= MAX_BODY_BYTES and isinstance(event := self._next(), h11.Data):
            body += event.data
        return bytes(body)

    def client_left(self) -> bool:
        try:
            with selectors.DefaultSelector() as selector:
                selector.register(self._socket, selectors.EVENT_READ)
                return bool(selector.select(0)) and not self._socket.recv(1, socket.MSG_PEEK)
        except (OSError, ValueError):
            return True

    def send(self, response: HttpResponse) -> None:
        headers = {**response.headers, "content-length": str(len(response.body)), "connection": "close"}
        head = self._http.send(h11.Response(status_code=response.status, headers=list(headers.items())))
        self._socket.sendall(head + (b"" if self._method == "HEAD" else response.body))
        # Closing with unread input resets the connection, and the client would retry instead of reading the refusal.
        self._socket.shutdown(socket.SHUT_WR)
        while self._socket.recv(2**16):
            pass

    def _next(self) -> h11.Event | type:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(self._socket.recv(2**16))
        return event
