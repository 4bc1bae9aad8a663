"""Scores that are a ratio of each label's true and false positives and negatives."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, ClassVar

from streameval.arrays import Floats
from streameval.inputs import parameters
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.classification.outcomes import (
    Counts,
)
from streameval.metrics.shapes import Average
from streameval.states.bundle import Bundle


class Precision(AveragedScore[Average]):
    """Precision: the share of predicted positives that are true, TP / (TP + FP).

    Exact, in memory proportional to the occupied cells of the confusion table.

    Examples
    --------
    >>> Precision().update([0, 1, 1, 0], [1, 1, 1, 1]).result()
    0.5
    """

    _proportions = ("binary", None, "micro")

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        return counts.tp, counts.tp + counts.fp

    def _class_sizes(self, counts: Counts) -> Floats:
        return counts.tp + counts.fp


class Recall(AveragedScore[Average]):
    """Recall: the share of positive rows that are predicted positive, TP / (TP + FN).

    Exact, in memory proportional to the occupied cells of the confusion table.

    Examples
    --------
    >>> Recall(average=None).update(["a", "a", "b"], ["a", "b", "b"]).result()
    {'a': 0.5, 'b': 1.0}
    """

    _proportions = ("binary", None, "micro")

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        return counts.tp, counts.tp + counts.fn

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        # Weighted by their true rows, the labels' recalls add up to one share of all rows.
        return {} if self.average == "weighted" else super()._interval_doubts(states)


class F1(AveragedScore[Average]):
    """F1: the harmonic mean of precision and recall, 2 TP / (2 TP + FP + FN).

    Exact, in memory proportional to the occupied cells of the confusion table.

    Examples
    --------
    >>> F1(threshold=0.5).update([0, 1, 1, 1], [0.1, 0.4, 0.6, 0.9]).result()
    0.8
    """

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        return 2 * counts.tp, 2 * counts.tp + counts.fp + counts.fn


class FBeta(AveragedScore[Average]):
    """F-beta: the harmonic mean in which recall counts beta times as much as precision.

    That is (1 + β²) TP / ((1 + β²) TP + FP + β² FN). Exact, in memory proportional to the
    occupied cells of the confusion table.

    Parameters
    ----------
    beta : float
        0 gives precision, 1 gives F1, and infinity gives recall.

    Examples
    --------
    >>> FBeta(beta=2).update([0, 1, 1, 1], [1, 1, 1, 0]).result()
    0.666...
    """

    beta: float = dataclasses.field(kw_only=False)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        is_infinite = isinstance(self.beta, float) and self.beta == math.inf
        self._set(beta=math.inf if is_infinite else parameters.number("beta", self.beta, 0))

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        # The larger factor is 1, so no beta overflows.
        on_fp, on_fn = (1.0, self.beta**2) if self.beta <= 1 else (self.beta**-2, 1.0)
        hits = (on_fp + on_fn) * counts.tp
        return hits, hits + on_fp * counts.fp + on_fn * counts.fn


class Specificity(AveragedScore[Average]):
    """Specificity: the share of negative rows that are predicted negative, TN / (TN + FP).

    Exact, in memory proportional to the occupied cells of the confusion table.

    Examples
    --------
    >>> Specificity().update([0, 0, 0, 0, 1], [0, 0, 0, 1, 1]).result()
    0.75
    """

    _proportions = ("binary", None)

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        return counts.tn, counts.tn + counts.fp

    def _class_sizes(self, counts: Counts) -> Floats:
        return counts.tn + counts.fp


class Jaccard(AveragedScore[Average]):
    """Jaccard index: intersection over union, TP / (TP + FP + FN).

    Its macro average is the mean IoU. Exact, in memory proportional to the occupied cells of
    the confusion table.

    Examples
    --------
    >>> truth, predicted = [[[0, 0], [1, 1]]], [[[0, 1], [1, 1]]]
    >>> Jaccard(average=None, flatten=True).update(truth, predicted).result()
    {0: 0.5, 1: 0.666...}
    """

    _proportions = ("binary", None)

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        return counts.tp, counts.tp + counts.fp + counts.fn


class SelectionRate(AveragedScore[Average], kind="streameval.SelectionRate"):
    """Selection rate: the share of rows that are predicted positive, (TP + FP) / N.

    It is the load that a threshold brings, and by group, the measure of demographic parity.
    Neither direction is better. It shares the confusion table, so it takes the truth too,
    which does not change the result. Exact, in memory proportional to the occupied cells.

    Examples
    --------
    >>> SelectionRate(threshold=0.7).update([0, 1, 1, 1], [0.1, 0.4, 0.6, 0.9]).result()
    0.25
    """

    higher_is_better: ClassVar[bool | None] = None
    _proportions = ("binary", None)

    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        selected = counts.tp + counts.fp
        return selected, selected + counts.fn + counts.tn

    def _class_sizes(self, counts: Counts) -> Floats:
        return self._ratio(counts)[1]
