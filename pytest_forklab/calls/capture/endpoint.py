"""The loopback server through which other processes reach a run."""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ...providers.headers import client_headers
from ..stop import Stop
from .handler import Handler, HttpRequest, HttpResponse, error_response

if TYPE_CHECKING:
    from .exchange import Exchange

HOST = "127.0.0.1"
URL_HEADER = "x-forklab-url"
"""Holds the URL that a request had before it was diverted to the endpoint."""
_NO_TOKEN = (
    "This request has no token of a run that is open. A process takes its base URL from the environment of the trial "
    "that starts it, or from model.env, and that URL ends with the run."
)


class Endpoint:
    """Serves each connection in a thread of its own, for one request. `handlers` holds the open runs, by token.

    A request's path begins with its run's token, so that its key is free to be the client's own.
    """

    def __init__(self) -> None:
        self.handlers: dict[str, Handler] = {}
        self.socket = socket.create_server((HOST, 0), backlog=1024)
        self.socket.settimeout(None)
        self.port: int = self.socket.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        self._closing = False
        self._thread = threading.Thread(target=self._accept, name="forklab-endpoint", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        with socket.create_connection((HOST, self.port)):  # Only a connection ends `accept` on every platform.
            self._thread.join()
        self.socket.close()

    def _accept(self) -> None:
        while not self._closing:
            try:
                connection, _ = self.socket.accept()
            except OSError:  # Such as too many open files, which passes as other connections end.
                time.sleep(0.05)
                continue
            if self._closing:
                connection.close()
            else:
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        import h11

        from .exchange import Exchange

        exchange = Exchange(connection)
        with connection, suppress(OSError, h11.LocalProtocolError):
            try:
                response = self._respond(exchange)
            except h11.RemoteProtocolError as error:
                response = error_response(400, f"This is not an HTTP request: {error}")
            exchange.send(response)

    def _respond(self, exchange: Exchange) -> HttpResponse:
        method, target, headers = exchange.head()
        handler = self.handlers.get(target[1:].partition("/")[0])
        if handler is None:
            return error_response(401, _NO_TOKEN)
        url = headers.get(URL_HEADER) or self.url + target
        request = HttpRequest(method, url, client_headers(headers.items()), exchange.body())
        try:
            return handler.prepare(request, exchange.client_left)()
        except Stop as stop:
            return handler.error_for(stop)


class ParentHandler(Handler):
    """The handler in a process that a trial has forked: it passes each request to the endpoint at `port`."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token

    def prepare(self, request: HttpRequest, gave_up: Callable[[], bool]) -> Callable[[], HttpResponse]:
        from http.client import HTTPConnection

        def wait() -> HttpResponse:
            headers = {**request.headers, URL_HEADER: request.url}
            with closing(HTTPConnection(HOST, self._port, timeout=None)) as connection:
                connection.request(request.method, f"/{self._token}", request.body, headers)
                response = connection.getresponse()
                return HttpResponse(response.status, response.headers["content-type"], response.read())

        return wait
