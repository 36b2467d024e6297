"""Wires the plugin's parts together, once an experiment has been collected."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

from ..errors import ForklabError
from .collection import FIRST, LAST, PART, Collection, phase_of
from .desk import STOPPED, Desk
from .options import Options
from .trials import Trials
from .visits import Visits

if TYPE_CHECKING:
    from .director import Director
    from .finals import Finals
    from .workers import Workers


class Lab:
    """An xdist worker only runs trials. The controlling process also has the desk, the director and the results."""

    def __init__(self, config: pytest.Config) -> None:
        try:
            self.options = Options(config)
        except ForklabError as error:
            raise pytest.UsageError(str(error)) from None
        self.collection = Collection(config, self.options)
        self.director: Director | None = None
        self._config = config
        self._workers: Workers | None = None
        self._session: pytest.Session = config.pluginmanager.get_plugin("session")  # type: ignore[assignment]
        self._items: list[pytest.Item] = []
        parts: list[object] = self._as_worker() if hasattr(config, "workerinput") else self._as_controller()
        for part in (self.collection, self.trials, *parts):
            config.pluginmanager.register(part, f"forklab.{type(part).__name__.lower()}")

    def before_loop(self, session: pytest.Session) -> None:
        """Without xdist: do what comes first, and leave the rest of the items to pytest's own loop."""
        option = self._config.option
        broken = session.testsfailed and not option.continue_on_collection_errors
        if self.director and not (option.collectonly or option.setuponly or broken):
            self.director.begin(session)
            self._items, session.items = session.items, [item for item in session.items if phase_of(item) != FIRST]
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            option.continue_on_collection_errors = True  # The loop would take a failed invariant for one.
            self.trials.expect(session.items)

    def serve(self, node: Any) -> None:
        """With xdist: when the first worker has collected, collect here too and do what comes first."""
        if self._workers is None:
            from .workers import Workers

            session, xdist = self._session, self._config.pluginmanager.get_plugin("dsession")
            if session.testsfailed and not self._config.option.continue_on_collection_errors:
                self.desk.blocked = xdist.shouldstop = "There were errors during collection."  # type: ignore[union-attr]
                session.items = []
            else:
                session.perform_collect()
                if self.director and not self._config.option.setuponly:
                    self.director.begin(session)
            self._workers = Workers(session, self.desk, live=self.options.mode == "live")
            self._config.pluginmanager.register(self._workers, "forklab.workers")
        self._workers.serve(node)

    def after_loop(self, session: pytest.Session) -> None:
        """With xdist: run the tests over all runs here, where the records are."""
        session.items = self._items or getattr(session, "items", [])
        if self._workers:
            session.testscollected = len(session.items)
            last = [item for item in session.items if phase_of(item) == LAST]
            for item, following in zip(last, [*last[1:], None], strict=False):
                if session.shouldfail or session.shouldstop:
                    break
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)

    def stop_buying(self) -> None:
        if self.director:
            self.desk.halt(STOPPED)

    def finals_for(self, request: pytest.FixtureRequest) -> Finals:
        if not (self.director and PART in request.node.stash):
            pytest.fail("The fixture 'runs' is for a test marked @experiment.hypothesis or .invariant.", pytrace=False)
        return self.director.finals

    def _as_worker(self) -> list[object]:
        from .channel import RemoteDesk

        def dealt(indices: list[int | None]) -> None:
            self.trials.expect(None if index is None else self._session.items[index] for index in indices)

        link = RemoteDesk(self._config.workerinput["forklab"], dealt)  # type: ignore[attr-defined]
        self.trials = Trials(self._config, self.options, self.collection, link)
        return []

    def _as_controller(self) -> list[object]:
        from .director import Director
        from .results import Results

        config, options = self._config, self.options
        self.desk = Desk(options)
        self.trials = Trials(config, options, self.collection, self.desk)
        director = self.director = Director(config, options, self.collection, self.desk, self.trials)
        return [Visits(), director, director.finals, director.progress, Results(config, options, self.desk, director)]
