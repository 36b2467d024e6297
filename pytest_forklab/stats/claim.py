"""Capturing what a hypothesis claims, as a value, before there are runs.

A hypothesis is plain Python, and `not` cannot be overloaded. So it is called without data twice, with its comparison
made to say true and then false. If it passes only the first time it claims the comparison, and if only the second time,
the opposite.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

from ..errors import ForklabError, NoBaseline, TooFewRepeats
from .comparison import BarTest, Comparison
from .execution import Execution, execute
from .looks import last_alpha, takes_looks
from .runs import Runs
from .source import Source
from .term import Term
from .verdict import Test

__tracebackhide__ = True

OTHER_CHECK = "Keep the one comparison in the hypothesis, and move other checks into an @experiment.invariant."


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A hypothesis's function with its fixtures. If `fixtures` is None, it takes the runs alone."""

    function: Callable[..., object]
    fixtures: Mapping[str, object] | None
    alpha: float

    @cached_property
    def source(self) -> Source:
        return Source(self.function)

    def execute(self, runs: Runs, truth: bool = True) -> Execution:
        return execute(self._bound(self.function, runs), self.alpha, truth)

    def execute_past_asserts(self, runs: Runs) -> Execution:
        """Find out whether a failed assert was a count or a guard. It was a guard if a comparison follows it."""
        return execute(self._bound(self.source.without_asserts(), runs), self.alpha)

    def _bound(self, function: Callable[..., object], runs: Runs) -> Callable[[], object]:
        if self.fixtures is None:
            return partial(function, runs)
        return partial(function, **{name: runs if name == "runs" else value for name, value in self.fixtures.items()})


@dataclass(frozen=True, eq=False)
class Claim:
    """What a hypothesis claims.

    `text` is the comparison as code, and `test` the same as a value. Both are None for a descriptive hypothesis, which
    has a `digest` of its code instead. `reads` has the experiment and name of each measure that it reads without data.
    `hypothesis` is kept only if it looks at the runs themselves: to count them, or after its comparison.
    """

    text: str | None
    alpha: float
    test: Test | None
    negated: bool
    reads: frozenset[tuple[str, str]]
    digest: str | None
    hypothesis: Hypothesis | None = field(repr=False)
    _no_runs: Runs = field(repr=False)

    @cached_property
    def unreachable(self) -> str | None:
        """Why no outcome of the design could support the claim, if that is so."""
        alpha = last_alpha(self.alpha) if self.takes_looks(self._no_runs) else self.alpha
        return self.test.on(self._no_runs._select, alpha).unreachable(self.negated) if self.test else None

    @property
    def terms(self) -> tuple[Term, ...]:
        """The rates, means, medians or wins that it compares with a bar."""
        return self.test.terms if isinstance(self.test, BarTest) else ()

    @property
    def reads_baseline(self) -> bool:
        return any(source.endswith("@baseline") for source, _ in self.reads)

    @property
    def grows_with(self) -> str | None:
        """The factor that needs more levels for a narrower interval, where more repeats would not do."""
        found = self.test and self.test.on(self._no_runs._select, self.alpha)
        return found.grows_with if isinstance(found, Comparison) else None

    def takes_looks(self, runs: Runs) -> bool:
        """Whether it is judged at the looks of the design of `runs`, and not once at the end."""
        return self.test is not None and takes_looks(self.test, runs._whole.design)

    def baseline_measures(self) -> dict[str, str | None]:
        """The measures that it reads of the baseline, each with the way in which it wants this study to differ.

        That is `higher` or `lower`, and None for a range.
        """
        if not isinstance(self.test, BarTest):
            return {}
        wants_more = (self.test.op[0] == ">") != self.negated
        return {
            term.measure: None if self.test.op == "within" else "higher" if wants_more == (term.weight < 0) else "lower"
            for term in self.test.terms
            if term.scope.baseline
        }


def capture(
    function: Callable[..., object], runs: Runs, alpha: float, fixtures: Mapping[str, object] | None = None
) -> Claim:
    """What the hypothesis `function` claims at `alpha`. A mistake in it raises ForklabError.

    Only the design of `runs` is used, never its data. `fixtures` are the function's arguments by name, of which `runs`
    is replaced; without them it takes the runs alone.
    """
    no_runs = runs._without_data()
    hypothesis = Hypothesis(function, fixtures, alpha)
    try:
        return _capture(hypothesis, no_runs)
    except ForklabError as error:
        if runs._baseline is None and not isinstance(error, TooFewRepeats):
            # It may select a level that only its baseline has, and then it must be skipped like any other.
            no_runs._baseline = None
            try:
                hypothesis.execute(no_runs)
            except NoBaseline:
                raise
            except ForklabError:
                pass
        raise


def check_outcomes(if_true: Execution, if_false: Execution) -> bool:
    """Whether the comparison is negated. Raises unless the comparison alone decides how the hypothesis ends."""
    assert if_true.verdict is not None
    failures = [failure for failure in (if_true.failure, if_false.failure) if failure]
    for failure in failures:
        if not (isinstance(failure, AssertionError) and if_true.asserted):
            raise stopped(failure) from failure
    if len(failures) != 1:
        raise ForklabError(f"The hypothesis ends the same way whether or not {if_true.verdict.claim}. {OTHER_CHECK}")
    return if_true.failure is not None


def stopped(failure: Exception) -> ForklabError:
    headline = f"{type(failure).__name__}: {failure}".splitlines()[0].rstrip(": .")
    return ForklabError(f"The hypothesis stops at {headline}, which is no verdict. {OTHER_CHECK}")


def _capture(hypothesis: Hypothesis, no_runs: Runs) -> Claim:
    first, alpha = hypothesis.execute(no_runs), hypothesis.alpha
    if first.verdict is None:
        # A count may well fail or crash on no runs, once it has looked at them.
        if failure := first.failure:
            guarded = (
                isinstance(failure, AssertionError) and hypothesis.execute_past_asserts(no_runs).verdict is not None
            )
            if guarded or isinstance(failure, NameError) or not first.read:
                raise stopped(failure) from failure
        plain = {name: value for name, value in (hypothesis.fixtures or {}).items() if name != "runs"}
        reads = frozenset(first.measures)
        return Claim(None, alpha, None, False, reads, hypothesis.source.digest(plain), hypothesis, no_runs)
    second = hypothesis.execute(no_runs, truth=False)
    negated, verdict = check_outcomes(first, second), first.verdict
    verdict.about()
    takes_looks(verdict.test, no_runs._whole.design)
    text = f"not ({verdict.claim})" if negated else verdict.claim
    kept = hypothesis if first.read or second.read else None
    return Claim(text, alpha, verdict.test, negated, frozenset(first.measures), None, kept, no_runs)
