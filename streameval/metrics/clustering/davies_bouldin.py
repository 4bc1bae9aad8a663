"""The Davies-Bouldin index, from exact centres and a sample of the distances to them."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import warn
from streameval.inputs import parameters
from streameval.metrics.clustering.calinski_harabasz import SampledMetric
from streameval.metrics.clustering.strata import Strata, kept_rows, ratio, stands_for_all
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.jackknife import freedom_of
from streameval.results.spread import Spread
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.cluster_sums import ClusterMoments, ClusterSums
from streameval.states.sample import Kept
from streameval.states.sampled_rows import MAX_SAMPLES, ClusterSample

_PAIRS_A_BLOCK = 2**20
_PROBES = 8  # of the bias, each a random shift of the radii and its opposite


class _Estimate(Strata):
    """The index of two or more clusters. A cluster's radius is its mean distance to its centre."""

    def __init__(self, kept: Kept, moments: ClusterSums) -> None:
        super().__init__(kept)
        centres, rests = moments.centres(kept.labels)
        # Scaling by a power of two rounds nothing, and keeps the squares in range.
        _, exponent = np.frexp(max(np.abs(kept.values).max(), np.abs(centres).max()))
        rows, centres, rests = (np.ldexp(x, -exponent) for x in (kept.values, centres, rests))
        offsets = rows - centres[kept.strata] - rests[kept.strata]
        self._distances = np.linalg.norm(offsets, axis=1)
        self._centres = centres - centres[0] + (rests - rests[0])
        self._radii = self._by_cluster(self.weights * self._distances) / self._sizes
        self.shares_a_centre = len(np.unique(self._centres, axis=0)) < self._size
        [scores], [self._rivals] = self._worst(self._radii[None])
        self.value = float(scores.mean())

    def _worst(self, radii: Floats) -> tuple[Floats, Ints]:
        """Return for each line of radii each cluster's highest overlap, and with whom."""
        from scipy.spatial.distance import cdist

        scores, rivals = np.empty(radii.shape), np.empty(radii.shape, np.int64)
        step = max(1, _PAIRS_A_BLOCK // self._size)
        for first in range(0, self._size, step):
            block = slice(first, first + step)
            apart = cdist(self._centres[block], self._centres)
            for line, each in enumerate(radii):
                overlaps = ratio(each[block, None] + each, apart)
                scores[line, block], rivals[line, block] = overlaps.max(1), overlaps.argmax(1)
        return scores, rivals

    @cached_property
    def _spread_and_bias(self) -> tuple[Spread, float]:
        """The highest of several noisy overlaps is too high, and more noise shows by how much."""
        errors = np.sqrt(self._variances(self._distances)) / self._sizes
        apart = np.linalg.norm(self._centres - self._centres[self._rivals], axis=1)
        slopes = ratio(np.full(self._size, 1 / self._size), apart)
        slopes += np.bincount(self._rivals, slopes, self._size)
        noise = errors * np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, self._size))
        # Twice the variance more: where rivals tie, that adds 0.73 of the bias again.
        noisier, _ = self._worst(self._radii + math.sqrt(2) * np.vstack([noise, -noise]))
        bias = max(0.0, float(noisier.mean()) - self.value) / (math.sqrt(3) - 1)
        squares = self._squares(self._distances * (slopes / self._sizes)[self._clusters])
        freedom = freedom_of(float(squares.sum()), float(squares @ squares), self._is_drawn.sum())
        return Spread(float(np.linalg.norm(slopes * errors)), freedom), bias

    def interval(self, level: float) -> tuple[float, float]:
        """Return the value moved out by its sampling error, and down by its bias too."""
        if not self._is_drawn.any():
            return self.value, self.value
        spread, bias = self._spread_and_bias
        margin = spread.margin(level)
        return max(0.0, self.value - bias - margin), self.value + margin


class DaviesBouldin(SampledMetric, kind="streameval.DaviesBouldin"):
    """Davies-Bouldin index: how much each cluster overlaps the one most like it, from 0.

    It takes `update(X, labels)`, and is the mean over clusters of the highest (rᵢ + rⱼ) / dᵢⱼ,
    where r is a cluster's mean distance to its centre and d the distance between two centres.
    Lower is better. Fewer than two clusters, or one for every row, give NaN.

    The centres are exact at any size, and the whole index while there are at most `max_samples`
    distinct rows. Beyond that r is estimated from a sample of that many, which `Silhouette`
    shares, and `interval()` says how well. Weights must be integers.

    Parameters
    ----------
    max_samples : int
        The most distinct rows to keep. An estimate needs at least four for each cluster.

    Examples
    --------
    >>> DaviesBouldin().update([[0], [2], [8], [10]], ["a", "a", "b", "b"]).result()
    0.25
    """

    higher_is_better: ClassVar[bool | None] = False
    _range = (0.0, math.inf)

    max_samples: int = 10_000

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(max_samples=parameters.integer("max_samples", self.max_samples, 2, MAX_SAMPLES))

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), ClusterMoments(), ClusterSample(self.max_samples)]

    def _estimate(self, states: Bundle) -> _Estimate | None:
        sample, moments = states[ClusterSample(self.max_samples)], states[ClusterMoments()]
        kept = kept_rows(sample)
        if not stands_for_all(kept, "Davies-Bouldin index", self.max_samples) or kept is None:
            return None
        # A loaded file could hold the sums of other rows.
        if not 1 < len(kept.sizes) < kept.sizes.sum() or moments.sizes.keys() != {*kept.labels}:
            return None
        if _Estimate not in sample.memo:
            sample.memo[_Estimate] = _Estimate(kept, moments)
        estimate: _Estimate = sample.memo[_Estimate]
        return estimate

    def _compute(self, states: Bundle) -> float:
        if (estimate := self._estimate(states)) is None:
            return math.nan
        if estimate.shares_a_centre:
            warn(
                "DaviesBouldin leaves out pairs of clusters with the same centre, so it is too low"
            )
        return estimate.value

    def _interval(self, states: Bundle, level: float) -> tuple[float, float]:
        estimate = self._estimate(states)
        return estimate.interval(level) if estimate else (math.nan, math.nan)

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        estimate = self._estimate(states)
        return trust.of_whole(estimate.doubt if estimate else None)
