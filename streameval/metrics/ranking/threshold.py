"""The best point on the curves, for an aim or under a condition."""

import math
from collections.abc import Mapping
from dataclasses import field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.arrays import Floats, Mask
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.metrics.base import ADDED_LATER
from streameval.metrics.estimate import WIDE_BOUNDS
from streameval.metrics.ranking.areas import from_the_top
from streameval.metrics.ranking.base import ColumnMetric
from streameval.metrics.ranking.roc import OperatingPoints
from streameval.metrics.shapes import Classes, Flag
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins

_ROUNDING = 1e-14  # fractional weights must not decide a tie by the order in which they came
_CONDITIONS = ("min_precision", "min_recall", "max_fpr")
_COSTS = ("fp_cost", "fn_cost")


class OperatingPoint(NamedTuple):
    """The result of `BestThreshold`: the scores of predicting `score >= threshold`."""

    threshold: float
    precision: float
    recall: float
    f1: float


_NO_POINT = OperatingPoint(math.nan, math.nan, math.nan, math.nan)


def _rates(false: Floats, true: Floats) -> tuple[Floats, Floats]:
    """Return the precision and the recall of points, of which the last flags every positive."""
    with np.errstate(invalid="ignore"):
        return true / (true + false), true / true[-1]


class BestThreshold(ColumnMetric[OperatingPoint, Classes, Flag]):
    """Best threshold: the one with the highest F1, or the best that meets a condition.

    The candidates are the points of `PrecisionRecallCurve`, so the three scores are exact for
    the threshold given. All four are NaN if no row is positive, or no threshold meets the
    condition. It shares the histogram of `ROCAUC`, and warns if a threshold inside one of its
    bins could be better by more than 0.01.

    Give at most one condition (`min_precision`, `min_recall` or `max_fpr`) and one aim (`beta`
    or the costs). With both, it finds the best for the aim among those that meet the condition.

    Parameters
    ----------
    min_precision : float, optional
        Instead, find the highest recall with at least this precision.
    min_recall : float, optional
        Instead, find the highest precision with at least this recall.
    max_fpr : float, optional
        Instead, find the highest recall with at most this false positive rate.
    beta : float, optional
        Find the highest F-beta. The result's `f1` is still F1.
    fp_cost : float, optional
        Find the lowest total cost, where a false positive costs this much. If it is cheapest
        to flag nothing, the threshold lies just above all scores, and the precision is NaN.
    fn_cost : float, optional
        The same for a false negative. Of the two costs, one that is left out is 1.

    Returns
    -------
    OperatingPoint or dict
        `result()` is the numbers `threshold, precision, recall, f1`. Per-class scores give
        {label: point}.

    Examples
    --------
    >>> BestThreshold(min_precision=0.9).update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    OperatingPoint(threshold=0.8, precision=1.0, recall=0.5, f1=0.666...)
    """

    higher_is_better: ClassVar[bool | None] = None

    min_precision: float | None = None
    min_recall: float | None = None
    max_fpr: float | None = field(default=None, metadata=ADDED_LATER)
    beta: float | None = field(default=None, metadata=ADDED_LATER)
    fp_cost: float | None = field(default=None, metadata=ADDED_LATER)
    fn_cost: float | None = field(default=None, metadata=ADDED_LATER)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        conditions, aims = (self._given(*names) for names in (_CONDITIONS, ("beta", *_COSTS)))
        for rivals in (conditions, aims if "beta" in aims else []):
            if len(rivals) > 1:
                raise InputError(f"pass {rivals[0]}= or {rivals[1]}=, not both")
        for name in conditions + aims:
            most = 1 if name in conditions else math.inf
            self._set(**{name: parameters.number(name, getattr(self, name), 0, most)})
        if self.fp_cost == self.fn_cost == 0:
            raise InputError("fp_cost and fn_cost cannot both be zero")

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _candidates(self, bins: Bins) -> OperatingPoints:
        points = OperatingPoints.of(bins, self.thresholds)
        thresholds, false, true = (part[points.true_positives > 0] for part in points)
        # Below the lowest edge a curve has -inf, which `threshold=` does not take.
        found = OperatingPoints(
            np.where(np.isinf(thresholds), bins.low[0], thresholds), false, true
        )
        if not self._given(*_COSTS):
            return found
        nothing = math.nextafter(bins.high[-1], math.inf), 0.0, 0.0
        return OperatingPoints(*map(np.append, nothing, found))

    def _aim(self, false: Floats, true: Floats, negatives: float) -> Floats:
        """Return how well each point serves, from 0 to 1."""
        positives = true[-1]
        if self._given(*_COSTS):
            costs = [1.0 if cost is None else cost for cost in (self.fp_cost, self.fn_cost)]
            on_fp, on_fn = (cost / max(costs) for cost in costs)
            cost = on_fp * false + on_fn * (positives - true)
            blind = min(on_fp * negatives, on_fn * positives) or cost.max() or 1.0  # all or nothing
            return np.asarray(blind / (blind + cost))
        beta = 1.0 if self.beta is None else self.beta
        on_fp, on_fn = (1.0, beta**2) if beta <= 1 else (beta**-2, 1.0)
        return np.asarray((on_fp + on_fn) * true / (on_fp * (true + false) + on_fn * positives))

    def _merits(self, false: Floats, true: Floats, negatives: float) -> tuple[Mask, Floats]:
        """Return which points meet the condition, and what is to be highest among those."""
        precision, recall = _rates(false, true)
        meets, merit = np.ones(len(true), bool), None
        if self.min_precision is not None:
            meets, merit = precision >= self.min_precision - _ROUNDING, recall
        elif self.min_recall is not None:
            meets, merit = recall >= self.min_recall - _ROUNDING, precision
        elif self.max_fpr is not None:
            meets, merit = false <= self.max_fpr * negatives * (1 + _ROUNDING), recall
        if merit is None or self._given("beta", *_COSTS):
            merit = self._aim(false, true, negatives)
        return meets, merit

    def _shortfall(self, bins: Bins) -> float:
        """Return the most that a threshold inside a bin could gain: with its positives on top."""
        is_mixed = ((bins.low != bins.high) & (bins.positives > 0))[::-1]
        if not is_mixed.any():
            return 0.0
        (false, true), (_, *found) = from_the_top(bins), self._candidates(bins)
        hoped = false[:-1][is_mixed], true[1:][is_mixed]
        all_false, all_true = map(np.append, hoped, found)
        meets, merit = self._merits(all_false, all_true, float(false[-1]))
        merit = np.where(meets, merit, 0.0)
        return float(merit.max() - merit[is_mixed.sum() :].max())

    def _gap(self, states: Bundle) -> float:
        shortfalls = map(self._shortfall, states[self._histogram].columns())
        return max([super()._gap(states), *(each for each in shortfalls if each > WIDE_BOUNDS)])

    def _best(self, bins: Bins) -> OperatingPoint:
        if not bins.positives.any():
            return _NO_POINT
        if not self.thresholds and (gap := self._shortfall(bins)) > WIDE_BOUNDS:
            self._warn_of_bins(gap, "allow for a better threshold inside one")
        thresholds, false, true = self._candidates(bins)
        meets, merit = self._merits(false, true, float(bins.negatives.sum()))
        if not meets.any():
            return _NO_POINT
        (precision, recall), f1 = _rates(false, true), 2 * true / (true + false + true[-1])
        # Of equal precisions take the most recall; otherwise, the highest threshold.
        tied = np.flatnonzero(meets & (merit >= merit[meets].max() * (1 - _ROUNDING)))
        is_by_precision = self.min_recall is not None and not self._given("beta", *_COSTS)
        best = tied[recall[tied].argmax()] if is_by_precision else tied[0]
        return OperatingPoint(*(float(part[best]) for part in (thresholds, precision, recall, f1)))

    def _compute(self, states: Bundle) -> Any:
        return self._by_class(states, self._best)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        return self._named_numbers(states, lambda bins: self._best(bins)._asdict())

    def _is_setting(self, part: Any) -> bool:
        return str(part).endswith("threshold")
