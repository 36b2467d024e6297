from collections.abc import Iterator

import pytest

from .server import StandIn


@pytest.fixture
def api(monkeypatch: pytest.MonkeyPatch) -> Iterator[StandIn]:
    """A fresh stand-in, which the SDKs find through their usual variables, in this process and in its children."""
    with StandIn() as stand_in:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", stand_in.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", stand_in.key)
        for name, value in stand_in.openai.environment().items():
            monkeypatch.setenv(name, value)
        yield stand_in
    if stand_in.crashes:
        raise stand_in.crashes[0]
