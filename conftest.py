"""Adds the studies' options, and picks the study that they are meant for. A study is imported only when it is used."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("studies", "the studies in experiments/")
    for options in [ROOT / "experiments/options.py", *sorted(ROOT.glob("experiments/*/options.py"))]:
        import_module(".".join(options.relative_to(ROOT).with_suffix("").parts)).add_options(group)


def pytest_configure(config: pytest.Config) -> None:
    # With a relative path, updating one study's snapshots would delete another's.
    config.option.snapshot_dirname = str(ROOT / "snapshots")
    config.option.only_study = import_module("experiments.options").only_study(config)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Someone who brings their own deals or lesson does not mean to buy the other studies too."""
    if config.option.only_study:
        others = {path.parent for path in ROOT.glob("experiments/*/options.py")}
        others.remove(ROOT / "experiments" / config.option.only_study)
        config.hook.pytest_deselected(items=[item for item in items if item.path.parent in others])
        items[:] = [item for item in items if item.path.parent not in others]


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    """Says how the export was read, and what the study ran without."""
    if config.option.deals:
        terminalreporter.section("your export")
        study = import_module(f"experiments.{config.option.only_study}.configure")
        terminalreporter.write_line(str(study.load(config).export))
