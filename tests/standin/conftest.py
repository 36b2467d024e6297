import ssl
from collections.abc import Iterator

import anthropic
import pytest

from .server import StandIn


@pytest.fixture
def client(api: StandIn) -> Iterator[anthropic.Anthropic]:
    # Loopback needs no certificates, and loading them is most of what a client costs to build.
    transport = anthropic.DefaultHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with anthropic.Anthropic(max_retries=0, http_client=transport) as client:
        yield client
