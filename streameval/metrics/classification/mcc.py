"""The Matthews correlation of true and predicted labels."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from streameval.arrays import Floats
from streameval.metrics.arithmetic import as_integers, rounded_root
from streameval.metrics.base import ADDED_LATER
from streameval.metrics.classification.confusion import (
    ConfusionMetric,
    ConfusionTable,
    all_but_each,
    table_limits,
)
from streameval.metrics.classification.outcomes import (
    ZeroDivision,
    checked_zero_division,
    stand_in,
)
from streameval.metrics.intervals.counts import as_pair
from streameval.states.bundle import Bundle
from streameval.states.stand_ins import LivePairs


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
