"""Model calls that belong to no run, and apps that need a key to be imported."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pytest

from ..calls import capture
from ..calls.log import CallLog
from ..providers import Provider
from .collection import Phase, phase_of
from .internals import item_of

_IN_FIXTURE = (
    "The {} fixture {!r} serves many runs, so it cannot call a model or a recorded function. "
    "Make it a function fixture."
)
_IN_TEST = "An invariant or a hypothesis belongs to no run, so it cannot call a model. Do that in a trial or a scorer."


class CallsOutsideRuns:
    """A pytest plugin that refuses such calls, which would be neither recorded nor capped."""

    def __init__(self, providers: Mapping[str, Provider]) -> None:
        self._providers = providers

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function" or phase_of(item_of(request)) != Phase.TRIAL:
            return (yield)
        reason = _IN_FIXTURE.format(fixturedef.scope, fixturedef.argname)
        with capture.refusing(reason, self._providers), pytest.MonkeyPatch.context() as patch:
            patch.setattr(CallLog, "refusal", reason)
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        # The environment is left alone, since ordinary tests may go on to use a fixture that is set up here.
        with self._refusing(item, hide_keys=False):
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        with self._refusing(item, hide_keys=True):
            yield

    def pytest_unconfigure(self) -> None:
        capture.close()

    def _refusing(self, item: pytest.Item, *, hide_keys: bool) -> AbstractContextManager[None]:
        if phase_of(item) in (Phase.TRIAL, Phase.ORDINARY):
            return nullcontext()
        return capture.refusing(_IN_TEST, self._providers, hide_keys=hide_keys)


def collect_experiment(module: pytest.Module) -> Generator[None, Any, pytest.CollectReport]:
    """Wraps the collection of a module with a trial. Its app may make clients as it is imported, but no calls."""
    with capture.refusing_at_import(module.config.getini("forklab_endpoints")) as refusals:
        report: pytest.CollectReport = yield
    if refusals:  # Even if the app caught it: it would go on with a fallback, which is not what was to be tested.
        return pytest.CollectReport(module.nodeid, "failed", refusals[0], [], report.sections)
    return _collect_with_placeholder_keys(module, report) if report.failed else report


def _collect_with_placeholder_keys(module: pytest.Module, failed: pytest.CollectReport) -> pytest.CollectReport:
    """Import a module again with a placeholder for each missing key, as `OpenAI()` at import needs.

    Placeholders from the start would change modules that work: `load_dotenv` keeps a variable that is set, and a test
    may be skipped for want of a key.
    """
    if not (missing := capture.placeholder_keys()):
        return failed
    with pytest.MonkeyPatch.context() as patch:
        for name, placeholder in missing.items():
            patch.setenv(name, placeholder)
        report: pytest.CollectReport = module.ihook.pytest_make_collect_report(collector=module)
    return report
