"""Clusters against the truth, by what each tells about the other. Entropies are in nats."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.errors import NoInterval
from streameval.inputs import parameters
from streameval.kernels.hypergeometric import expected_conditional_entropy
from streameval.metrics.clustering.contingency import Contingency, ContingencyMetric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.tally import RowCount

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}


def _information(parts: Floats, wholes: Floats | float) -> float:
    """Sum part * log(whole / part), keeping its digits when a part is nearly its whole."""
    with np.errstate(over="ignore"):
        logs = np.log1p((wholes - parts) / parts)
    logs = np.where(np.isfinite(logs), logs, np.log(wholes) - np.log(parts))
    return math.fsum((parts * logs).tolist())


class Partition(NamedTuple):
    """One side of the table: its parts' sizes, its entropy, and that given the other side."""

    entropy: float
    conditional: float
    sizes: Floats


class Entropies(NamedTuple):
    """The entropies of a table. A class or cluster of no weight is as if it never came."""

    classes: Partition
    clusters: Partition

    @staticmethod
    def of(table: Contingency) -> "Entropies":
        """Compute them from a table whose total is positive."""
        table = Contingency(*(column[table.counts > 0] for column in table))  # type: ignore[arg-type]

        def partition(sizes: Floats, other_sizes: Floats) -> Partition:
            sizes, total = sizes[sizes > 0], math.fsum(sizes.tolist())
            conditional = _information(table.counts, other_sizes) / total
            return Partition(_information(sizes, total) / total, conditional, sizes)

        classes, clusters = table.class_sizes, table.cluster_sizes
        return Entropies(
            partition(classes, clusters[table.clusters]),
            partition(clusters, classes[table.classes]),
        )

    def by_entropy(self) -> list[Partition]:
        """Return the two sides, first the one whose differences lose fewer digits."""
        return sorted(self, key=lambda side: side[:2])

    @property
    def are_alike(self) -> bool:
        """Whether the classes and the clusters are one partition."""
        return self.classes.conditional == self.clusters.conditional == 0

    @property
    def mutual(self) -> float:
        """The mutual information."""
        simpler, _ = self.by_entropy()
        return max(simpler.entropy - simpler.conditional, 0.0)

    def explained(self, side: Partition) -> float:
        """Return the share of one side's entropy that the other accounts for."""
        return self.mutual / side.entropy if side.conditional and side.entropy else 1.0


class InformationMetric(ContingencyMetric):
    """A metric on the entropies of the contingency table."""

    def _interval(self, states: Bundle, level: float) -> Any:
        raise NoInterval(
            f"{type(self).__name__} has no interval: entropies from a sample are biased, and "
            "with many clusters, resampling them covers the true value far too seldom; "
            "AdjustedRandIndex has one"
        )


class MutualInfo(InformationMetric):
    """Mutual information: how much the clusters tell about the classes, in nats.

    Exact, in memory proportional to the occupied cells.

    Examples
    --------
    >>> MutualInfo().update(["a", "a", "b", "b"], [7, 7, 3, 3]).result()
    0.6931471805599453
    """

    def _formula(self, table: Contingency) -> float:
        return Entropies.of(table).mutual


class NormalizedMutualInfo(InformationMetric):
    """Normalized mutual information: what the clusters tell about the classes, from 0 to 1.

    That is the mutual information over an average of the two entropies. Exact, in memory
    proportional to the occupied cells.

    Parameters
    ----------
    average_method : {"arithmetic", "geometric", "min", "max"}
        How to average the classes' entropy and the clusters', to divide by it.

    Examples
    --------
    >>> NormalizedMutualInfo(average_method="max").update([0, 0, 1, 1], [0, 1, 2, 3]).result()
    0.5
    """

    average_method: Literal["arithmetic", "geometric", "min", "max"] = "arithmetic"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("average_method", self.average_method, *_AVERAGES)

    def _average(self, entropies: Entropies) -> float:
        return _AVERAGES[self.average_method](*(side.entropy for side in entropies))

    def _formula(self, table: Contingency) -> float:
        entropies = Entropies.of(table)
        if entropies.are_alike:
            return 1.0
        average = self._average(entropies)
        return entropies.mutual / average if average else 0.0


class AdjustedMutualInfo(NormalizedMutualInfo):
    """Adjusted mutual information: shared information, 1 if perfect and near 0 by chance.

    Exact, in memory proportional to the occupied cells. Weights must be integers.

    Examples
    --------
    >>> round(AdjustedMutualInfo().update([0, 0, 1, 1], [0, 1, 0, 1]).result(), 12)
    -0.5
    """

    def _specs(self) -> Iterable[Spec[Any]]:
        return [*super()._specs(), RowCount(whole_weights=True)]

    def _formula(self, table: Contingency) -> float:
        entropies = Entropies.of(table)
        if entropies.are_alike:
            return 1.0
        simpler, other = entropies.by_entropy()
        if len(simpler.sizes) == 1 or other.sizes.max() == 1:
            return 0.0  # every order of the rows has the same information
        distinct = [
            column.astype(np.float64)
            for side in (simpler, other)
            for column in np.unique(side.sizes, return_counts=True)
        ]
        total = math.fsum(simpler.sizes.tolist())
        by_chance = expected_conditional_entropy(*distinct, total)  # type: ignore[call-arg,arg-type]
        best = self._average(entropies) - simpler.entropy + by_chance
        return (by_chance - simpler.conditional) / best


class Homogeneity(InformationMetric):
    """Homogeneity: how nearly each cluster holds a single class.

    That is 1 - H(class | cluster) / H(class). Exact, in memory proportional to the occupied
    cells.

    Examples
    --------
    >>> Homogeneity().update([0, 0, 1, 1], [0, 1, 2, 3]).result()
    1.0
    """

    def _formula(self, table: Contingency) -> float:
        entropies = Entropies.of(table)
        return entropies.explained(entropies.classes)


class Completeness(InformationMetric):
    """Completeness: how nearly each class lies in a single cluster.

    That is 1 - H(cluster | class) / H(cluster). Exact, in memory proportional to the occupied
    cells.

    Examples
    --------
    >>> Completeness().update([0, 0, 1, 1], [0, 1, 2, 3]).result()
    0.5
    """

    def _formula(self, table: Contingency) -> float:
        entropies = Entropies.of(table)
        return entropies.explained(entropies.clusters)


class VMeasure(InformationMetric):
    """V-measure: the harmonic mean of homogeneity and completeness.

    Exact, in memory proportional to the occupied cells.

    Parameters
    ----------
    beta : float
        The weight of completeness, where homogeneity has 1.

    Examples
    --------
    >>> VMeasure().update([0, 0, 1, 1], [0, 1, 2, 3]).result()
    0.6666666666666666
    """

    beta: float = 1.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(beta=parameters.number("beta", self.beta, 0))

    def _formula(self, table: Contingency) -> float:
        entropies = Entropies.of(table)
        homogeneity, completeness = map(entropies.explained, entropies)
        blend = self.beta * homogeneity + completeness
        return (1 + self.beta) * homogeneity * completeness / blend if blend else 0.0
