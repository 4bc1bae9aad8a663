"""What the rows of a sample stand for, cluster by cluster, and how much chance is in that."""

import math

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import warn
from streameval.metrics.intervals.trust import of_sample
from streameval.states.sample import Kept, RowSample


def ratio(top: Floats, bottom: Floats | Ints) -> Floats:
    """Divide, with 0 where the bottom is 0."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0))


def kept_rows(sample: RowSample) -> Kept | None:
    """Return a sample's rows, which are worked out once until it changes."""
    if "kept" not in sample.memo:
        sample.memo["kept"] = sample.kept()
    kept: Kept | None = sample.memo["kept"]
    return kept


def stands_for_all(kept: Kept | None, score: str, max_samples: int) -> bool:
    """Tell whether each cluster is whole or has two rows, as a spread takes. Warn if not."""
    if kept is not None:
        size = len(kept.sizes)
        is_whole = np.bincount(kept.strata, kept.counts, size) >= kept.sizes
        if (is_whole | (np.bincount(kept.strata, minlength=size) > 1)).all():
            return True
    found = f"over {max_samples:,}" if kept is None else f"{len(kept.sizes):,}"
    warn(
        f"the {score} is NaN, because max_samples={max_samples:,} is too few "
        f"rows for {found} clusters; raise it to 50 rows a cluster or more"
    )
    return False


class Strata:
    """Rows drawn by chance stand for those let go as well. The others stand for themselves."""

    def __init__(self, kept: Kept) -> None:
        self._clusters = clusters = kept.strata
        self._size = len(kept.sizes)
        self._counts = counts = kept.counts.astype(np.float64)
        is_partial = self._by_cluster(counts) < kept.sizes
        self._is_drawn = is_partial[clusters] & ~kept.is_certain
        self.doubt = of_sample(int(self._is_drawn.sum()), int(is_partial.sum()))
        self._drawn = self._by_cluster(counts * self._is_drawn)
        undrawn = self._by_cluster(counts * ~self._is_drawn)
        self._pool = np.maximum(kept.sizes - undrawn, self._drawn) * (self._drawn > 0)
        self._sizes = undrawn + self._pool
        self._unseen = ratio(self._pool - self._drawn, self._pool)
        scale = ratio(self._pool, self._drawn)
        self.weights: Floats = counts * np.where(self._is_drawn, scale[clusters], 1.0)

        # A sample that happens to lack the more repeated rows would understate its own variance.
        seen = (self.weights * counts)[~kept.is_certain].sum()
        self._inflation = max(1.0, kept.squared_counts / seen) if seen else 1.0

    def _by_cluster(self, values: Floats) -> Floats:
        return np.bincount(self._clusters, values, self._size).astype(np.float64, copy=False)

    def _mean(self, values: Floats) -> float:
        return math.fsum((values * self.weights).tolist()) / math.fsum(self.weights.tolist())

    def _squares(self, values: Floats) -> Floats:
        """Return what each drawn row adds to the variance of its cluster's total."""
        weights = self.weights * self._is_drawn
        centres = ratio(self._by_cluster(weights * values), self._pool)
        return np.asarray((weights * (values - centres[self._clusters])) ** 2)

    def _variances(self, values: Floats) -> Floats:
        """Return the variance, from sample to sample, of each cluster's total of these values."""
        spreads = self._by_cluster(self._squares(values))
        draws = self._by_cluster(self._is_drawn.astype(np.float64))
        return ratio(self._unseen * spreads * draws, draws - 1) * self._inflation
