"""The base of precision, recall and their kin: a ratio for each label, and its averages."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, cast, get_args

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.messages import fact, keyword, remedy
from streameval.metrics.arithmetic import added
from streameval.metrics.classification.confusion import (
    ConfusionTable,
    by_label,
    positions_of,
    table_limits,
)
from streameval.metrics.classification.outcomes import (
    Counts,
    MultilabelMetric,
    Outcomes,
    ZeroDivision,
    checked_zero_division,
    divide,
    stand_in,
    weighted_mean,
)
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import LimitArrays, as_pair, proportion, resampled
from streameval.metrics.shapes import Average, Averages, ShapedMetric
from streameval.states.bundle import Bundle
from streameval.states.stand_ins import LivePairs

_new: Any = tuple.__new__  # a named tuple's own constructor takes three times as long


class AveragedScore(MultilabelMetric[Any], ShapedMetric[Average]):
    """A ratio of each label's counts against the rest, averaged over the labels.

    Parameters
    ----------
    average : {"binary", "micro", "macro", "weighted", "samples"} or None
        "binary" scores `pos_label` alone. "micro" pools the counts of all labels, "macro" is
        the mean of their scores, and "weighted" weighs those by each label's true rows.
        "samples" scores each multilabel row over its labels, and averages the rows. None
        gives each label's score.
    labels : sequence, optional
        The labels to score, in order. All that came, unless given.
    zero_division : {"warn", 0, 1, nan}
        The score of a label whose denominator is zero. "warn" gives 0 and a warning. NaN is
        left out of averages.

    Returns
    -------
    float or dict
        `result()` is one number, which is NaN with no rows, or with `average=None`,
        {label: score}.
    """

    # The averages under which the ratio is a share of independent rows.
    _proportions: ClassVar[tuple[str | None, ...]] = ()

    average: Average = "binary"  # type: ignore[assignment]
    labels: Sequence[Label] | None = None
    zero_division: ZeroDivision = "warn"

    @abstractmethod
    def _ratio(self, counts: Counts) -> tuple[Floats, Floats]:
        """Return each label's numerator and denominator, both linear in the counts."""

    def _class_sizes(self, counts: Counts) -> Floats:
        """Return how many rows each label's score rests on."""
        return counts.tp + counts.fn

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            average=parameters.choice("average", self.average, *get_args(Averages), None),
            labels=parameters.optional_labels("labels", self.labels),
            zero_division=checked_zero_division(self.zero_division),
        )
        if self.multilabel and self.average == "binary":
            choices = keyword("average=", '"micro"') + ', "macro", "weighted", "samples" or None'
            raise InputError("with multilabel=True, choose " + choices)
        if self.average == "samples" and not self.multilabel:
            raise InputError(keyword("average=", '"samples"') + " needs multilabel=True")

    def _selection(self) -> Sequence[Label] | None:
        return self.labels

    def _multilabel_specs(self) -> list[Any]:
        if self.average in ("micro", "samples"):
            return [self._row_spec]
        # The rows tell the interval of an average how far the labels move together.
        return [self._label_spec, self._row_spec] if self.average else [self._label_spec]

    def _positive(self, table: ConfusionTable) -> Label:
        if len(table.labels) > 2:
            problem = f" needs at most two labels, and {len(table.labels)} came"
            advice = remedy('choose "micro", "macro", "weighted" or None')
            raise InputError(keyword("average=", '"binary"') + problem + advice)
        positive = 1 if self.pos_label is None or self.threshold is not None else self.pos_label
        is_other_kind = isinstance(positive, str) != isinstance(table.labels[0], str)
        if is_other_kind or (len(table.labels) == 2 and positive not in table.labels):
            problem = " is not among the labels " + fact("labels", list(table.labels))
            raise InputError(keyword("pos_label=", repr(positive)) + problem)
        return positive

    def _counts(self, states: Bundle) -> tuple[Sequence[Label], Counts | None]:
        """Return the labels to score, and their counts unless no row has weight."""
        if self.multilabel:
            labels, counts = self._columns(states)
            return labels, counts if np.any(counts) else None
        table = self._table(states)
        if not table.total:
            return self.labels or table.labels, None
        chosen = [self._positive(table)] if self.average == "binary" else self.labels
        return (chosen, Outcomes.of(table, chosen)) if chosen else (table.labels, table)

    def _scores(self, counts: Counts, zero_division: ZeroDivision) -> Floats:
        """Return the average, or each label's score, along the last axis."""
        top, bottom = self._ratio(counts)
        if self.average == "micro":
            top, bottom = top.sum(axis=-1, keepdims=True), bottom.sum(axis=-1, keepdims=True)
        scores = divide(top, bottom, zero_division, type(self).__name__)
        if self.average == "weighted":
            return weighted_mean(scores, counts.tp + counts.fn)
        if self.average != "macro":
            return scores
        if zero_division != zero_division:
            return weighted_mean(scores, np.ones(1))
        return np.asarray(scores.sum(axis=-1, keepdims=True) / scores.shape[-1])

    def _of_rows(self, rows: Outcomes, weights: Floats, zero_division: ZeroDivision) -> Floats:
        if self.average == "micro":
            return self._scores(Outcomes(*(weights * count for count in rows)), zero_division)
        scores = divide(*self._ratio(rows), zero_division, type(self).__name__)
        return weighted_mean(scores, weights)

    @property
    def _reads_rows(self) -> bool:
        return self.multilabel and self.average in ("micro", "samples")

    def _compute(self, states: Bundle) -> float | dict[Label, float]:
        return self._result(states, self.zero_division)

    def _reader(self, states: Bundle) -> Callable[[], Any]:
        if self.average is None or (self.labels and self.average != "binary"):
            return super()._reader(states)
        pairs, ratio = cast(LivePairs, states[self._pairs]), cast(Any, self._ratio)
        label: Any = self._positive(self._table(states)) if self.average == "binary" else None

        def of_one() -> Any:
            tp = pairs.counts.get((label, label), 0)
            fp, fn = pairs.predicted_sizes.get(label, 0) - tp, pairs.true_sizes.get(label, 0) - tp
            top, bottom = ratio(_new(Outcomes, (tp, fp, fn, pairs.total - tp - fp - fn)))
            return top / bottom if bottom else self._compute(states)

        def of_all() -> Any:
            total, tops, bottoms, supports = pairs.total, [], [], []
            for tp, fp, fn in pairs.outcomes():
                top, bottom = ratio(_new(Outcomes, (tp, fp, fn, total - tp - fp - fn)))
                tops.append(top)
                bottoms.append(bottom)
                supports.append(tp + fn)
            if self.average == "micro":
                tops, bottoms = [added(tops)], [added(bottoms)]
            counted = len(tops)
            if not all(bottoms):
                fill = stand_in(self.zero_division, type(self).__name__)
                for place in [place for place, bottom in enumerate(bottoms) if not bottom]:
                    tops[place], bottoms[place] = fill, 1
                    if fill != fill:  # it is left out
                        tops[place], total, counted = 0, total - supports[place], counted - 1
                if not (total and counted):
                    return self._compute(states)
            scores = map(operator.truediv, tops, bottoms)
            if self.average == "weighted":
                return added(map(operator.mul, scores, supports)) / total
            return added(scores) / counted

        return of_all if label is None else of_one

    def _defined_numbers(self, states: Bundle) -> Any:
        is_one_ratio = self.average in ("binary", "micro", None)
        return (
            self._result(states, math.nan)
            if is_one_ratio and self.zero_division == "warn"
            else None
        )

    def _result(self, states: Bundle, zero_division: ZeroDivision) -> float | dict[Label, float]:
        if self._reads_rows:
            rows, weights = self._rows(states)
            if not weights.any():
                return math.nan
            return self._of_rows(rows, weights, zero_division).item()
        labels, counts = self._counts(states)
        if counts is None:
            return math.nan if self.average else dict.fromkeys(labels, math.nan)
        scores = self._scores(counts, zero_division)
        return scores.item() if self.average else dict(zip(labels, scores.tolist(), strict=True))

    def _interval(self, states: Bundle, level: float) -> Any:
        fill = 0.0 if self.zero_division == "warn" else self.zero_division
        if self._reads_rows:
            undefined = math.nan if self.average == "micro" else fill
            return self._row_limits(states, partial(self._of_rows, zero_division=undefined), level)
        labels, counts = self._counts(states)
        if counts is None:
            unknown = (math.nan, math.nan)
            return unknown if self.average else dict.fromkeys(labels, unknown)
        counts = Outcomes(counts.tp, counts.fp, counts.fn, counts.tn)
        if self.average is None:
            return by_label(labels, self._limits_of_each(counts, level))
        if len(labels) == 1 or self.average in self._proportions:
            return as_pair(self._limits_of_each(counts.pooled(), level))
        limits = self._limits_of_average(states, labels, counts, fill, level)
        if self.average != "macro":
            return limits
        are_all = bool(self.multilabel or self.labels)
        return trust.with_unseen_classes(limits, self._class_sizes(counts), are_all=are_all)

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        labels, counts = ((), None) if self._reads_rows else self._counts(states)
        if counts is None:
            return {}
        if self.average in self._proportions:
            top, bottom = self._ratio(counts)
            if self.average is None:
                return trust.of_proportions(labels, top, bottom - top)
            return trust.of_whole(trust.of_proportion(top.sum(), (bottom - top).sum()))
        if self.average not in ("macro", "weighted"):
            return {}
        weights = counts.tp + counts.fn if self.average == "weighted" else None
        return trust.of_whole(trust.of_classes(self._class_sizes(counts), weights))

    def _limits_of_average(
        self, states: Bundle, labels: Sequence[Label], counts: Outcomes, fill: float, level: float
    ) -> tuple[float, float]:
        if self.multilabel:
            effective = np.ravel(counts) / self._design_effect(counts, *self._rows(states))
            return as_pair(self._limits_of_columns(effective, fill, level))
        table = self._table(states)
        positions = positions_of(labels, table.labels)

        def formula(tables: ConfusionTable) -> Floats:
            return self._scores(Outcomes.at(tables, positions) if self.labels else tables, fill)

        return as_pair(table_limits(table, formula, level))

    def _limits_of_each(self, counts: Outcomes, level: float) -> LimitArrays:
        if self._proportions:
            top, bottom = self._ratio(counts)
            return proportion(top, bottom - top, level)
        tables, positions = np.unique(np.column_stack(counts), axis=0, return_inverse=True)
        limits = np.array([self._limits_of_columns(table, math.nan, level) for table in tables])
        return limits[positions.ravel(), 0, 0], limits[positions.ravel(), 1, 0]

    def _limits_of_columns(self, counts: Floats, fill: float, level: float) -> LimitArrays:
        """Resample independent two-by-two tables, given as all their TP, then FP, FN and TN."""

        def formula(tables: Floats) -> Floats:
            return self._scores(Outcomes(*tables.reshape(len(tables), 4, -1).swapaxes(0, 1)), fill)

        return resampled(formula, counts, level)

    def _design_effect(self, labels: Outcomes, rows: Outcomes, weights: Floats) -> float:
        """Return how many times the micro average's variance exceeds that of independent labels."""
        top, bottom = (part.sum() for part in self._ratio(labels))

        def residuals(counts: Outcomes) -> Floats:
            numerator, denominator = self._ratio(counts)
            return np.asarray(numerator - denominator * (top / bottom if bottom else 0.0))

        together = (weights * residuals(rows) ** 2).sum()
        apart = (np.sum(labels, axis=1) * residuals(Outcomes(*np.eye(4))) ** 2).sum()
        apart -= (residuals(labels) ** 2).sum() / weights.sum()
        return float(np.clip(together / apart, 1, len(labels.tp))) if apart > 0 else 1.0
