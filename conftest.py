"""The studies' own options and their data. Each study is imported only when it is used."""

import shlex
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).parent
DEALS_STUDIES = ("coin_flip", "forecast_drift")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("studies", "the studies in experiments/")
    add = group.addoption
    add("--language", choices=["en", "da"], default="en", help="the prompts' language in coin_flip and forecast_drift")
    add("--repeats", type=int, metavar="N", help="repeats of each cell, in place of the study's own")
    add("--deals", type=Path, metavar="FILE", help="your own export, as CSV, TSV or xlsx; write --deals=FILE")
    add("--column", action="append", default=[], metavar="OURS=YOURS", help="your export's name for a column")
    add("--currency", default="DKK", help="the currency of the amounts")
    add("--encoding", help="your export's encoding, if not UTF-8, UTF-16 or Windows-1252")
    add("--decimal", choices=[".", ","], help="your export's decimal mark, if its numbers leave it open")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="your export's date order, if it is ambiguous")
    add("--sheet", metavar="NAME", help="the sheet with the deals, if your workbook has several")
    add("--skip-rows", type=row_numbers, default=[], metavar="N,N", help="rows to leave out, such as a total")
    for options in sorted(ROOT.glob("experiments/*/options.py")):
        import_module(f"experiments.{options.parent.name}.options").add_options(group)


def row_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    # With a relative path, updating one study's snapshots would delete another's.
    config.option.snapshot_dirname = str(ROOT / "snapshots")
    if option.deals:  # The shell leaves the ~ of --deals=~/x.csv alone.
        option.deals = config.invocation_params.dir / option.deals.expanduser()
    # The studies register these among their settings.
    reading = ("column", "encoding", "decimal", "date_order", "sheet", "skip_rows")
    option.how_to_read = {name: config.getoption(name) for name in reading}
    # Someone who asks for a class of their own does not mean to buy the other studies too.
    if any(config.getoption(name, None) for name in ("topic", "lesson", "source", "readers")):
        if option.deals:
            raise pytest.UsageError("The lesson class reads no --deals. Run one study at a time.")
        option.forklab_experiment = "lesson_class"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Of the three studies, `--deals` keeps only one that can read the file."""
    if not config.option.deals:
        return
    folders = {item.path.parent for item in items}
    studies = [name for name in DEALS_STUDIES if ROOT / "experiments" / name in folders]
    misfits = {}
    if len(studies) > 1 and not config.option.forklab_experiment:
        misfits = {name: reason for name in studies if (reason := cannot_read(name, config))}
        if len(misfits) == len(studies):
            reasons = "".join(f"\n  {name}: {reason}" for name, reason in misfits.items())
            raise pytest.UsageError(f"No study can read these deals. Mend what yours says.{reasons}")
    unwanted = {ROOT / "experiments" / name for name in (*misfits, "lesson_class")}
    config.hook.pytest_deselected(items=[item for item in items if item.path.parent in unwanted])
    items[:] = [item for item in items if item.path.parent not in unwanted]


def cannot_read(study: str, config: pytest.Config) -> str | None:
    from pytest_forklab import ForklabError

    try:
        import_module(f"experiments.{study}.data").load(config, partial(read_deals, config))
    except ForklabError as error:
        return str(error)
    return None


def read_deals(config: pytest.Config, path: Path, row: Any, values: Any = None) -> list[Any]:
    """`read_table`, as the options say."""
    from pytest_forklab import ForklabError, TableError, read_table

    how = dict(config.option.how_to_read)
    try:
        return read_table(path, row, columns=how.pop("column"), values=values, **how)
    except TableError as error:
        raise ForklabError(error.text(as_flag)) from None


def as_flag(option: str, value: Any) -> str | None:
    """The flag that sets a keyword of `read_table`."""
    if option == "values":
        return "--won=LABEL or --lost=LABEL" if "won" in value else None
    if option == "columns":
        return " ".join(f"--column='{field}={header}'" for field, header in value.items())
    text = ",".join(map(str, value)) if option == "skip_rows" else value
    return f"--{option.replace('_', '-')}={shlex.quote(text)}"


@pytest.fixture(scope="session")
def deals(pytestconfig: pytest.Config) -> Any:
    """The closed deals of the coin-flip study, or those of `--deals`."""
    return import_module("experiments.coin_flip.data").load(pytestconfig, partial(read_deals, pytestconfig))


@pytest.fixture(scope="session")
def open_deals(pytestconfig: pytest.Config) -> Any:
    """The open deals of the forecast-drift study, or those of `--deals`."""
    return import_module("experiments.forecast_drift.data").load(pytestconfig, partial(read_deals, pytestconfig))
