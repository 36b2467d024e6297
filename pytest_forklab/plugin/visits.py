"""Borrowing an item's fixtures for work of forklab's own, with no trace in the results."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import pytest

from ..errors import ForklabError
from ..stats.claim import Claim, capture
from ..stats.runs import Runs
from .internals import arguments_of, run_unreported

T = TypeVar("T")

VISITOR = pytest.StashKey[Callable[[], None]]()


class SetupFailed(ForklabError):
    """The item's fixtures could not be set up."""


def visit(item: pytest.Function, work: Callable[[dict[str, Any]], T]) -> T | None:
    """What `work` makes of the item's fixtures, or None if the item is skipped."""
    results: list[T] = []
    errors: list[Exception] = []

    def visitor() -> None:
        try:
            results.append(work(dict(item.funcargs)))
        except Exception as error:
            errors.append(error)

    item.stash[VISITOR] = visitor
    try:
        reports = run_unreported(item)
    finally:
        del item.stash[VISITOR]
    if errors:
        raise errors[0]
    for report in reports[:2]:
        if report.failed:
            raise SetupFailed(f"{item.nodeid} failed:\n{report.longreprtext}")
    return results[0] if results else None


def call_of(item: pytest.Function, fixtures: dict[str, Any]) -> Callable[[], Any]:
    return partial(item.obj, **{name: fixtures[name] for name in arguments_of(item)})


def claim_of(item: pytest.Function, fixtures: dict[str, Any], runs: Runs, alpha: float) -> Claim:
    return capture(item.obj, runs, alpha, {name: fixtures[name] for name in arguments_of(item)})


class Visits:
    @pytest.hookimpl(tryfirst=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        if VISITOR not in pyfuncitem.stash:
            return None
        pyfuncitem.stash[VISITOR]()
        return True
