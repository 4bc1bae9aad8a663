"""Metrics that forecasters use: of the error by volume, and of predicted limits."""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any, ClassVar

from streameval.inputs.form import Form
from streameval.messages import remedy
from streameval.metrics.arithmetic import Score, rounded
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import as_pair, proportion
from streameval.metrics.intervals.delta import UNDEFINED_LIMITS, Limits, Moments, joint_powers
from streameval.metrics.regression.errors import RegressionMetric
from streameval.metrics.shapes import Multioutput
from streameval.metrics.with_interval import OwnIntervalMetric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sums.exact import Sum
from streameval.states.sums.spans import Covered, Crossed
from streameval.states.sums.terms import ABSOLUTE_ERROR, RESIDUAL, TRUE_SIZE

_COVERED, _CROSSED = Sum((Covered(),)), Sum((Crossed(),))


class WAPE(RegressionMetric[Multioutput], kind="streameval.WAPE"):
    """Weighted absolute percentage error: the total error as a fraction of the total truth.

    That is Σ|y - ŷ| / Σ|y|. Unlike `MAPE`, it takes a truth of 0 like any other, and is NaN only
    if all are 0. Exact, in constant memory.

    Examples
    --------
    >>> WAPE().update([0, 100, 300], [20, 120, 240]).result()
    0.25
    """

    _range = (0.0, math.inf)

    def _sums(self) -> Sequence[Sum]:
        return [Sum((ABSOLUTE_ERROR,)), Sum((TRUE_SIZE,))]

    def _ratio(self, weight: Any, *totals: Any) -> tuple[Any, Any]:
        return totals[0], totals[1]

    def _formula(self, *means: Fraction) -> Score:
        return means[0] / means[1] if means[1] else math.nan

    def _moments(self) -> Sequence[Sum]:
        return joint_powers(ABSOLUTE_ERROR, TRUE_SIZE)

    def _excess(self, moments: Moments) -> Moments | None:
        """Return the moments of (error - WAPE × |y|) / mean |y|, whose mean errs as WAPE does."""
        error, size = (moments.means[spec] for spec in self._sums())
        if not size:
            return None
        return moments.of_blend(RESIDUAL, {ABSOLUTE_ERROR: 1 / size, TRUE_SIZE: -error / size**2})

    def _limits(self, moments: Moments) -> Limits:
        if (excess := self._excess(moments)) is None:
            return UNDEFINED_LIMITS
        value = self._formula(*(moments.means[spec] for spec in self._sums()))
        low, high = excess.mean_limits(RESIDUAL)
        return max(value + low, Fraction(0)), value + high

    def _doubt_of_limits(self, moments: Moments) -> str | None:
        if (excess := self._excess(moments)) is None or not (tail := excess.tail(RESIDUAL)):
            return trust.NO_SPREAD
        # The excess can be even while a few rows make up the truth's total.
        of_truth = moments.tail(TRUE_SIZE)
        return tail.doubt or (of_truth.doubt if of_truth else None)


class IntervalCoverage(OwnIntervalMetric, kind="streameval.IntervalCoverage"):
    """Interval coverage: the share of rows whose truth lies within the predicted limits.

    `y_pred` has two columns, the lower and the upper limit, and a truth on a limit is covered.
    Limits that cross cover nothing, and warn. Neither direction is better: the result should
    be near the level that the limits promise. Exact, in constant memory.

    Examples
    --------
    >>> IntervalCoverage().update([1, 2, 3, 9], [[0, 2], [2, 4], [2, 4], [5, 8]]).result()
    0.75
    """

    higher_is_better: ClassVar[bool | None] = None
    _range = (0.0, 1.0)

    def _sums(self) -> Sequence[Sum]:
        return [_COVERED]

    def _specs(self) -> Iterable[Spec[Any]]:
        return *super()._specs(), _CROSSED

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        doubt = "IntervalCoverage counts a row whose limits cross as missed"
        has_crossed = any(any(states[_CROSSED].values) for states in pieces())
        yield doubt + remedy("the lower limit comes first") if has_crossed else None

    def _moments(self) -> Sequence[Sum]:
        return self._sums()

    def _limits(self, moments: Moments) -> Limits:
        return as_pair(proportion(*_hits_and_misses(moments), moments.level))

    def _doubt_of_limits(self, moments: Moments) -> str | None:
        return trust.of_proportion(*_hits_and_misses(moments))


def _hits_and_misses(moments: Moments) -> tuple[float, float]:
    hits = moments.means[_COVERED] * moments.size
    return rounded(hits), rounded(moments.size - hits)
