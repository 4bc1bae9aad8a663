"""Classification scores: formulas over the confusion table."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, cast

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.arithmetic import as_integers, rounded_root
from streameval.metrics.base import ADDED_LATER
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.classification.confusion import (
    ConfusionMetric,
    ConfusionTable,
    all_but_each,
    by_label,
    table_limits,
)
from streameval.metrics.classification.outcomes import (
    Counts,
    MultilabelMetric,
    Outcomes,
    ZeroDivision,
    checked_zero_division,
    stand_in,
)
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import as_pair, proportion
from streameval.metrics.shapes import Average, Flag, ShapedMetric
from streameval.states.bundle import Bundle
from streameval.states.stand_ins import LivePairs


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


def _right_and_wrong(metric: MultilabelMetric[Any], states: Bundle) -> tuple[float, float]:
    """Count the rows that are right in every label, and the rest."""
    if not metric.multilabel:
        table = metric._table(states)
        return float(table.tp.sum()), float(table.fn.sum())
    rows, weights = metric._rows(states)
    is_right = rows.fp + rows.fn == 0
    return float(weights[is_right].sum()), float(weights[~is_right].sum())


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part + rest else math.nan


class Accuracy(MultilabelMetric[Any], ShapedMetric[Flag]):
    """Accuracy: the share of rows whose prediction is the truth.

    Exact, in memory proportional to the occupied cells of the confusion table.

    Parameters
    ----------
    per_class : bool
        Give {label: (TP + TN) / N}, each label's accuracy against the rest.
    labels : sequence, optional
        With `per_class`, the labels to score, in order.
    multilabel : bool
        Truth and prediction have a column for each label. A row is right if all of them are.

    Returns
    -------
    float or dict
        `result()` is one number, which is NaN with no rows, or with `per_class=True`,
        {label: accuracy}.

    Examples
    --------
    >>> Accuracy().update([0, 1, 2, 3], [0, 2, 1, 3]).result()
    0.5
    """

    per_class: Flag = False  # type: ignore[assignment]
    labels: Sequence[Label] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            per_class=parameters.flag("per_class", self.per_class),
            labels=parameters.optional_labels("labels", self.labels),
        )
        if self.labels and not self.per_class:
            raise InputError("labels= selects per-class results; pass per_class=True")

    def _multilabel_specs(self) -> list[Any]:
        return [self._label_spec if self.per_class else self._row_spec]

    def _each_label(self, states: Bundle) -> tuple[Sequence[Label], Floats, Floats]:
        if self.multilabel:
            labels, counts = self._columns(states)
        else:
            table = self._table(states)
            labels = self.labels or table.labels
            counts = Outcomes.of(table, labels)
        return labels, counts.tp + counts.tn, counts.fp + counts.fn

    def _compute(self, states: Bundle) -> float | dict[Label, float]:
        if not self.per_class:
            return _share(*_right_and_wrong(self, states))
        labels, right, wrong = self._each_label(states)
        return dict(zip(labels, map(_share, right.tolist(), wrong.tolist()), strict=True))

    def _reader(self, states: Bundle) -> Callable[[], Any]:
        pairs = cast(LivePairs, states[self._pairs])
        return super()._reader(states) if self.per_class else lambda: pairs.right / pairs.total

    def _interval(self, states: Bundle, level: float) -> Any:
        if not self.per_class:
            return as_pair(proportion(*_right_and_wrong(self, states), level))
        labels, right, wrong = self._each_label(states)
        return by_label(labels, proportion(right, wrong, level))

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        if self.per_class:
            return trust.of_proportions(*self._each_label(states))
        return trust.of_whole(trust.of_proportion(*_right_and_wrong(self, states)))

    def _selection(self) -> Sequence[Label] | None:
        return self.labels


class HammingLoss(MultilabelMetric[float]):
    """Hamming loss: the share of labels that are wrong.

    With one label a row, it is 1 - accuracy. Exact, in memory proportional to the occupied
    cells of the confusion table.

    Examples
    --------
    >>> HammingLoss(multilabel=True).update([[1, 0], [1, 1]], [[1, 0], [0, 1]]).result()
    0.25
    """

    higher_is_better: ClassVar[bool | None] = False

    def _multilabel_specs(self) -> list[Any]:
        return [self._row_spec]

    @staticmethod
    def _of_rows(rows: Outcomes, weights: Floats) -> Floats:
        wrong = (weights * (rows.fp + rows.fn)).sum(axis=-1)
        return np.asarray(wrong / (wrong + (weights * (rows.tp + rows.tn)).sum(axis=-1)))

    def _compute(self, states: Bundle) -> float:
        if not self.multilabel:
            return _share(*reversed(_right_and_wrong(self, states)))
        rows, weights = self._rows(states)
        return float(self._of_rows(rows, weights)) if weights.any() else math.nan

    def _interval(self, states: Bundle, level: float) -> Any:
        if self.multilabel:
            return self._row_limits(states, self._of_rows, level)
        right, wrong = _right_and_wrong(self, states)
        return as_pair(proportion(wrong, right, level))

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        if self.multilabel:
            return {}
        return trust.of_whole(trust.of_proportion(*_right_and_wrong(self, states)))


class MCC(ConfusionMetric):
    """Matthews correlation: how closely the predicted labels follow the truth, from -1 to 1.

    It takes any number of classes, and is undefined if a side is constant. Exact, in memory
    proportional to the occupied cells of the confusion table.

    Parameters
    ----------
    zero_division : {"warn", 0, 1, nan}
        The result where it is undefined. "warn" gives 0 and a warning.

    Returns
    -------
    float
        `result()` is one number, which is NaN with no rows.

    Examples
    --------
    >>> MCC().update([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[45000, 5000, 5000, 45000]).result()
    0.8
    """

    _range = (-1.0, 1.0)

    zero_division: ZeroDivision = dataclasses.field(default="warn", metadata=ADDED_LATER)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(zero_division=checked_zero_division(self.zero_division))

    def formula(self, table: ConfusionTable) -> float:
        value = self._correlation(table)
        return stand_in(self.zero_division, "MCC") if math.isnan(value) else value

    def _defined_numbers(self, states: Bundle) -> float | None:
        is_undefined = self.zero_division == "warn" and math.isnan(
            self._correlation(self._table(states))
        )
        return math.nan if is_undefined else None

    def _reader(self, states: Bundle) -> Callable[[], float]:
        pairs = cast(LivePairs, states[self._pairs])

        def read() -> float:
            value = _correlation(pairs.outcomes())
            return value if value == value else self._compute(states)

        return read

    @staticmethod
    def _correlation(table: ConfusionTable) -> float:
        return _correlation(list(zip(*as_integers(table.tp, table.fp, table.fn), strict=True)))

    def _limits(self, table: ConfusionTable, level: float) -> Any:
        return as_pair(table_limits(table, _rounded_mcc, level))

    def _doubt_of_limits(self, table: ConfusionTable) -> str | None:
        return None  # it pools the rows of all classes


def _correlation(labels: Sequence[tuple[int, ...]]) -> float:
    """Return MCC, given each label's TP, FP and FN."""
    # Each side is set against its own total, since fractional sums round differently.
    true_total = predicted_total = covariance = true_spread = predicted_spread = 0
    for tp, fp, fn in labels:
        true_total += tp + fn
        predicted_total += tp + fp
    for tp, fp, fn in labels:
        true, predicted = tp + fn, tp + fp
        covariance += tp * (true_total - true) - true * fp
        true_spread += true * (true_total - true)
        predicted_spread += predicted * (predicted_total - predicted)
    if not true_spread or not predicted_spread:
        return math.nan
    spread = true_spread * predicted_spread
    size = rounded_root(min(covariance * covariance, spread), spread)
    return size if covariance >= 0 else -size


def _rounded_mcc(tables: ConfusionTable) -> Floats:
    """Score many tables at once in floats, which is precise enough for an interval."""
    true, predicted = tables.tp + tables.fn, tables.tp + tables.fp
    covariance = (tables.tp * tables.tn - tables.fp * tables.fn).sum(axis=-1)
    spreads = [np.sqrt((side * all_but_each(side)).sum(axis=-1)) for side in (true, predicted)]
    return np.asarray(np.nan_to_num(covariance / (spreads[0] * spreads[1])).clip(-1, 1))
