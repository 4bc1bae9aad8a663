"""Classification scores: formulas over the confusion table."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError, warn
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.arithmetic import as_integers, average, rounded, square_root
from streameval.metrics.confusion import ConfusionMetric, ConfusionTable, at_positions, positions_of

ZeroDivision = Literal["warn"] | float


class Outcomes(NamedTuple):
    """Each chosen label's counts against the rest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @staticmethod
    def of(table: ConfusionTable, labels: Sequence[Label], parameter: str = "labels") -> "Outcomes":
        """Choose labels from a table. One that never came has only true negatives."""
        positions = positions_of(labels, table.labels, parameter)
        tp, fp, fn = (at_positions(values, positions) for values in (table.tp, table.fp, table.fn))
        return Outcomes(tp, fp, fn, at_positions(table.tn, positions, table.total))

    def pooled(self) -> "Outcomes":
        """Add up the labels, for a micro average."""
        return Outcomes(*(values.sum(keepdims=True) for values in self))


def checked_zero_division(value: ZeroDivision) -> ZeroDivision:
    """Accept scikit-learn's choices."""
    if isinstance(value, str):
        return parameters.choice("zero_division", value, "warn")
    if not isinstance(value, int | float | np.number) or (value not in (0, 1) and value == value):
        raise InputError(f'zero_division must be "warn", 0, 1 or NaN, not {value!r}')
    return float(value)


def divide(top: Floats, bottom: Floats, zero_division: ZeroDivision, name: str) -> Floats:
    """Divide, giving `zero_division` where the denominator is zero."""
    if zero_division == "warn" and not bottom.all():
        warn(f"{name} is undefined for a label and counts as 0; choose with zero_division=")
    fill = 0.0 if zero_division == "warn" else zero_division
    return np.asarray(np.divide(top, bottom, out=np.full(len(top), fill), where=bottom != 0))


class AveragedScore(ConfusionMetric):
    """A ratio of each label's counts against the rest, averaged over the labels.

    Parameters
    ----------
    average : {"binary", "micro", "macro", "weighted"} or None
        "binary" scores `pos_label` alone, and None gives {label: score}.
    labels : sequence, optional
        The labels to score, in order. All that came, unless given.
    zero_division : {"warn", 0, 1, nan}
        The score of a label whose denominator is zero. NaN is left out of averages.
    """

    _averages: ClassVar[tuple[str | None, ...]] = ("binary", "micro", "macro", "weighted", None)

    average: str | None = "binary"
    labels: Sequence[Label] | None = None
    zero_division: ZeroDivision = "warn"

    @abstractmethod
    def _ratio(self, counts: Outcomes) -> tuple[Floats, Floats]:
        """Return each label's numerator and denominator."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            average=parameters.choice("average", self.average, *self._averages),
            labels=parameters.optional_labels("labels", self.labels),
            zero_division=checked_zero_division(self.zero_division),
        )

    def _positive(self, table: ConfusionTable) -> Label:
        if len(table.labels) > 2:
            raise InputError(
                f'average="binary" needs at most two labels, and {len(table.labels)} came; '
                'choose "micro", "macro", "weighted" or None'
            )
        positive = 1 if self.pos_label is None or self.threshold is not None else self.pos_label
        is_other_kind = isinstance(positive, str) != isinstance(table.labels[0], str)
        if is_other_kind or (len(table.labels) == 2 and positive not in table.labels):
            raise InputError(f"pos_label={positive!r} is not among the labels {table.labels}")
        return positive

    def formula(self, table: ConfusionTable) -> float | dict[Label, float]:
        labels = (
            [self._positive(table)] if self.average == "binary" else self.labels or table.labels
        )
        counts = Outcomes.of(table, labels)
        if self.average == "micro":
            counts = counts.pooled()
        scores = divide(*self._ratio(counts), self.zero_division, type(self).__name__)
        if self.average is None:
            return dict(zip(labels, scores.tolist(), strict=True))
        return average(scores, counts.tp + counts.fn if self.average == "weighted" else None)

    def _undefined(self, table: ConfusionTable) -> float | dict[Label, float]:
        return math.nan if self.average else dict.fromkeys(self.labels or table.labels, math.nan)


class Precision(AveragedScore):
    """The share of predicted positives that are true: TP / (TP + FP).

    Exact, in memory proportional to the occupied cells of the confusion table. It takes
    `average=`, `labels=`, `pos_label=`, `zero_division=` and `threshold=`.

    Examples
    --------
    >>> Precision().update([0, 1, 1, 0], [1, 1, 1, 1]).result()
    0.5
    """

    def _ratio(self, counts: Outcomes) -> tuple[Floats, Floats]:
        return counts.tp, counts.tp + counts.fp


class Recall(AveragedScore):
    """The share of true positives that are predicted: TP / (TP + FN).

    Exact, with the memory and the parameters of `Precision`.

    Examples
    --------
    >>> Recall(average=None).update(["a", "a", "b"], ["a", "b", "b"]).result()
    {'a': 0.5, 'b': 1.0}
    """

    def _ratio(self, counts: Outcomes) -> tuple[Floats, Floats]:
        return counts.tp, counts.tp + counts.fn


class F1(AveragedScore):
    """The harmonic mean of precision and recall: 2 TP / (2 TP + FP + FN).

    Exact, with the memory and the parameters of `Precision`.

    Examples
    --------
    >>> F1(threshold=0.5).update([0, 1, 1, 1], [0.1, 0.4, 0.6, 0.9]).result()
    0.8
    """

    def _ratio(self, counts: Outcomes) -> tuple[Floats, Floats]:
        return 2 * counts.tp, 2 * counts.tp + counts.fp + counts.fn


class Accuracy(ConfusionMetric):
    """The share of rows whose prediction is the truth.

    Exact, in memory proportional to the occupied cells of the confusion table.

    Parameters
    ----------
    per_class : bool
        Give {label: (TP + TN) / N}, each label's accuracy against the rest.
    labels : sequence, optional
        With `per_class`, the labels to score, in order.

    Examples
    --------
    >>> Accuracy().update([0, 1, 2, 3], [0, 2, 1, 3]).result()
    0.5
    """

    per_class: bool = False
    labels: Sequence[Label] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            per_class=parameters.flag("per_class", self.per_class),
            labels=parameters.optional_labels("labels", self.labels),
        )
        if self.labels and not self.per_class:
            raise InputError("labels= selects per-class results; pass per_class=True")

    def formula(self, table: ConfusionTable) -> float | dict[Label, float]:
        if not self.per_class:
            right = table.tp.sum()
            return float(right / (right + table.fn.sum()))
        labels = self.labels or table.labels
        counts = Outcomes.of(table, labels)
        return dict(zip(labels, ((counts.tp + counts.tn) / table.total).tolist(), strict=True))

    def _undefined(self, table: ConfusionTable) -> float | dict[Label, float]:
        return dict.fromkeys(self.labels or table.labels, math.nan) if self.per_class else math.nan


class MCC(ConfusionMetric):
    """Matthews correlation coefficient, for any number of classes. 0 if a side is constant.

    Exact, in memory proportional to the occupied cells of the confusion table.

    Examples
    --------
    >>> MCC().update([0, 0, 1, 1], [0, 1, 0, 1], sample_weight=[45000, 5000, 5000, 45000]).result()
    0.8
    """

    def formula(self, table: ConfusionTable) -> float:
        tp, fp, fn = as_integers(table.tp, table.fp, table.fn)
        true = [right + missed for right, missed in zip(tp, fn, strict=True)]
        predicted = [right + wrong for right, wrong in zip(tp, fp, strict=True)]
        # Each side is set against its own total, since fractional sums round differently.
        true_total, predicted_total = sum(true), sum(predicted)
        covariance = sum(
            right * (true_total - support) - support * wrong
            for right, wrong, support in zip(tp, fp, true, strict=True)
        )
        true_spread = sum(count * (true_total - count) for count in true)
        predicted_spread = sum(count * (predicted_total - count) for count in predicted)
        if not true_spread or not predicted_spread:
            return 0.0
        return min(
            1.0,
            max(-1.0, rounded(covariance / square_root(Fraction(true_spread * predicted_spread)))),
        )
