"""A permutation test of whether items' labels depend on a run's group, shuffling whole runs within strata."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The group of each run, stratum by stratum.
Strata = tuple[tuple[int, ...], ...]

MOST_EXACT = 10_000
MOST_EXACT_RUNS = 200
# Above this, numpy multiplies matrices in threads, which is several times slower at these sizes on a busy machine.
_SMALL_PRODUCT = 250_000


def smallest_p(strata: Strata, alpha: float) -> float:
    """No data can give a p under this. Groups of the same sizes can swap names without changing the statistic."""
    sizes = [Counter(stratum) for stratum in strata if len(set(stratum)) > 1]
    profiles: dict[int, list[tuple[int, int]]] = {}
    for index, counts in enumerate(sizes):
        for group, count in counts.items():
            profiles.setdefault(group, []).append((index, count))
    swaps = sum(math.lgamma(alike + 1) for alike in Counter(map(tuple, profiles.values())).values())
    share = float(f"{math.exp(swaps - _log_orders(strata)):.12g}")
    return share if is_exact(strata) else max(share, 1 / (_shuffles(strata, alpha) + 1))


def is_exact(strata: Strata) -> bool:
    return _log_orders(strata) <= math.log(MOST_EXACT) and sum(map(len, strata)) <= MOST_EXACT_RUNS


def shuffle_test(strata: Strata, items: Sequence[Sequence[int]], alpha: float) -> tuple[float, list[float]]:
    """The p of the items' summed chi-squares, and each item's p against the shuffled maximum.

    An item is a label for each run, numbered from 0 without gaps. Its table of label by group is pooled over strata.
    """
    import numpy as np

    if not items:
        return 1.0, []
    actual = np.array([group for stratum in strata for group in stratum])
    groups = np.unique(actual)[:, None]
    starts = np.cumsum([0, *(max(item) + 1 for item in items)])
    marks = np.zeros((len(actual), starts[-1]))
    marks[np.arange(len(actual)), np.array(items) + starts[:-1, None]] = 1
    sizes = np.array([len(stratum) for stratum in strata])
    usual = np.repeat(np.add.reduceat(marks, np.cumsum(sizes) - sizes) / sizes[:, None], sizes, axis=0)
    expected = (actual == groups) @ usual
    weights = np.divide(1, expected, out=np.zeros_like(expected), where=expected > 0)
    marks -= usual

    def chi_squares(orders: NDArray[np.int64]) -> NDArray[np.float64]:
        total = sum(((orders == group) @ marks) ** 2 * weight for group, weight in zip(groups, weights, strict=True))
        return np.add.reduceat(total, starts[:-1], axis=1)

    # Ties count against the claim, so rounding must not break them.
    seen = chi_squares(actual[None])[0] * (1 - 1e-9) - 1e-9
    sums, maxima = [], []
    for orders in _orders(strata, alpha, max(8, _SMALL_PRODUCT // marks.size)):
        found = chi_squares(orders)
        sums.append(found.sum(axis=1))
        maxima.append(found.max(axis=1))
    highest = np.sort(np.concatenate(maxima))
    each = (len(highest) - np.searchsorted(highest, seen)) / len(highest)
    return float((np.concatenate(sums) >= seen.sum()).mean()), each.tolist()


def _log_orders(strata: Strata) -> float:
    return sum(math.lgamma(len(s) + 1) - sum(math.lgamma(n + 1) for n in Counter(s).values()) for s in strata)


def _shuffles(strata: Strata, alpha: float) -> int:
    """Fewer shuffles cost a little power and never raise false alarms, so a very large study gets fewer."""
    return min(round((100 if sum(map(len, strata)) <= 2000 else 10) / alpha), 100_000) - 1


def _orders(strata: Strata, alpha: float, chunk: int) -> Iterator[NDArray[np.int64]]:
    """Every way to deal the groups out within strata, or the actual way and a seeded sample of the others."""
    import numpy as np

    if is_exact(strata):
        every = _every_order(strata)
        yield from (every[first : first + chunk] for first in range(0, len(every), chunk))
        return
    actual = np.concatenate(strata)
    yield actual[None]
    offsets = np.repeat(np.arange(len(strata)), [len(stratum) for stratum in strata])
    # numpy never changes RandomState's stream, so a recorded p replays on any version.
    rng = np.random.RandomState(0)
    for left in range(_shuffles(strata, alpha), 0, -chunk):
        yield actual[np.argsort(offsets + rng.random_sample((min(left, chunk), len(actual))), axis=1)]


@lru_cache(maxsize=8)
def _every_order(strata: Strata) -> NDArray[np.int64]:
    import numpy as np

    ways = itertools.product(*(_deals(stratum) for stratum in strata))
    return np.array([list(itertools.chain(*way)) for way in ways], dtype=np.int64)


def _deals(stratum: tuple[int, ...]) -> list[list[int]]:
    """The distinct orders of one stratum: the largest group fills what the others leave."""
    (largest, _), *others = Counter(stratum).most_common()
    deals = [[largest] * len(stratum)]
    for group, count in others:
        deals = [
            [group if place in taken else held for place, held in enumerate(deal)]
            for deal in deals
            for taken in itertools.combinations([place for place, held in enumerate(deal) if held == largest], count)
        ]
    return deals
