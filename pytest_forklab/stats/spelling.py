"""Finding a misspelt measure from a study's first runs, before the rest are bought."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import unknown
from ..records.run import BUILT_IN, Run
from .selection import Scope

RUNS_WITHOUT = 3
"""A measure is taken to be misspelt once so many runs that should have it do not, and no run does."""


@dataclass(eq=False)
class Wanted:
    """A measure that `hypothesis` reads of the runs in `scope`, and how many of them have ended well without it."""

    hypothesis: str
    measure: str
    scope: Scope
    without: int = 0

    def is_expected_of(self, run: Run) -> bool:
        # A run that `having` may have ruled out need not have the other measures.
        others = [(run.measures.get(name), wanted) for name, wanted in self.scope.having.items()]
        kept = all(value is None or value == wanted or _among(value, wanted) for value, wanted in others)
        return run.outcome == "ok" and kept and self.scope.covers(run.cell)


class SpellingCheck:
    """Watches one study's runs for the measures that its claims read."""

    def __init__(self) -> None:
        self.wanted: list[Wanted] = []
        self._seen: set[str] = set()

    def expect(self, hypothesis: str, scope: Scope, measure: str) -> None:
        names = [name for name in (*scope.having, measure) if name not in BUILT_IN]
        self.wanted += [Wanted(hypothesis, name, scope) for name in names]

    def observe(self, run: Run) -> str | None:
        """Why no more should be bought, if that is so."""
        self._seen |= run.measures.keys()
        self.wanted = [wanted for wanted in self.wanted if wanted.measure not in self._seen]
        for wanted in self.wanted:
            wanted.without += wanted.is_expected_of(run)
            if wanted.without >= RUNS_WITHOUT:
                return (
                    f"{wanted.hypothesis} reads a measure that the first runs lack. "
                    f"{unknown('measure', wanted.measure, sorted(self._seen))} Mend the name, and run the same command "
                    "again. If only some runs record it, do so without a change."
                )
        return None


def _among(value: object, wanted: object) -> bool:
    return isinstance(wanted, list) and value in wanted
