"""The verdict on a claim, as a function of the claim and the runs."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ..design import LOOKS
from ..errors import ForklabError
from .changes import changed_cases
from .claim import OTHER_CHECK, Claim, Hypothesis, check_outcomes, stopped
from .looks import Look, decide
from .runs import Runs
from .selection import Tally
from .verdict import OPPOSITE, Verdict

__tracebackhide__ = True


@dataclass(frozen=True, slots=True)
class Judgement:
    """A verdict with its grounds. `settled` says that it stays the same however the missing runs turn out.

    `rests_on` has the experiment and id of each planned run that could bear on it, and `reads` the experiment and name
    of each measure that it read.
    """

    verdict: str
    claim: str | None
    summary: str
    value: float | None
    settled: bool
    rests_on: frozenset[tuple[str, str]]
    reads: frozenset[tuple[str, str]]
    facts: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        """docs/records.md describes each key."""
        measures: dict[str, list[str]] = {}
        for experiment, name in sorted(self.reads):
            measures.setdefault(experiment, []).append(name)
        head = {"verdict": self.verdict, "claim": self.claim, "summary": self.summary}
        return {**head, "descriptive": self.claim is None, **self.facts, "measures": measures}


def evaluate(claim: Claim, runs: Runs) -> Judgement:
    """The verdict on `claim`, given `runs`. Raises NoBaseline if it needs a baseline that `runs` lacks."""
    if claim.test is None:
        assert claim.hypothesis
        return _count(claim.hypothesis, runs)
    found, look = _compare(claim, runs)
    if claim.hypothesis:
        _check_with_runs(claim.hypothesis, found, claim.negated, runs)
    verdict, about, summary = _verdict(claim, found), found.about(), found.summary
    facts = _facts(claim.alpha, found.tally) | found.facts(claim.negated) | {"about": about}
    settled = found.settled
    if look:
        summary += f", look {look.number} of {LOOKS}"
        settled = look.gave_up or (settled and not look.pending)
        facts["look"] = look.facts()
    value = facts["estimate"]["value"] if facts["estimate"] else None
    planned = found.tally.planned
    return Judgement(verdict, claim.text, summary, value, settled, planned, claim.reads, facts)


def verdict_of(claim: Claim, runs: Runs) -> tuple[str, int]:
    """For simulated studies: the verdict alone, and the look at which it was reached."""
    if claim.test is None:
        return evaluate(claim, runs).verdict, LOOKS
    found, look = _compare(claim, runs)
    return _verdict(claim, found), look.number if look else LOOKS


def changes_under(claim: Claim, runs: Runs) -> list[dict[str, Any]]:
    """The changed cases for each measure that `claim` reads both in `runs` and in their baseline."""
    better = claim.baseline_measures()
    return [
        changed_cases(runs._select(old.scope), runs._select(new.scope), old.measure, better[old.measure], old.missing)
        for old in claim.terms
        for new in claim.terms
        if old.scope.baseline and not (new.scope.baseline or new.scope.other) and old.measure == new.measure
    ]


def _verdict(claim: Claim, found: Verdict) -> str:
    return OPPOSITE[found.verdict] if claim.negated else found.verdict


def _compare(claim: Claim, runs: Runs) -> tuple[Verdict, Look | None]:
    assert claim.test
    if not claim.takes_looks(runs):
        return claim.test.on(runs._select, claim.alpha), None
    look = decide(claim.test, runs._select, claim.alpha)
    return look.verdict, look


def _check_with_runs(hypothesis: Hypothesis, found: Verdict, negated: bool, runs: Runs) -> None:
    """A hypothesis that also reads the runs may hold a further check, which only the real ones can fail."""
    if_true, if_false = hypothesis.execute(runs), hypothesis.execute(runs, truth=False)
    same = if_true.verdict is not None and if_true.verdict.claim == found.claim
    if not same or check_outcomes(if_true, if_false) != negated:
        raise ForklabError(f"With runs, the hypothesis no longer claims {found.claim}. {OTHER_CHECK}")


def _count(hypothesis: Hypothesis, runs: Runs) -> Judgement:
    execution = hypothesis.execute(runs)
    failure = execution.failure
    tally = reduce(operator.or_, execution.read.values()) if execution.read else runs.tally
    tally |= Tally(frozenset(execution.lacking), execution.lacking)
    unseen = [] if tally.missing else sorted(execution.unseen)
    unsure = bool(tally.missing or unseen)
    if execution.verdict is not None:
        raise ForklabError(f"The hypothesis compares {execution.verdict.claim} only when it has runs. {OTHER_CHECK}")
    if isinstance(failure, AssertionError):
        # A count is refuted only if nothing but its own asserts stood between it and its end.
        rest = hypothesis.execute_past_asserts(runs)
        if rest.verdict is not None or (rest.failure and not unsure):
            raise stopped(failure) from failure
    # Counting too few runs can crash, as in a division by their number. That is no fault of the hypothesis.
    elif failure and not (unsure and isinstance(failure, ArithmeticError | LookupError | ValueError | StopIteration)):
        raise failure
    verdict = "inconclusive" if unsure else "refuted" if failure else "supported"
    figures = [*(f"no run has {value}" for value in unseen), *execution.read]
    summary = "descriptive: " + "; ".join([*figures[:2], *["..."] * (len(figures) > 2), f"{tally}, unit run"])
    about: dict[str, Any] = {"sampled": None, "levels": None, "fixed": {}, "text": f"these {tally.scored} runs only"}
    facts = _facts(hypothesis.alpha, tally) | {"about": about, "counts": figures[:10]}
    facts |= {"tests_cases": True} if execution.tests_cases else {}
    reads = frozenset(execution.measures)
    return Judgement(verdict, None, summary, None, not tally.missing, tally.planned, reads, facts)


def _facts(alpha: float, tally: Tally) -> dict[str, Any]:
    counts = {"scored": tally.scored, "planned": len(tally.planned), "unit": "run", "units": tally.scored}
    empty = dict.fromkeys(["estimate", "comparison", "movement", "wins", "left_out", "more", "look"])
    return {"alpha": alpha, **counts, "missing": tally.counts, "sides": [], **empty}
