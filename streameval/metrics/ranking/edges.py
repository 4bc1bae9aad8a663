"""Where to put a histogram's edges, given the bins that the same rows filled before."""

import sys
from collections.abc import Iterable

import numpy as np

from streameval.arrays import Floats
from streameval.metrics.ranking.areas import from_the_top
from streameval.states.histogram import Bins

_CROWDED = 8  # steps in one bin. Fewer can be the unevenness of any division.


class Shares:
    """The bins of some columns, each with its share of the positives and of the negatives.

    The two classes count alike, so that the rows of a rare one are told apart too.
    """

    def __init__(self, columns: Iterable[tuple[Bins, float]]) -> None:
        parts = [
            np.column_stack([bins.low, bins.high, weight * _mass(bins)]) for bins, weight in columns
        ]
        table = np.concatenate(parts)
        low, high, mass = table[np.lexsort(table.T[::-1])].T
        self._is_mixed, self._shares = low != high, mass / mass.sum()
        most = sys.float_info.max
        self._low, self._past = low.clip(min=-most), np.nextafter(high, most)

    def is_crowded(self, edges: int) -> bool:
        """Tell whether so many edges would part different scores much better than the bins do."""
        return bool((self._shares[self._is_mixed] * edges > _CROWDED).any())

    def edges(self, most: int) -> Floats:
        """Return rising edges at equal steps of the shares.

        A bin of several steps is fenced in on both sides, so that tied scores get one of their own.
        """
        steps = (np.arange(most) + 0.5) / most
        at = np.cumsum(self._shares).searchsorted(steps).clip(max=len(self._shares) - 1)
        first, last = at.searchsorted(at), at.searchsorted(at, "right") - 1
        along = (np.arange(most) - first) / np.maximum(last - first, 1)
        low, past = self._low[at], self._past[at]
        with np.errstate(over="ignore"):
            return np.unique((low * (1 - along) + past * along).clip(low, past))


def _mass(bins: Bins) -> Floats:
    """The root favours the top, where a swap moves the precision most."""
    sides = np.array(from_the_top(bins))
    reached = sides / np.where(sides[:, -1:] > 0, sides[:, -1:], 1.0)
    return np.asarray(np.diff(reached + np.sqrt(reached)).sum(axis=0)[::-1].clip(min=0))
