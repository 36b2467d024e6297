"""The order of things in the controlling process: what comes before the first run, and after the last."""

from __future__ import annotations

import math
from typing import cast

import pytest

from ..errors import ForklabError
from .collection import FIRST, Collection, phase_of
from .desk import STOPPED, Desk
from .finals import Finals
from .options import Options
from .purchase import Purchase
from .rehearsal import Rehearsal
from .studies import Studies
from .trials import Trials


class Director:
    def __init__(self, config: pytest.Config, options: Options, collection: Collection, desk: Desk, trials: Trials):
        self.finals = Finals(config, options, desk)
        self.studies = Studies(config, options, collection, desk)
        self._rehearsal = Rehearsal(options, desk, trials)
        self._purchase = Purchase(config, options, desk, self.studies, self._rehearsal, self.finals)
        self.progress = self._purchase.progress
        self._config, self._options, self._desk = config, options, desk
        self._failed = 0
        self._begun = False

    def begin(self, session: pytest.Session) -> None:
        """Run the first invariants, open the studies, and get as far as the first paid call."""
        options = self._options
        self.studies.select(session)
        broken = self._run_first_invariants(session)
        try:
            if broken and options.mode == "live":
                raise ForklabError(f"The invariant {broken} failed, so nothing is spent.")
            if session.shouldfail or session.shouldstop:
                raise ForklabError(STOPPED)
            self.studies.open(writes=options.mode != "replay" or options.rescore)
            if options.mode == "live":
                self._purchase.begin()
            for collected in self.studies.selected if options.rescore else ():
                self._rehearsal.check(collected)
            self._begun = True
        except (ForklabError, OSError) as error:
            self._desk.blocked = str(error)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed += report.failed
        if self._failed >= (self._config.getoption("maxfail") or math.inf):
            self._desk.halt(STOPPED)

    def end(self) -> None:
        """Wait for the replies in flight, then write what follows from the records."""
        gateway = self._desk.gateway
        try:
            if gateway and (flying := gateway.inner.in_flight):
                self.progress.tell(f"Waiting for {flying} replies that are paid for. Press Ctrl-C to give them up.")
            self._desk.close()
        except KeyboardInterrupt:
            self.studies.problems.append("The replies in flight were given up.")
        self._purchase.end()
        try:
            self.studies.conclude(self.finals, begun=self._begun or gateway is not None)
        finally:
            self.studies.close()

    def _run_first_invariants(self, session: pytest.Session) -> str | None:
        """The first that fails. When money is at stake, deselected ones count too."""
        selected = [item for item in session.items if phase_of(item) == FIRST]
        broken = None
        for item in selected:
            if not (session.shouldfail or session.shouldstop):
                failures = self._failed
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=cast(pytest.Item, session))
                broken = broken or (item.nodeid if self._failed > failures else None)
        return broken or (self.studies.broken_invariant(besides=selected) if self._options.mode == "live" else None)
