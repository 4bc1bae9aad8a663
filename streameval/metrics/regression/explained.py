"""How much of the truth's variance the predictions explain: R² and its relatives."""

import dataclasses
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar

from streameval.inputs import parameters
from streameval.metrics.arithmetic import Score, rounded, square_root
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.delta import (
    UNDEFINED_LIMITS,
    Limits,
    Moments,
    with_products,
)
from streameval.metrics.regression.errors import RegressionMetric
from streameval.metrics.shapes import AnyMultioutput, Multioutput
from streameval.states.bundle import Bundle
from streameval.states.sums.exact import Sum
from streameval.states.sums.terms import (
    PREDICTION,
    RESIDUAL,
    SQUARED_ERROR,
    TRUTH,
)


class R2(RegressionMetric[AnyMultioutput]):
    """R²: the share of the truth's variance that the predictions account for.

    The coefficient of determination is 1 - mean squared error / variance of y. Exact, in
    constant memory, however far y is from zero. NaN below two rows.

    Parameters
    ----------
    multioutput : {"uniform_average", "raw_values", "variance_weighted"} or sequence of float
        Average the outputs' scores, return them as an array, weigh them by the variance of
        each one's truth, or average them with these weights.
    force_finite : bool
        For a constant y, give 1 if the predictions are perfect and 0 if not, in place of
        NaN and -inf.

    Examples
    --------
    >>> y = np.arange(4) + 1e9
    >>> R2().update(y, y + 0.5).result()
    0.8
    """

    _range = (-math.inf, 1.0)
    higher_is_better: ClassVar[bool | None] = True
    _averages: ClassVar[tuple[str, ...]] = (*RegressionMetric._averages, "variance_weighted")
    _fewest_rows: ClassVar[int] = 2

    force_finite: bool = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(force_finite=parameters.flag("force_finite", self.force_finite))

    def _sums(self) -> Sequence[Sum]:
        return [Sum((TRUTH,)), Sum((TRUTH, TRUTH)), Sum((SQUARED_ERROR,))]

    def _ratio(self, weight: Any, *totals: Any) -> tuple[Any, Any]:
        spread = weight * totals[1] - totals[0] * totals[0]
        return spread - weight * totals[2], spread

    def _variance_and_unexplained(self, *means: Fraction) -> tuple[Fraction, Fraction]:
        explained, variance = self._ratio(1, *means)
        return max(variance, Fraction(0)), max(variance - explained, Fraction(0))

    def _formula(self, *means: Fraction) -> Score:
        variance, unexplained = self._variance_and_unexplained(*means)
        if variance:
            return 1 - unexplained / variance
        if self.force_finite:
            return Fraction(not unexplained)
        return -math.inf if unexplained else math.nan

    def _unexplained_gradient(self, *means: Fraction) -> list[Fraction]:
        """Return the slopes of the unexplained part along the means after the truth's two."""
        return [Fraction(1)]

    def _moments(self) -> Sequence[Sum]:
        return with_products(self._sums())

    def _limits(self, moments: Moments) -> Limits:
        """Work on ln(1 - R²), which is less skewed and keeps the limits below 1."""
        means = [moments.means[spec] for spec in self._sums()]
        variance, unexplained = self._variance_and_unexplained(*means)
        if not (squares := self._squares(moments)):
            return (1.0, 1.0) if variance else UNDEFINED_LIMITS
        gradient = [2 * means[0] / variance, -1 / variance]
        gradient += [slope / unexplained for slope in self._unexplained_gradient(*means)]
        margin = moments.margin(self._sums(), gradient) * squares.stretch
        factor = Fraction(math.exp(min(margin, 700)))
        return 1 - unexplained / variance * factor, 1 - unexplained / variance / factor

    def _squares(self, moments: Moments) -> trust.Squares | None:
        means = [moments.means[spec] for spec in self._sums()]
        variance, unexplained = self._variance_and_unexplained(*means)
        if not variance or not unexplained:
            return None
        slopes = [slope / unexplained for slope in self._unexplained_gradient(*means)]
        return _squares(moments, moments.variance(self._sums()[2:], slopes))

    def _doubt_of_limits(self, moments: Moments) -> str | None:
        return squares.doubt if (squares := self._squares(moments)) else trust.NO_SPREAD

    def _output_weights(self, states: Bundle) -> Sequence[Fraction] | None:
        if self.multioutput != "variance_weighted":
            return None
        variances = [_variance(*means[:2]) for means in self._means(states)]
        return variances if any(variances) else None


class AdjustedR2(R2[AnyMultioutput]):
    """Adjusted R²: R² with a penalty for the number of features.

    That is 1 - (1 - R²)(n - 1) / (n - n_features - 1), where n is the number of rows, whatever
    their weights, and the result is NaN until it passes `n_features` + 1. Exact, in constant
    memory.

    Parameters
    ----------
    n_features : int
        The number of the model's features, without the intercept.

    Examples
    --------
    >>> AdjustedR2(n_features=1).update([0, 1, 2, 3], [0.5, 1.5, 2.5, 3.5]).result()
    0.7
    """

    _is_plain_ratio = False

    n_features: int = dataclasses.field(kw_only=False)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(n_features=parameters.integer("n_features", self.n_features, 0))

    def _rescaled(self, score: Score, states: Bundle) -> Score:
        freedom = self._count(states) - 1
        if freedom <= self.n_features:
            return math.nan
        return 1 - (1 - score) * Fraction(freedom, freedom - self.n_features)


class ExplainedVariance(R2[AnyMultioutput]):
    """Explained variance: R² that forgives a constant bias.

    That is 1 - variance of (y - ŷ) / variance of y. Exact, in constant memory, however large
    the bias.

    Examples
    --------
    >>> ExplainedVariance().update([0, 1, 2, 3], [10, 11, 12, 13]).result()
    1.0
    """

    _fewest_rows: ClassVar[int] = 1

    def _sums(self) -> Sequence[Sum]:
        return [Sum((TRUTH,)), Sum((TRUTH, TRUTH)), Sum((RESIDUAL,)), Sum((RESIDUAL, RESIDUAL))]

    def _ratio(self, weight: Any, *totals: Any) -> tuple[Any, Any]:
        spread = weight * totals[1] - totals[0] * totals[0]
        return spread - (weight * totals[3] - totals[2] * totals[2]), spread

    def _unexplained_gradient(self, *means: Fraction) -> list[Fraction]:
        return [-2 * means[2], Fraction(1)]


class PearsonCorrelation(RegressionMetric[Multioutput]):
    """Pearson correlation: the linear correlation of truth and prediction, from -1 to 1.

    It is NaN if either is constant. Exact, in constant memory, however far the values are from
    zero.

    Examples
    --------
    >>> PearsonCorrelation().update([1, 2, 3, 4], [1, 3, 2, 4]).result()
    0.8
    """

    _range = (-1.0, 1.0)
    higher_is_better: ClassVar[bool | None] = True
    _is_plain_ratio = False

    def _sums(self) -> Sequence[Sum]:
        y, p = TRUTH, PREDICTION
        return [Sum((y,)), Sum((y, y)), Sum((p,)), Sum((p, p)), Sum((y, p))]

    def _formula(self, *means: Fraction) -> Score:
        y, yy, p, pp, yp = means
        spread = square_root(_variance(y, yy) * _variance(p, pp))
        return max(Fraction(-1), min(Fraction(1), (yp - y * p) / spread)) if spread else math.nan

    def _moments(self) -> Sequence[Sum]:
        return with_products(self._sums())

    def _limits(self, moments: Moments) -> Limits:
        """Work on Fisher's atanh(r), with a variance that assumes no normality."""
        y, yy, p, pp, yp = means = [moments.means[spec] for spec in self._sums()]
        r = rounded(self._formula(*means))
        if not (abs(r) < 1 and (squares := self._squares(moments))):
            return r, r
        # Every slope has the inexact root as a common factor, so large means still cancel.
        of_y, of_p = (yp - y * p) / _variance(y, yy), (yp - y * p) / _variance(p, pp)
        slopes = [of_y * y - p, -of_y / 2, of_p * p - y, -of_p / 2, Fraction(1)]
        scale = square_root(_variance(y, yy) * _variance(p, pp)) * (1 - of_y * of_p)
        margin = moments.margin(self._sums(), [slope / scale for slope in slopes])
        margin *= squares.stretch
        return math.tanh(math.atanh(r) - margin), math.tanh(math.atanh(r) + margin)

    def _squares(self, moments: Moments) -> trust.Squares | None:
        """The errors are those of the best straight line from the prediction to the truth."""
        y, yy, p, pp, yp = (moments.means[spec] for spec in self._sums())
        slope = (yp - y * p) / (_variance(p, pp) or 1)
        offset, unexplained = y - slope * p, _variance(y, yy) - slope * (yp - y * p)
        if unexplained <= 0:
            return None
        square = [-2 * offset, Fraction(1), 2 * offset * slope, slope**2, -2 * slope]
        return _squares(moments, moments.variance(self._sums(), square) / unexplained**2)

    def _doubt_of_limits(self, moments: Moments) -> str | None:
        return squares.doubt if (squares := self._squares(moments)) else trust.NO_SPREAD


def _squares(moments: Moments, of_errors: Fraction) -> trust.Squares:
    """Judge a truth that varies, beside squared errors of this variance over their squared mean."""
    y, yy = sums = [Sum((TRUTH,)), Sum((TRUTH, TRUTH))]
    variance = moments.covariance(y, y)
    of_truth = moments.variance(sums, [-2 * moments.means[y] / variance, 1 / variance])
    # Only with two values is y² a straight line in y.
    is_binary = moments.covariance(y, yy) ** 2 == variance * moments.covariance(yy, yy)
    return trust.Squares(rounded(of_truth), rounded(of_errors), rounded(moments.size), is_binary)


def _variance(mean: Fraction, mean_square: Fraction) -> Fraction:
    return max(mean_square - mean**2, Fraction(0))
