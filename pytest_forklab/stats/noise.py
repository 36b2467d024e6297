"""Which of many cases fell by more than their repeats vary.

Each case gets a one-sided rank-sum permutation test, which for yes or no is Fisher's exact test. Its p is then adjusted
for the number of cases as 1 - prod(1 - F_j(p)), where F_j(p) is the largest p-value not above p that case j could have
had, given its values. That is Westfall and Young's min-p adjustment for independent discrete tests (1993). A case that
never varies can have no small p, so it costs the others nothing.
"""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

EXACT_UP_TO = 24
"""Past this many runs of a case, with more than two distinct values, its p comes from the normal approximation."""

_Ties = tuple[tuple[int, ...], int]  # How often each distinct value occurs, lowest first, and how many runs came after.
_Null = tuple[NDArray[np.int64], NDArray[np.float64]]  # The possible rank sums, lowest first, and the p of each.


def adjusted_p(cases: Sequence[tuple[Sequence[float], Sequence[float]]]) -> list[float]:
    """For each case's values before and after: the chance that noise alone makes any case fall as clearly."""
    nulls: dict[_Ties, _Null | None] = {}
    alike: Counter[_Ties] = Counter()
    raw = []
    for before, after in cases:
        counts = sorted(Counter([*before, *after]).items())
        ties = (tuple(count for _, count in counts), len(after))
        if ties not in nulls:
            nulls[ties] = _null(*ties)
        alike[ties] += 1
        ranks = dict(zip((value for value, _ in counts), _doubled_ranks(ties[0]), strict=True))
        total, null = sum(map(ranks.__getitem__, after)), nulls[ties]
        raw.append(float(null[1][np.searchsorted(null[0], total)]) if null else _normal_p(total, *ties))
    distinct, place = np.unique(raw, return_inverse=True)
    log_none = np.zeros(len(distinct))
    with np.errstate(divide="ignore"):
        for ties, count in alike.items():
            reached = distinct
            if null := nulls[ties]:
                reached = np.append(0.0, null[1])[np.searchsorted(null[1], distinct * (1 + 1e-9), side="right")]
            log_none += count * np.log1p(-reached)
    return [float(p) for p in -np.expm1(log_none)[place]]


def _doubled_ranks(counts: Sequence[int]) -> list[int]:
    """Twice each distinct value's mean rank, which is a whole number."""
    below, ranks = 0, []
    for count in counts:
        ranks.append(2 * below + count + 1)
        below += count
    return ranks


def _null(counts: tuple[int, ...], chosen: int) -> _Null | None:
    """The exact distribution of the rank sum of `chosen` runs, or None if it is too large to list."""
    ranks, runs = _doubled_ranks(counts), sum(counts)
    if len(counts) <= 2:
        low, high = counts[0], runs - counts[0]
        highs = np.arange(max(0, chosen - low), min(chosen, high) + 1)
        logs = np.array([_log_comb(high, k) + _log_comb(low, chosen - k) for k in highs.tolist()])
        sums, ways = highs * ranks[-1] + (chosen - highs) * ranks[0], np.exp(logs - logs.max())
    elif runs <= EXACT_UP_TO:
        table = np.zeros((chosen + 1, runs * (runs + 1) + 1))  # The ways to reach each sum with each number of runs.
        table[0, 0] = 1
        for rank in np.repeat(ranks, counts).tolist():
            table[1:, rank:] = table[1:, rank:] + table[:-1, :-rank]
        sums = np.flatnonzero(table[chosen])
        ways = table[chosen, sums]
    else:
        return None
    cumulative = np.cumsum(ways)
    return sums, cumulative / cumulative[-1]


def _log_comb(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _normal_p(total: int, counts: tuple[int, ...], chosen: int) -> float:
    runs = sum(counts)
    spread = sum(count * (rank - runs - 1) ** 2 for count, rank in zip(counts, _doubled_ranks(counts), strict=True))
    deviation = math.sqrt(spread * chosen * (runs - chosen) / (runs * (runs - 1)))
    return NormalDist(chosen * (runs + 1), deviation).cdf(total + 1)
