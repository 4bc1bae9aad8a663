"""The silhouette: how much nearer rows are to their own cluster than to the next."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval.arrays import Array, Floats
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.arguments import Arguments, select_arguments
from streameval.inputs.needs import RowOptions
from streameval.inputs.screening import screen
from streameval.messages import Message, message_of
from streameval.metrics.clustering.calinski_harabasz import SampledMetric
from streameval.metrics.clustering.distances import KINDS
from streameval.metrics.clustering.silhouette_estimate import SilhouetteEstimate
from streameval.metrics.clustering.strata import kept_rows, stands_for_all
from streameval.metrics.intervals import trust
from streameval.states.base import Rows, Spec
from streameval.states.bundle import Bundle
from streameval.states.sample import Kept
from streameval.states.sampled_rows import CLUSTERED, MAX_SAMPLES, ClusterSample, clustered_rows

Distance: TypeAlias = Literal["euclidean", "manhattan", "cosine", "sqeuclidean"]


class SilhouetteSamples(NamedTuple):
    """The distinct rows kept, sorted by label and then from the highest coefficient down.

    Attributes
    ----------
    coefficients : ndarray of shape (n,)
        NaN where the silhouette is undefined.
    labels : ndarray of shape (n,)
    features : ndarray of shape (n, d)
    weights : ndarray of shape (n,)
        How many rows each stands for. The weighted mean of the coefficients is the result.
    """

    coefficients: Floats
    labels: Array
    features: Floats
    weights: Floats


def _is_defined(kept: Kept) -> bool:
    """Tell whether scikit-learn would score these clusters."""
    return bool(1 < len(kept.sizes) < kept.sizes.sum())


class Silhouette(SampledMetric):
    """Silhouette: how much nearer rows are to their own cluster than to the next, -1 to 1.

    It takes `update(X, labels)`, and is the mean over rows of (b - a) / max(a, b), where a is a
    row's mean distance to the rest of its cluster, and b to the nearest other cluster. A row
    alone in its cluster scores 0. Fewer than two clusters, or one for every row, give NaN.

    Exact while there are at most `max_samples` distinct rows. Beyond that it is estimated
    from a sample of that many, and `interval()` says how well. The time that `result()` takes
    grows with the square of the sample. Weights must be integers.

    Parameters
    ----------
    metric : {"euclidean", "manhattan", "cosine", "sqeuclidean"}
        The distance between rows.
    max_samples : int
        The most distinct rows to keep. An estimate needs at least four for each cluster.

    Examples
    --------
    >>> Silhouette().update([[0.0], [1.0], [9.0], [9.0]], ["a", "a", "b", "b"]).result()
    0.9409722222222222
    """

    _range = (-1.0, 1.0)

    metric: Distance = dataclasses.field(default="euclidean", kw_only=False)
    max_samples: int = 10_000

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            metric=parameters.choice("metric", self.metric, *KINDS),
            max_samples=parameters.integer("max_samples", self.max_samples, 2, MAX_SAMPLES),
        )

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), ClusterSample(self.max_samples)]

    def _estimate(self, states: Bundle) -> tuple[Kept | None, SilhouetteEstimate | None]:
        sample = states[ClusterSample(self.max_samples)]
        kept = kept_rows(sample)
        if not stands_for_all(kept, "silhouette", self.max_samples) or kept is None:
            return kept, None
        if _is_defined(kept) and self.metric not in sample.memo:
            sample.memo[self.metric] = SilhouetteEstimate(kept, self.metric)
        return kept, sample.memo.get(self.metric)

    def _compute(self, states: Bundle) -> float:
        _, estimate = self._estimate(states)
        return estimate.mean if estimate else math.nan

    def _interval(self, states: Bundle, level: float) -> tuple[float, float]:
        _, estimate = self._estimate(states)
        return estimate.interval(level) if estimate else (math.nan, math.nan)

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        _, estimate = self._estimate(states)
        return trust.of_whole(estimate.doubt if estimate else None)

    def samples(self) -> SilhouetteSamples:
        """Return the kept rows' coefficients, with their labels, features and weights.

        Beside the `max_samples` sampled rows come any much-repeated ones that were recovered.
        """
        kept, estimate = self._read(self._estimate)
        if kept is None:
            return SilhouetteSamples(np.empty(0), np.empty(0), np.empty((0, 0)), np.empty(0))
        coefficients = estimate.coefficients if estimate else np.full(len(kept.counts), math.nan)
        weights = estimate.weights if estimate else kept.counts.astype(np.float64)
        order = np.lexsort([-coefficients, kept.strata])
        are_names = any(isinstance(label, str) for label in kept.labels)
        labels = np.array(kept.labels, object if are_names else np.int64)[kept.strata[order]]
        return SilhouetteSamples(coefficients[order], labels, kept.values[order], weights[order])


def _read_all(X: Any, labels: Any) -> list[Rows]:
    """Check the rows as `update` does, but complain in the words of `silhouette_samples`."""
    needs, options = CLUSTERED, RowOptions()
    try:
        arguments = Arguments(select_arguments({"X": X, "y_pred": labels}, needs), needs, options)
        return [clustered_rows(screen(batch, options, needs)) for batch in arguments.batches()]
    except InputError as error:
        parts = message_of(error).without_remedy().parts
        renamed = (
            p._replace(text="labels", refers_to="labels") if p.refers_to == "y_pred" else p
            for p in parts
        )
        raise InputError(Message(renamed)) from None


def silhouette_samples(X: Any, labels: Any, *, metric: Distance = "euclidean") -> Floats:
    """Return every row's exact silhouette coefficient, in the order of the input.

    Memory grows with the number of rows, and time with its square. Fewer than two
    clusters, or one for every row, give NaN.

    Parameters
    ----------
    X : array-like of shape (n, d)
    labels : array-like of shape (n,)
    metric : {"euclidean", "manhattan", "cosine", "sqeuclidean"}

    Examples
    --------
    >>> silhouette_samples([[0], [2], [10]], ["a", "a", "b"])
    array([0.8 , 0.75, 0.  ])
    """
    parameters.choice("metric", metric, *KINDS)
    parts = _read_all(X, labels)
    if not parts:
        return np.empty(0)
    found = [
        part.codes if part.names is None else np.array(part.names, object)[part.codes]
        for _, part, _ in parts
    ]
    names, clusters, sizes = np.unique(
        np.concatenate(found), return_inverse=True, return_counts=True
    )
    values, once = np.concatenate([part[0] for part in parts]), np.ones_like(clusters)
    rows = Kept(values, once, clusters, once > 0, names.tolist(), sizes)
    if not _is_defined(rows):
        return np.full(len(clusters), math.nan)
    return SilhouetteEstimate(rows, metric).coefficients
