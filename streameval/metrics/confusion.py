"""The confusion table that formulas read, and the base of the metrics on it."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import Label, kind_of
from streameval.metrics.base import Metric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.label_pairs import LabelPairs, ThresholdPairs
from streameval.states.pairs import Cells, PairCounts

R_co = TypeVar("R_co", covariant=True)


class ConfusionTable:
    """Weighted counts of true against predicted labels, held as its occupied cells.

    Attributes
    ----------
    labels : list
        Every label that was true or predicted, sorted.
    true, predicted, weights : ndarray
        For each cell, the positions of its two labels in `labels`, and its count.
    """

    def __init__(self, labels: list[Label], true: Ints, predicted: Ints, weights: Floats) -> None:
        self.labels = labels
        self.true = true
        self.predicted = predicted
        self.weights = weights

    def _by_label(self, positions: Ints, diagonal: bool) -> Floats:
        weights = np.where((self.true == self.predicted) == diagonal, self.weights, 0.0)
        return np.bincount(positions, weights, len(self.labels)).astype(np.float64, copy=False)

    @cached_property
    def total(self) -> float:
        """The count of all rows."""
        return float(self.weights.sum())

    @cached_property
    def tp(self) -> Floats:
        """For each label, the rows in which it is true and predicted."""
        return self._by_label(self.true, diagonal=True)

    @cached_property
    def fp(self) -> Floats:
        """For each label, the rows in which it is predicted but not true."""
        return self._by_label(self.predicted, diagonal=False)

    @cached_property
    def fn(self) -> Floats:
        """For each label, the rows in which it is true but not predicted."""
        return self._by_label(self.true, diagonal=False)

    @cached_property
    def tn(self) -> Floats:
        """For each label, the rows in which it is neither."""
        return np.maximum(self.total - (self.tp + self.fp + self.fn), 0.0)


def confusion_table(cells: Cells) -> ConfusionTable:
    """Put the two sides of pair counts on one list of labels."""
    labels = sorted({*cells.true_labels, *cells.predicted_labels})
    true = positions_of(cells.true_labels, labels)[cells.true]
    predicted = positions_of(cells.predicted_labels, labels)[cells.predicted]
    return ConfusionTable(labels, true, predicted, cells.weights.copy())


def positions_of(
    wanted: Sequence[Label], labels: Sequence[Label], parameter: str = "labels"
) -> Ints:
    """Return where each wanted label is in `labels`, or -1. A label of another kind raises."""
    if wanted and labels and kind_of(wanted[0]) != kind_of(labels[0]):
        raise InputError(
            f"{parameter}= has {kind_of(wanted[0])}, but the data has {kind_of(labels[0])}"
        )
    position = {label: index for index, label in enumerate(labels)}
    return np.array([position.get(label, -1) for label in wanted], np.int64)


def at_positions(values: Floats, positions: Ints, absent: float = 0.0) -> Floats:
    """Pick per-label values, giving `absent` for the position -1."""
    return np.append(values, absent)[positions]


class LabelMetric(Metric[R_co]):
    """A metric on true and predicted labels.

    Parameters
    ----------
    threshold : float, optional
        Read scores, and predict the positive class where `score >= threshold`. The table
        then has the labels 0 and 1.
    pos_label : int or str, optional
        The positive label, 1 unless given.
    classes : sequence, optional
        The labels of the columns of per-class scores, 0 to k - 1 unless given.
    """

    threshold: float | None = None
    pos_label: Label | None = None
    classes: Sequence[Label] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            pos_label=parameters.optional_label("pos_label", self.pos_label),
            classes=parameters.optional_labels("classes", self.classes),
        )
        if self.threshold is not None:
            self._set(threshold=parameters.number("threshold", self.threshold))

    @cached_property
    def _pairs(self) -> Spec[PairCounts]:
        classes = None if self.classes is None else tuple(self.classes)
        if self.threshold is None:
            return LabelPairs(classes)
        return ThresholdPairs(self.threshold, self.pos_label, classes)

    def _specs(self) -> Iterable[Spec[Any]]:
        return [self._pairs]

    def _table(self, states: Bundle) -> ConfusionTable:
        return confusion_table(states[self._pairs].cells())


class ConfusionMetric(LabelMetric[Any]):
    """Base class for a metric that is a formula over the confusion table.

    Write `formula`, and declare any parameters as annotated attributes. The metric then
    shares one table with the other label metrics of a suite, and takes `threshold=`,
    `pos_label=` and `classes=`.

    Examples
    --------
    >>> class ErrorRate(ConfusionMetric):
    ...     higher_is_better = False
    ...
    ...     def formula(self, table):
    ...         return table.fn.sum() / table.total
    >>> ErrorRate().update(["a", "b", "b", "c"], ["a", "b", "c", "c"]).result()
    0.25
    """

    @abstractmethod
    def formula(self, table: ConfusionTable) -> float | dict[Label, float]:
        """Return the result for a table whose total is positive."""

    def _undefined(self, table: ConfusionTable) -> float | dict[Label, float]:
        """Return the result when there are no rows, or no weight."""
        return math.nan

    def _compute(self, states: Bundle) -> Any:
        table = self._table(states)
        result = self.formula(table) if table.total else self._undefined(table)
        if isinstance(result, dict):
            return {label: float(value) for label, value in result.items()}
        return float(result)
