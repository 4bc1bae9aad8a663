"""Clusters against the truth: formulas over the contingency table."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.metrics.base import Metric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.label_pairs import LabelPairs
from streameval.states.tally import RowCount

_CONTINGENCY = LabelPairs(are_clusters=True)


class Contingency(NamedTuple):
    """The occupied cells: each one's class, its cluster and its count."""

    classes: Ints
    clusters: Ints
    counts: Floats

    @property
    def class_sizes(self) -> Floats:
        """The count of each class."""
        return np.bincount(self.classes, self.counts).astype(np.float64, copy=False)

    @property
    def cluster_sizes(self) -> Floats:
        """The count of each cluster."""
        return np.bincount(self.clusters, self.counts).astype(np.float64, copy=False)


class ContingencyMetric(Metric[float]):
    """A metric on true classes against clusters, which are separate label sets."""

    @abstractmethod
    def _formula(self, table: Contingency) -> float:
        """Return the result for a table whose total is positive."""

    def _specs(self) -> Iterable[Spec[Any]]:
        return [_CONTINGENCY]

    def _table(self, states: Bundle) -> Contingency:
        cells = states[_CONTINGENCY].cells()
        return Contingency(cells.true, cells.predicted, cells.weights)

    def _compute(self, states: Bundle) -> float:
        table = self._table(states)
        return self._formula(table) if table.counts.any() else math.nan


def _pairs_within(sizes: Floats) -> int:
    distinct, repeats = np.unique(sizes, return_counts=True)
    sized = zip(distinct.tolist(), repeats.tolist(), strict=True)
    return sum(math.comb(int(size), 2) * times for size, times in sized)


class PairAgreement(NamedTuple):
    """Pairs of rows: all, those of one class, those of one cluster, and those of both."""

    total: int
    same_class: int
    same_cluster: int
    same_both: int

    @staticmethod
    def of(table: Contingency) -> "PairAgreement":
        """Count the pairs in Python integers, which cannot overflow."""
        sizes = (
            table.counts.sum(keepdims=True),
            table.class_sizes,
            table.cluster_sizes,
            table.counts,
        )
        return PairAgreement(*map(_pairs_within, sizes))


class PairCountingMetric(ContingencyMetric):
    """A metric on pairs of rows. A weight repeats its row, so it must be a whole number."""

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), RowCount(whole_weights=True)]


class RandIndex(PairCountingMetric):
    """The share of pairs of rows that the truth and the clusters both join or both part.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> RandIndex().update(["a", "a", "b", "b"], [7, 7, 3, 3]).result()
    1.0
    """

    def _formula(self, table: Contingency) -> float:
        total, same_class, same_cluster, same_both = PairAgreement.of(table)
        return (total - same_class - same_cluster + 2 * same_both) / total if total else 1.0


class AdjustedRandIndex(PairCountingMetric):
    """The Rand index corrected for chance: 1 for the same partition, near 0 for a random one.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> AdjustedRandIndex().update([0, 0, 1, 1], [0, 1, 0, 1]).result()
    -0.5
    """

    def _formula(self, table: Contingency) -> float:
        total, same_class, same_cluster, same_both = PairAgreement.of(table)
        expected = 2 * same_class * same_cluster
        best = total * (same_class + same_cluster) - expected
        return (2 * total * same_both - expected) / best if best else 1.0


class FowlkesMallows(PairCountingMetric):
    """The geometric mean of precision and recall, over pairs of rows that belong together.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> FowlkesMallows().update([0, 0, 1, 1], [5, 5, 5, 5]).result()
    0.5773502691896257
    """

    def _formula(self, table: Contingency) -> float:
        _, same_class, same_cluster, same_both = PairAgreement.of(table)
        return math.sqrt(same_both**2 / (same_class * same_cluster)) if same_both else 0.0
