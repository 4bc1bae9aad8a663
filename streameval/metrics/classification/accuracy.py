"""The shares of rows, and of labels, that are right or wrong."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, cast

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.classification.confusion import (
    by_label,
)
from streameval.metrics.classification.outcomes import (
    MultilabelMetric,
    Outcomes,
)
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import as_pair, proportion
from streameval.metrics.shapes import Flag, ShapedMetric
from streameval.states.bundle import Bundle
from streameval.states.stand_ins import LivePairs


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
