"""What the engine needs to know of an invocation."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path

from ..providers import Provider


class Mode(StrEnum):
    """Where an invocation's answers come from. Each is also the marker that selects it."""

    FAKE = "fake"
    LIVE = "live"
    REPLAY = "replay"


class Settings:
    """The options that bear on carrying out runs. docs/reference.md describes the flag of each."""

    mode: Mode
    root: Path
    records: Path
    providers: Mapping[str, Provider]
    prices: dict[str, dict[str, float]]
    budget: float
    concurrency: int
    pilot: int
    fake: str | None
    seed: int
    rescore: bool
    batch: bool
    stop_early: bool
    cache: bool
    moved: bool
