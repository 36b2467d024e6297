"""The lower bound for a sum of independent bounded means: the alpha quantile of the sum of Gaffke's weighted means.

On rates each of those is Clopper and Pearson's Beta, which makes this the melded interval of Fay, Proschan and Brittain
(Biometrics 71, 2015), and for a difference of 0 Fisher's exact test.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from .bounds import Heights, WeightedMean, heights_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_GRID = 4096
# A distribution is tabulated between these normal scores, in steps of about this size.
_LOWEST_SCORE, _HIGHEST_SCORE, _STEP = -6.0, 4.5, 0.25


class _Distribution(NamedTuple):
    """`below` gives the chance of being under each level. Next to none of it lies outside `low` to `high`."""

    low: float
    high: float
    below: Callable[[NDArray[np.float64]], NDArray[np.float64]]


def melded_low(samples: Sequence[Sequence[float]], floors: Sequence[float], alpha: float) -> float:
    """The bound for the sum of the means of `samples`, whose values cannot be under their `floors`."""
    heights = tuple(heights_of(values, floor) for values, floor in zip(samples, floors, strict=True))
    quantile = _quantile if sum(map(len, heights)) > 128 else _cached_quantile
    return sum(floors) + quantile(heights, alpha)


def _quantile(samples: tuple[Heights, ...], alpha: float) -> float:
    import numpy as np

    parts = [(_distribution if len(one) > 64 else _cached_distribution)(one) for one in samples if len(one) > 1]
    if not parts:
        return 0.0
    width = sum(part.high - part.low for part in parts) / _GRID
    size = _GRID + 4 * len(parts)
    spectrum = np.ones(size // 2 + 1, dtype=complex)
    for low, high, below in parts:
        spectrum *= np.fft.rfft(np.diff(below(np.arange(low, high + width, width))), size)
    total = np.cumsum(np.fft.irfft(spectrum, size))
    # Each part's mass stands at the middle of its cell, and the running sum at the upper edge of the total's cell.
    cells = np.interp(alpha, total, np.arange(size)) + (len(parts) + 1) / 2
    return float(sum(part.low for part in parts) + width * cells)


_cached_quantile = lru_cache(maxsize=8192)(_quantile)


def _distribution(heights: Heights) -> _Distribution:
    import numpy as np
    from scipy.special import betainc, betaincinv, ndtr

    top, at_top = heights[-1]
    if len(heights) == 2:
        shape = at_top, heights[0][1]
        low, high = betaincinv(*shape, [1e-9, 1 - 1e-9]) * top
        return _Distribution(low, high, lambda levels: betainc(*shape, np.minimum(levels / top, 1)))
    weighted = WeightedMean(heights)
    start = weighted.centre, weighted.score(weighted.centre)
    table = [*reversed(_walk(weighted, start, 0.0)), start, *_walk(weighted, start, 1.0)]
    shares, scores = np.array(table).T
    return _Distribution(
        shares[0] * top, shares[-1] * top, lambda levels: ndtr(np.interp(levels / top, shares, scores))
    )


_cached_distribution = lru_cache(maxsize=4096)(_distribution)  # Looks ask for one sample at several alphas.


def _walk(weighted: WeightedMean, start: tuple[float, float], end: float) -> list[tuple[float, float]]:
    """Levels from `start` towards `end`, each with its normal score, until next to no chance is left."""
    (level, score), step, table = start, _STEP * weighted.spread, []
    while _LOWEST_SCORE < score < _HIGHEST_SCORE and abs(end - level) > 1e-12:
        step = min(step, abs(end - level) / 2)
        level += math.copysign(step, end - level)
        before, score = score, weighted.score(level)
        table.append((level, score))
        step *= _STEP / max(abs(score - before), _STEP / 2)
    return table
