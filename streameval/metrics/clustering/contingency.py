"""Clusters against the truth: formulas over the contingency table."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.metrics.base import Metric
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import normal_quantile
from streameval.metrics.paired.tables import PairedTables
from streameval.results.spread import Pairing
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

    @property
    def misplaced(self) -> float:
        """The rows outside their class's largest cell, or if more, outside their cluster's."""
        of_class, of_cluster = np.zeros_like(self.class_sizes), np.zeros_like(self.cluster_sizes)
        np.maximum.at(of_class, self.classes, self.counts)
        np.maximum.at(of_cluster, self.clusters, self.counts)
        return float(self.counts.sum() - min(of_class.sum(), of_cluster.sum()))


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


def _pairs_within(sizes: Floats) -> Any:
    if (sizes % 1).any():  # a table that is varied for the spread of a difference
        return float(sizes @ (sizes - 1)) / 2
    if (total := sizes.sum()) < 2**26:  # floats hold the squares exactly
        return int((sizes * sizes).sum() - total) // 2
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

    def without_row(self, *sizes: int) -> "PairAgreement":
        """Take out one row, given the sizes of its table, class, cluster and cell."""
        return PairAgreement(*(pairs - size + 1 for pairs, size in zip(self, sizes, strict=True)))


class PairCountingMetric(ContingencyMetric):
    """A metric on pairs of rows. A weight repeats its row, so it must be a whole number."""

    _range = (-math.inf, 1.0)
    _lowest: ClassVar[float] = 0.0

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), RowCount(whole_weights=True)]

    @abstractmethod
    def _score(self, pairs: PairAgreement) -> float:
        """Return the result, which is at most 1."""

    def _formula(self, table: Contingency) -> float:
        return self._score(PairAgreement.of(table))

    def _pairing(self, old: str, new: str) -> Pairing:
        return PairedTables(self, old, new)

    def _interval(self, states: Bundle, level: float) -> tuple[float, float]:
        """By the jackknife, on the scale of log(1 - score), where errors near 1 are symmetric."""
        table = self._table(states)
        pairs, rows = PairAgreement.of(table), int(table.counts.sum())
        sizes = table.class_sizes[table.classes], table.cluster_sizes[table.clusters], table.counts
        cells = np.column_stack(sizes)[table.counts > 0]
        score = self._score(pairs)
        changes = np.array(
            [self._score(pairs.without_row(rows, *map(int, c))) - score for c in cells.tolist()]
        )
        if score == 1 or not changes.any():
            return math.nan, math.nan  # the rows show no variation to measure
        changes -= np.average(changes, weights=cells[:, 2])
        error = math.sqrt((changes**2 * cells[:, 2]).sum() * (rows - 1) / rows)
        factor = math.exp(min(normal_quantile(level) * error / (1 - score), 50))
        return max(1 - (1 - score) * factor, self._lowest), 1 - (1 - score) / factor

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        table = self._table(states)
        return trust.of_whole(trust.of_agreement(table.counts.sum(), table.misplaced))


class RandIndex(PairCountingMetric):
    """Rand index: the share of pairs of rows that truth and clusters both join or both part.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> RandIndex().update(["a", "a", "b", "b"], [7, 7, 3, 3]).result()
    1.0
    """

    def _score(self, pairs: PairAgreement) -> float:
        total, same_class, same_cluster, same_both = pairs
        return (total - same_class - same_cluster + 2 * same_both) / total if total else 1.0


class AdjustedRandIndex(PairCountingMetric):
    """Adjusted Rand index: agreement on pairs of rows, 1 if perfect and near 0 by chance.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> AdjustedRandIndex().update([0, 0, 1, 1], [0, 1, 0, 1]).result()
    -0.5
    """

    _lowest: ClassVar[float] = -0.5

    def _score(self, pairs: PairAgreement) -> float:
        total, same_class, same_cluster, same_both = pairs
        expected = 2 * same_class * same_cluster
        best = total * (same_class + same_cluster) - expected
        return (2 * total * same_both - expected) / best if best else 1.0


class FowlkesMallows(PairCountingMetric):
    """Fowlkes-Mallows index: the geometric mean of precision and recall over pairs of rows.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> FowlkesMallows().update([0, 0, 1, 1], [5, 5, 5, 5]).result()
    0.5773502691896257
    """

    def _score(self, pairs: PairAgreement) -> float:
        _, same_class, same_cluster, same_both = pairs
        return math.sqrt(same_both**2 / (same_class * same_cluster)) if same_both else 0.0
