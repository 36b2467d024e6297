"""The studies' own options and their data. Each study is imported only when it is used."""

from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).parent


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("studies", "the studies in experiments/")
    group.addoption("--language", choices=["en", "da"], default="en", help="the language of the prompts")
    group.addoption("--repeats", type=int, metavar="N", help="repeats of each cell, in place of the study's own")
    group.addoption("--deals", type=Path, metavar="FILE", help="your own export, as CSV, TSV or xlsx")
    group.addoption(
        "--column", action="append", default=[], metavar="OURS=YOURS", help="your export's name for a column"
    )
    group.addoption("--currency", default="DKK", help="the currency of the amounts")
    group.addoption("--encoding", help="your export's encoding, if not UTF-8, UTF-16 or Windows-1252")
    group.addoption("--decimal", choices=[".", ","], help="your export's decimal mark, if its numbers leave it open")
    group.addoption("--date-order", choices=["dmy", "mdy", "ymd"], help="your export's date order, if it is ambiguous")
    for options in sorted(ROOT.glob("experiments/*/options.py")):
        import_module(f"experiments.{options.parent.name}.options").add_options(group)


def pytest_configure(config: pytest.Config) -> None:
    # With a relative path, updating one study's snapshots would delete another's.
    config.option.snapshot_dirname = str(ROOT / "snapshots")
    # Someone who asks for a class of their own does not mean to buy the other studies too.
    if any(config.getoption(name, None) for name in ("topic", "lesson", "readers")):
        config.option.forklab_experiment = "lesson_class"


@pytest.fixture(scope="session")
def deals(pytestconfig: pytest.Config) -> Any:
    """The closed deals of the coin-flip study, or those of `--deals`."""
    return import_module("experiments.coin_flip.data").load(pytestconfig)


@pytest.fixture(scope="session")
def open_deals(pytestconfig: pytest.Config) -> Any:
    """The open deals of the forecast-drift study, or those of `--deals`."""
    return import_module("experiments.forecast_drift.data").load(pytestconfig)
