"""Stops the model calls that an app makes while it is imported, when no run is open to record or cap them."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

from ...errors import ForklabError
from ...providers import known_providers
from ..stop import Stop
from . import diversion
from .handler import COUNTS_TOKENS, Handler, HttpRequest, HttpResponse
from .target import Target


@contextmanager
def refusing_at_import(endpoint_lines: Sequence[str]) -> Iterator[list[str]]:
    """Send no request of this process that may cost money. Gives a list that gets the reason for each refusal.

    The environment is left alone, since the app may read its keys now, or load them.
    """
    handler = _ImportHandler()
    with diversion.diverting(_ImportTarget(handler, endpoint_lines)):
        yield handler.reasons


class _ImportHandler(Handler):
    def __init__(self) -> None:
        self.reasons: list[str] = []

    def prepare(self, request: HttpRequest, gave_up: Callable[[], bool]) -> Callable[[], HttpResponse]:
        frames = [frame for frame in traceback.extract_stack() if frame.name == "<module>"]
        place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else "A thread"
        self.reasons.append(
            f"{place} calls a model ({urlsplit(request.url).path}) while the tests are imported. No run would "
            "record or cap that, so it was not sent. Make the call in a trial, or store its result beforehand."
        )
        raise Stop(self.reasons[-1])


class _ImportTarget(Target):
    def __init__(self, handler: Handler, endpoint_lines: Sequence[str]) -> None:
        super().__init__(handler, {})
        self._endpoint_lines = endpoint_lines

    def may_want(self, method: str, url: str) -> bool:
        if method != "POST" or urlsplit(url).path.endswith(COUNTS_TOKENS):
            return False
        try:  # Read for each request, since the import may have loaded a provider's address by now.
            self.providers = known_providers(os.environ, self._endpoint_lines)
        except ForklabError:  # A faulty line is reported with the other options.
            self.providers = known_providers(os.environ)
        return super().may_want(method, url)
