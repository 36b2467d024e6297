"""Everything that forklab needs of pytest and syrupy that they do not make public, in one place."""

from collections.abc import Sequence
from typing import Any, cast
from xml.etree import ElementTree

import pytest
from _pytest.junitxml import xml_key
from _pytest.runner import runtestprotocol
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks


def run_unreported(item: pytest.Item) -> list[pytest.TestReport]:
    """Set up, call and tear down an item with no trace in the results. Session fixtures stay up."""
    return runtestprotocol(item, log=False, nextitem=cast(pytest.Item, item.session))


def is_skipped(item: pytest.Item) -> bool:
    """Whether the item's setup will skip it, by a mark or by a conftest.py's hook, which is asked ahead of its turn."""
    try:
        xfail = evaluate_xfail_marks(item)
        if evaluate_skip_marks(item) or (xfail and not xfail.run):
            return True
    except (Exception, pytest.fail.Exception):  # A broken condition fails the item's setup, so it will not run.
        return True
    for hook in item.ihook.pytest_runtest_setup.get_hookimpls():
        if hook.plugin_name.endswith("conftest.py") and hook.argnames and not (hook.wrapper or hook.hookwrapper):
            try:
                hook.function(item)
            except (pytest.skip.Exception, pytest.fail.Exception):
                return True
            except Exception:  # It may need the item's fixtures, and then it is no matter of skipping.
                continue
    return False


def arguments_of(item: pytest.Function) -> Sequence[str]:
    return item._fixtureinfo.argnames


def fixtures_of(item: pytest.Function) -> dict[str, pytest.FixtureDef[Any]]:
    return {name: defs[-1] for name, defs in item._fixtureinfo.name2fixturedefs.items() if name in item.fixturenames}


def fixture_named(name: str, node: pytest.Collector) -> pytest.FixtureDef[Any] | None:
    defs = node.session._fixturemanager.getfixturedefs(name, node)
    return defs[-1] if defs else None


def add_suite_property(config: pytest.Config, name: str, value: object) -> None:
    """`record_testsuite_property` is lost under xdist, and is out of reach once the tests have ended."""
    if xml := config.stash.get(xml_key, None):
        xml.add_global_property(name, value)


def add_case_output(config: pytest.Config, report: pytest.TestReport, text: str) -> None:
    """The one place for text in a test case that passed. Properties there would break the schema."""
    if xml := config.stash.get(xml_key, None):
        output = ElementTree.Element("system-out")
        output.text = text
        xml.node_reporter(report).append(output)


def forget_unfinished_fixtures(item: pytest.Function) -> None:
    """pytest cannot set a fixture up again after a BaseException has passed through it."""
    for fixture in fixtures_of(item).values():
        if fixture.cached_result is None:
            fixture._finalizers.clear()


def keep_other_snapshots(config: Any, items: list[pytest.Function]) -> None:
    """syrupy takes the other studies' snapshots of a test for unused and deletes them, unless the test was skipped."""
    for item in items if hasattr(config, "_syrupy") else ():
        config._syrupy._selected_items[item.nodeid] = None
        config._syrupy.ran_item(item.nodeid, "skipped")
