"""Regression metrics: formulas over exact sums, evaluated in rational arithmetic."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.metrics.arithmetic import rounded, square_root
from streameval.metrics.base import Metric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sums import WEIGHT, Sum
from streameval.states.terms import ABSOLUTE_ERROR, SQUARED_ERROR, TRUTH


class RegressionMetric(Metric[Any]):
    """A formula over weighted means, for each output.

    Parameters
    ----------
    multioutput : {"uniform_average", "raw_values"} or sequence of float
        Average the outputs' scores, return them as an array, or average them with weights.
    """

    higher_is_better: ClassVar[bool | None] = False
    _averages: ClassVar[tuple[str, ...]] = ("uniform_average", "raw_values")
    _fewest_rows: ClassVar[int] = 1

    multioutput: str | Sequence[float] = "uniform_average"

    @abstractmethod
    def _sums(self) -> Sequence[Sum]:
        """Declare the sums whose means `_formula` takes."""

    def _formula(self, *means: Fraction) -> Fraction | float:
        """Return one output's score. A float stands for NaN or an infinity."""
        return means[0]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.multioutput, str):
            parameters.choice("multioutput", self.multioutput, *self._averages)
            return
        given = parameters.sequence("multioutput", self.multioutput)
        self._set(multioutput=tuple(parameters.number("each of multioutput", w, 0) for w in given))
        if not any(self.multioutput):
            raise InputError("the weights in multioutput cannot all be zero")

    def _specs(self) -> Iterable[Spec[Any]]:
        return WEIGHT, *self._sums()

    def _means(self, states: Bundle) -> list[tuple[Fraction, ...]]:
        """Return the declared means for each output, or nothing if they are undefined."""
        weight = sum(states[WEIGHT].totals())
        if not weight or self._count(states) < self._fewest_rows:
            return []
        means = ([total / weight for total in states[spec].totals()] for spec in self._sums())
        return list(zip(*means, strict=True))

    def _output_weights(self, means: list[tuple[Fraction, ...]]) -> list[Fraction]:
        if isinstance(self.multioutput, str):
            return [Fraction(1)] * len(means)
        if len(self.multioutput) != len(means):
            raise InputError(
                f"multioutput has {len(self.multioutput)} weights for {len(means)} output(s)"
            )
        return [Fraction(weight) for weight in self.multioutput]

    def _compute(self, states: Bundle) -> Any:
        means = self._means(states)
        scores = [self._formula(*output) for output in means]
        if self.multioutput == "raw_values":
            width = len(states[self._sums()[0]].values) or 1
            return np.array([rounded(score) for score in scores] or [math.nan] * width)
        if not scores:
            return math.nan
        if len(scores) == 1 and isinstance(self.multioutput, str):
            return rounded(scores[0])
        return _weighted_mean(scores, self._output_weights(means))


def _weighted_mean(scores: list[Fraction | float], weights: list[Fraction]) -> float:
    pairs = list(zip(scores, weights, strict=True))
    if special := [s * bool(w) for s, w in pairs if isinstance(s, float) and not math.isfinite(s)]:
        return sum(special)
    total = sum(weights)
    # Rounding each share first keeps denominators from growing with the number of outputs.
    shares = [rounded(Fraction(score) * weight / total) for score, weight in pairs]
    return math.fsum(shares) if all(map(math.isfinite, shares)) else sum(shares)


class MAE(RegressionMetric):
    """Mean absolute error: the weighted mean of |y - ŷ|.

    Exact, in constant memory. It takes `multioutput=`.

    Examples
    --------
    >>> MAE().update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    0.5
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((ABSOLUTE_ERROR,))]


class MSE(RegressionMetric):
    """Mean squared error: the weighted mean of (y - ŷ)².

    Exact, in constant memory. It takes `multioutput=`.

    Examples
    --------
    >>> MSE().update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    0.375
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((SQUARED_ERROR,))]


class RMSE(RegressionMetric):
    """Root mean squared error. With several outputs, the mean of their roots.

    Exact, in constant memory. It takes `multioutput=`.

    Examples
    --------
    >>> RMSE().update([0, 0], [1, 7]).result()
    5.0
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((SQUARED_ERROR,))]

    def _formula(self, *means: Fraction) -> Fraction | float:
        return square_root(means[0])


class R2(RegressionMetric):
    """Coefficient of determination: 1 - mean squared error / variance of y.

    Exact, in constant memory, however far y is from zero. NaN below two rows.

    Parameters
    ----------
    multioutput : {"uniform_average", "raw_values", "variance_weighted"} or sequence of float
        How to combine several outputs.
    force_finite : bool
        For a constant y, give 1 if the predictions are perfect and 0 if not, in place of
        NaN and -inf.

    Examples
    --------
    >>> y = np.arange(4) + 1e9
    >>> R2().update(y, y + 0.5).result()
    0.8
    """

    higher_is_better: ClassVar[bool | None] = True
    _averages: ClassVar[tuple[str, ...]] = (*RegressionMetric._averages, "variance_weighted")
    _fewest_rows: ClassVar[int] = 2

    force_finite: bool = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(force_finite=parameters.flag("force_finite", self.force_finite))

    def _sums(self) -> Sequence[Sum]:
        return [Sum((TRUTH,)), Sum((TRUTH, TRUTH)), Sum((SQUARED_ERROR,))]

    def _unexplained(self, *means: Fraction) -> Fraction:
        return means[2]

    def _formula(self, *means: Fraction) -> Fraction | float:
        variance, unexplained = _variance(means), self._unexplained(*means)
        if variance:
            return 1 - unexplained / variance
        if self.force_finite:
            return Fraction(not unexplained)
        return -math.inf if unexplained else math.nan

    def _output_weights(self, means: list[tuple[Fraction, ...]]) -> list[Fraction]:
        variances = [_variance(output) for output in means]
        if self.multioutput == "variance_weighted" and any(variances):
            return variances
        return super()._output_weights(means)


def _variance(means: Sequence[Fraction]) -> Fraction:
    return max(means[1] - means[0] ** 2, Fraction(0))
