"""Silhouette coefficients from a stratified sample, and how far their mean can be off.

A row's coefficient compares `inner`, its mean distance to the rest of its cluster, with
`outer`, the least of its mean distances to the other clusters. When the sample holds every
row, all that follows reduces to that definition.
"""

import math
from functools import cached_property

import numpy as np

from streameval.arrays import Floats
from streameval.metrics.clustering.distances import Distances
from streameval.metrics.clustering.strata import Strata, ratio
from streameval.metrics.intervals.counts import normal_quantile
from streameval.states.sample import Kept, ranks_within


class SilhouetteEstimate(Strata):
    """The coefficients of rows from two or more clusters, each of which has a row here."""

    def __init__(self, kept: Kept, metric: str) -> None:
        super().__init__(kept)
        self._distances = Distances(kept.values, metric)
        clusters = kept.strata
        # A cluster's rows are summed in three parts: the undrawn, and two halves of the drawn.
        self._parts = 3 if self._is_drawn.any() else 1
        halves = 1 + ranks_within(2 * clusters + self._is_drawn) % 2
        codes = clusters + self._size * halves * self._is_drawn
        signs = np.where(halves == 1, 1.0, -1.0) * self._is_drawn
        self._imbalance = ratio(self._by_cluster(self.weights * signs), self._pool)
        self._inner, self._least, self._held_out, nearest = self._distances.reduce(
            self.weights, codes, self._parts * self._size, self._mean_distances
        )
        self._nearest = nearest.astype(np.int64)
        # Near a tie between two clusters, the held-out mean errs twice as much as the least.
        self._outer = self._least + (self._held_out - self._least) / 3
        self.coefficients = self._coefficients(self._outer)
        self.mean = self._mean(self.coefficients)

    def _coefficients(self, outer: Floats) -> Floats:
        coefficients = ratio(outer - self._inner, np.maximum(outer, self._inner))
        return np.where(self._sizes[self._clusters] > 1, coefficients, 0.0)

    def _mean_distances(self, rows: slice, sums: Floats) -> Floats:
        """Return `inner`, two estimates of `outer` and the nearest cluster, for a block.

        The least of several noisy means is too low. Choosing the cluster with one half of
        the sample and measuring it with the other is too high.
        """
        own, columns = self._clusters[rows], np.arange(sums.shape[1])
        undrawn, *halves = sums.reshape(self._parts, self._size, -1)
        to_copy = self._distances.to_copy[rows]
        inner = undrawn[own, columns] - to_copy
        if halves:
            drawn = halves[0] + halves[1]
            # A drawn row's copies are known, so the other drawn rows stand for the rest alone.
            copies, weight = (x[rows] * self._is_drawn[rows] for x in (self._counts, self.weights))
            pool = self._pool[own]
            others = ratio(drawn[own, columns] - weight * to_copy, pool - weight)
            inner += others * (pool - copies) + copies * to_copy
            undrawn = undrawn + drawn
        means = undrawn / self._sizes[:, None]
        means[own, columns] = np.inf
        nearest = means.argmin(axis=0)
        least = held_out = means[nearest, columns]
        if halves:
            noise = halves[0] - halves[1] - self._imbalance[:, None] * drawn
            noise *= (np.sqrt(self._unseen) / self._sizes)[:, None]
            first, second = means + noise, means - noise
            held_out = first[second.argmin(axis=0), columns] + second[first.argmin(axis=0), columns]
            held_out = np.maximum(held_out / 2, least)
        return np.array([ratio(inner, self._sizes[own] - 1), least, held_out, nearest])

    @cached_property
    def _standard_error(self) -> float:
        """By linearisation: a row counts by its own coefficient and by moving those of others."""
        clusters = self._clusters

        def to_own_cluster(rows: slice, sums: Floats) -> Floats:
            return sums[clusters[rows], np.arange(sums.shape[1])]

        slope = ratio(self.weights, np.maximum(self._inner, self._outer) ** 2)
        slope *= self._sizes[clusters] > 1
        effect = sum(
            self._distances.reduce(slope * factor, codes, self._size, to_own_cluster)
            for factor, codes in [(-self._outer, clusters), (self._inner, self._nearest)]
        )
        influence = self.coefficients + effect / self._sizes[clusters]
        return math.sqrt(self._variances(influence).sum()) / float(self._sizes.sum())

    def interval(self, level: float) -> tuple[float, float]:
        """Return the low and the high estimate, each moved out by its sampling error."""
        if not self._is_drawn.any():
            return self.mean, self.mean
        margin = normal_quantile(level) * self._standard_error
        low, high = (self._mean(self._coefficients(x)) for x in (self._least, self._held_out))
        return max(low - margin, -1.0), min(high + margin, 1.0)
