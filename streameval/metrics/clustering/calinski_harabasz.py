"""Metrics on the moments of clusters, and the bases of all that judge clusters by features."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar

from streameval.metrics.arithmetic import rounded
from streameval.metrics.base import Metric
from streameval.metrics.paired.apart import Unpaired
from streameval.results.spread import Pairing
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.cluster_sums import ClusterMoments
from streameval.states.tally import RowCount


class FeatureMetric(Metric[float]):
    """A metric that takes `update(X, labels)`, by position or by name.

    A 1-D X is n rows of one feature. A weight repeats its row.
    """

    def _specs(self) -> Iterable[Spec[Any]]:
        return [RowCount(whole_weights=True)]


class SampledMetric(FeatureMetric, kind="streameval.SampledMetric"):
    """A metric that is estimated from a sample, once the rows are too many to keep."""

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Return (low, high), a confidence interval for the exact value on the rows taken.

        It measures what sampling has lost, so while all rows fit, both ends are the result.
        """
        return super().interval(level)

    def _pairing(self, old: str, new: str) -> Pairing:
        return Unpaired(self, "it speaks of these rows alone, and not of others like them")


class Inertia(FeatureMetric, kind="streameval.Inertia"):
    """Inertia: the sum of squared distances from each row to the mean of its cluster.

    It takes `update(X, labels)`. This is what k-means minimises, and its `inertia_` once it has
    converged. Exact however far the rows are from zero, in memory proportional to clusters
    times features. Weights must be integers.

    Examples
    --------
    >>> Inertia().update([[0], [2], [10], [14]], ["a", "a", "b", "b"]).result()
    10.0
    """

    higher_is_better: ClassVar[bool | None] = False
    _range = (0.0, math.inf)

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), ClusterMoments()]

    def _compute(self, states: Bundle) -> float:
        moments = states[ClusterMoments()]
        return rounded(moments.scatter()[1]) if moments.sizes else math.nan


class CalinskiHarabasz(FeatureMetric):
    """Calinski-Harabasz index: the variance between clusters over that within them.

    It takes `update(X, labels)`. Exact however far the rows are from zero, in memory
    proportional to clusters times features. Fewer than two clusters, or one for every row, give
    NaN. Clusters with no spread give 1, as in scikit-learn. Weights must be integers.

    Examples
    --------
    >>> CalinskiHarabasz().update([[0], [2], [10], [12]], ["a", "a", "b", "b"]).result()
    50.0
    """

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), ClusterMoments()]

    def _compute(self, states: Bundle) -> float:
        moments = states[ClusterMoments()]
        clusters, rows = len(moments.sizes), sum(moments.sizes.values())
        if not 1 < clusters < rows:
            return math.nan
        between, within = moments.scatter()
        return rounded(between * (rows - clusters) / (within * (clusters - 1))) if within else 1.0
