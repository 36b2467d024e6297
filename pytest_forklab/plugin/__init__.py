"""The pytest entry point. It imports nothing of forklab's until an experiment is collected. PYTEST_DONT_REWRITE"""

from __future__ import annotations

from collections.abc import Generator
from types import FunctionType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pathlib import Path

    from ..api.model import Model
    from ..engine.run import Recorder
    from ..stats.runs import Runs
    from .lab import Lab

LAB: pytest.StashKey[Lab] = pytest.StashKey()
MISUSE: pytest.StashKey[pytest.UsageError] = pytest.StashKey()

MARKERS = {
    "fake": "answers come from a fake; this is also plain pytest",
    "live": "answers come from the records, then from the API; spends money, and only if -m asks for it",
    "replay": "answers come from the records alone",
}
# name: (metavar, help). Each is the flag --forklab-<name> and the ini key forklab_<name>.
OPTIONS = {
    "budget": ("USD", "the most that one invocation may spend (default: 10)"),
    "model": ("ID", "the model, in place of the experiment's (default: claude-sonnet-5-5)"),
    "study": ("NAME", "the study to add to or replay (default: the model's name)"),
    "experiment": ("NAME", "run only this experiment"),
    "fake": ("NAME", "the fake that answers (default: the experiment's first)"),
    "seed": ("N", "the fakes' seed (default: 0)"),
    "concurrency": ("N", "the most calls in flight, over all workers (default: 128)"),
    "pilot": ("N", "buy N balanced runs into the scratch study 'pilot', with no registration and no verdict"),
    "records": ("DIR", "where studies are kept (default: records, under the rootdir)"),
    "price": ("MODEL=IN,OUT", "a model's price in USD per million tokens; may be repeated"),
    "rescore": (None, "with -m replay: accept what edited scoring code makes of the recorded calls"),
    "batch": (None, "buy through the Message Batches API: half the price, and up to a day for each turn"),
    "stop_early": (None, "buy in waves, and stop once no remaining run could change a verdict"),
    "no_cache": (None, "add no prompt caching to requests"),
}
INI_TYPES: dict[str, Any] = {"USD": "float", "N": "int", "MODEL=IN,OUT": "linelist"}


class Hooks:
    @pytest.hookspec(firstresult=True)
    def pytest_forklab_client(self, config: pytest.Config) -> object:
        """Return the SDK client, sync or async, that buys every live call: Bedrock, Vertex or a proxy."""


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(Hooks)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("forklab", "experiments on AI agents (-m fake, -m live, -m replay)")
    for name, (metavar, text) in OPTIONS.items():
        flag = f"--forklab-{name.replace('_', '-')}"
        if metavar is None:
            group.addoption(flag, action="store_true", default=None, help=text)
            parser.addini(f"forklab_{name}", f"as {flag}", type="bool", default=None)
        else:
            group.addoption(flag, action="append" if name == "price" else "store", metavar=metavar, help=text)
            parser.addini(f"forklab_{name}", f"as {flag}", type=INI_TYPES.get(metavar), default=None)


def pytest_configure(config: pytest.Config) -> None:
    for name, text in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: forklab: {text}")


def lab_of(config: pytest.Config) -> Lab:
    if LAB not in config.stash:
        from .lab import Lab

        config.stash[LAB] = Lab(config)
    return config.stash[LAB]


@pytest.hookimpl(wrapper=True, tryfirst=True)  # Outside pytest-asyncio, which replaces the items.
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Generator[None, Any, Any]:
    if not (isinstance(obj, FunctionType) and "forklab_part" in vars(obj)):
        return (yield)
    try:
        collection = lab_of(collector.config).collection
    except pytest.UsageError as error:  # Raised here, it would be shown as a fault in each module.
        collector.config.stash[MISUSE] = error
        return (yield)
    collection.admit(vars(obj)["forklab_part"], collector, name)
    return collection.enrol(vars(obj)["forklab_part"], collector, (yield))


def pytest_collection_modifyitems(config: pytest.Config) -> None:
    if MISUSE in config.stash:
        raise config.stash[MISUSE]


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    stash = session.config.stash
    try:
        if LAB in stash:
            stash[LAB].before_loop(session)
        result = yield
    except BaseException:
        if LAB in stash:
            stash[LAB].stop_buying()
        raise
    if LAB in stash:
        stash[LAB].after_loop(session)
    return result


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Open a line to each xdist worker. One that collects an experiment says so on it, and only then is it used."""
    channel = node.workerinput["forklab"] = node.gateway.newchannel()
    node.forklab_listener = lambda _: setattr(node, "forklab_wanted", True)
    channel.setcallback(lambda message: node.forklab_listener(message))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    if hasattr(node, "forklab_wanted"):
        lab_of(node.config).serve(node)


@pytest.fixture
def model(request: pytest.FixtureRequest) -> Model:
    """The model, as this run of a trial sees it."""
    return lab_of(request.config).trials.attempt_of(request).model


@pytest.fixture
def recorder(request: pytest.FixtureRequest) -> Recorder:
    """Keeps this run's measures and files."""
    return lab_of(request.config).trials.attempt_of(request).recorder


@pytest.fixture
def runs(request: pytest.FixtureRequest) -> Runs:
    """All the runs of the experiment, for a hypothesis or an invariant."""
    return lab_of(request.config).finals_for(request).runs_for(request.node)


@pytest.fixture
def study_folder(request: pytest.FixtureRequest, runs: Runs) -> Path:
    """The folder of the study that `runs` comes from."""
    return lab_of(request.config).finals_for(request).store_for(request.node).folder
