"""Judging a hypothesis, and registering its claim before there are runs.

A hypothesis is plain Python, and `not` cannot be overloaded. So it is run twice, with its comparison made to say true
and then false. If it passes only the first time it claims the comparison, and if only the second time, the opposite.
The verdict then comes from the statistics alone.
"""

from __future__ import annotations

import dis
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from inspect import iscoroutine, isgenerator, ismodule
from itertools import pairwise
from types import TracebackType
from typing import Any

from ..errors import ForklabError
from .hearing import HEARING, Hearing
from .runs import Runs
from .selection import Tally
from .verdict import OPPOSITE, Verdict

_ESTIMATORS = {"rate", "mean", "median", "within", "beyond_noise"}
_PLAIN_FIGURES = {"value", "low", "high", "moved", "noise", "only", "named", "strata", "p"}
_OTHER_CHECK = "Keep the one comparison in the hypothesis, and move other checks into an @experiment.invariant."
_UNSEEN = "A value that never came up may be misspelt. To count what never happens, measure it as a bool."


@dataclass(frozen=True, slots=True)
class Judgement:
    """`settled` says that the verdict stays the same however the missing runs turn out.

    `rests_on` has the experiment and id of each planned run that could bear on it.
    """

    verdict: str
    claim: str | None
    summary: str
    explanation: str
    value: float | None
    settled: bool
    rests_on: frozenset[tuple[str, str]]
    facts: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        """docs/verdicts.md describes each key."""
        head = {"verdict": self.verdict, "claim": self.claim, "summary": self.summary}
        return {**head, "descriptive": self.claim is None, **self.facts}


@dataclass(frozen=True, slots=True)
class Registration:
    """`claim` is None for a descriptive hypothesis. `unreachable` says why no outcome could support it."""

    claim: str | None
    unreachable: str | None


def judge(call: Callable[[], object], runs: Runs, alpha: float) -> Judgement:
    """The verdict on the hypothesis `call`, which takes no arguments and uses `runs`."""
    __tracebackhide__ = True
    hearing, failure = _hear(call, alpha, True)
    if hearing.verdict is None:
        return _describe(hearing, failure, runs)
    if failure is not None and not (isinstance(failure, AssertionError) and hearing.asserted):
        raise failure
    again = _hear(call, alpha, False)[1]
    if failure is None and again is None:
        raise _no_claim(hearing.verdict)
    if failure is not None and again is not None:
        raise max(failure, again, key=_progress)
    negated, found = failure is not None, hearing.verdict
    verdict = OPPOSITE[found.verdict] if negated else found.verdict
    claim = _claim(found, negated)
    facts = _facts(alpha, found.tally) | found.facts(negated)
    lines = [f"{verdict}: {claim}", found.summary, *found.reasons(), *_missing(found.tally)]
    value = facts["estimate"]["value"] if facts["estimate"] else None
    return Judgement(verdict, claim, found.summary, "\n".join(lines), value, found.settled, found.tally.planned, facts)


def register(call: Callable[[], object], runs: Runs, alpha: float) -> Registration:
    """What `call` claims, found by running it on `runs` that hold no data. Mistakes in it raise ForklabError."""
    __tracebackhide__ = True
    hearing, failure = _hear(call, alpha, True)
    # A descriptive hypothesis may well fail or crash on no runs.
    if failure and not hearing.asserted and (isinstance(failure, NameError) or _before_comparison(hearing, failure)):
        raise ForklabError(
            f"The hypothesis cannot be registered: without runs it stops at {_headline(failure)}. {_OTHER_CHECK}"
        ) from failure
    if hearing.verdict is None:
        _require_a_count(hearing, failure)
        return Registration(None, None)
    reached = [_progress(failure), _progress(_hear(call, alpha, False)[1])]
    if reached[0] == reached[1]:
        raise _no_claim(hearing.verdict)
    negated = reached[1] > reached[0]
    return Registration(_claim(hearing.verdict, negated), hearing.verdict.unreachable(negated))


def _hear(call: Callable[[], object], alpha: float, truth: bool) -> tuple[Hearing, Exception | None]:
    __tracebackhide__ = True
    hearing = Hearing(alpha, truth)
    token = HEARING.set(hearing)
    try:
        returned = call()
    except ForklabError:
        raise
    except Exception as failure:
        return hearing, failure
    except BaseException as stop:
        # pytest.fail and pytest.skip would report the truth that the comparison was given, whatever the runs show.
        if hearing.verdict is None or not hearing.asserted or isinstance(stop, KeyboardInterrupt | SystemExit):
            raise
        raise ForklabError(
            f"The hypothesis ends with {type(stop).__name__} after {hearing.verdict.claim}. "
            "Use `assert` on the comparison: its verdict makes the test pass, fail or skip."
        ) from stop
    finally:
        HEARING.reset(token)
    if hearing.verdict is not None and not hearing.asserted:
        raise ForklabError(f"The comparison {hearing.verdict.claim} is never asserted. Put `assert` before it.")
    if hearing.verdict is None and hearing.made and not hearing.used:
        raise ForklabError(f"{hearing.made} is never compared. Assert a comparison of it with a bar.")
    if iscoroutine(returned) or isgenerator(returned):
        returned.close()
        raise ForklabError("A hypothesis is a plain function. Remove `async` or `yield`.")
    if returned is not None:
        raise ForklabError(f"The hypothesis returns {returned!r:.80}. Use `assert` in place of `return`.")
    return hearing, None


def _require_a_count(hearing: Hearing, failure: Exception | None) -> None:
    if failure is None and not hearing.read:
        raise ForklabError("The hypothesis makes no comparison, and counts no runs. Assert something of `runs`.")


def _no_claim(verdict: Verdict) -> ForklabError:
    return ForklabError(f"The hypothesis ends the same way whether or not {verdict.claim}. {_OTHER_CHECK}")


def _describe(hearing: Hearing, failure: Exception | None, runs: Runs) -> Judgement:
    __tracebackhide__ = True
    tally = reduce(operator.or_, hearing.read.values()) if hearing.read else runs.tally
    tally |= Tally(frozenset(hearing.lacking), hearing.lacking)
    unseen = [] if tally.missing else sorted(hearing.unseen)
    unsure = bool(tally.missing or unseen)
    if failure is not None:
        # Counting too few runs can crash, as in a division by their number. That is no fault of the hypothesis.
        excused = isinstance(failure, AssertionError) or (
            unsure and isinstance(failure, ArithmeticError | LookupError | ValueError | StopIteration)
        )
        if not excused or _before_comparison(hearing, failure):
            raise failure
    _require_a_count(hearing, failure)
    verdict = "inconclusive" if unsure else "refuted" if failure else "supported"
    figures = [*(f"no run has {value}" for value in unseen), *hearing.read]
    summary = "descriptive: " + "; ".join([*figures[:2], *["..."] * (len(figures) > 2), f"{tally}, unit run"])
    lines = [f"{verdict}, as a count of these runs that says nothing of further ones", *figures[:10], str(tally)]
    lines += _missing(tally) or [_UNSEEN] * bool(unseen) or ([str(failure)] if failure else [])
    return Judgement(
        verdict, None, summary, "\n".join(lines), None, not tally.missing, tally.planned, _facts(hearing.alpha, tally)
    )


def _claim(verdict: Verdict, negated: bool) -> str:
    return f"not ({verdict.claim})" if negated else verdict.claim


def _facts(alpha: float, tally: Tally) -> dict[str, Any]:
    counts = {"scored": tally.scored, "planned": len(tally.planned), "unit": "run", "units": tally.scored}
    return {"alpha": alpha, **counts, "estimate": None, "comparison": None, "movement": None}


def _missing(tally: Tally) -> list[str]:
    return [f"Missing: {tally.reasons}. A verdict must hold whatever they would have shown."] if tally.missing else []


def _headline(failure: Exception) -> str:
    return f"{type(failure).__name__}: {failure}".splitlines()[0].rstrip(": .")


def _frames(failure: Exception) -> Iterator[TracebackType]:
    trace = failure.__traceback__
    while trace:
        yield trace
        trace = trace.tb_next


def _progress(failure: Exception | None) -> tuple[bool, list[int]]:
    """Orders executions by how far they got."""
    return failure is None, [trace.tb_lineno for trace in _frames(failure)] if failure else []


def _before_comparison(hearing: Hearing, failure: Exception) -> bool:
    """Whether the hypothesis stopped short of a comparison, so that the failure is no descriptive verdict."""
    ahead = {name for trace in _frames(failure) for name in _ahead(trace)}
    if hearing.verdict is None and ahead & _PLAIN_FIGURES:
        return False
    pending = hearing.made and (not hearing.used or (isinstance(failure, AssertionError) and "assert" in ahead))
    return bool(hearing.verdict is not None or pending or ahead & _ESTIMATORS)


def _ahead(trace: TracebackType) -> Iterator[str]:
    """The attributes that a frame had yet to read, but not of modules such as `statistics`, and "assert" for one."""
    frame = trace.tb_frame
    names = frame.f_globals | dict(frame.f_locals)
    for before, step in pairwise(dis.get_instructions(frame.f_code)):
        if step.offset <= trace.tb_lasti:
            continue
        if step.opname == "RAISE_VARARGS" and trace.tb_next is None:
            yield "assert"
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and not ismodule(names.get(str(before.argval))):
            yield step.argval
