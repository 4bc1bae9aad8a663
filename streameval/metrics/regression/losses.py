"""Regression losses other than the absolute and the squared error."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.metrics.regression.errors import LinearMetric, RegressionMetric
from streameval.metrics.shapes import Multioutput
from streameval.states.sums import losses
from streameval.states.sums.exact import Sum
from streameval.states.sums.spans import Pinballs
from streameval.states.sums.terms import SQUARED_ERROR

MAX_POWER = 100


class MAPE(LinearMetric[Multioutput]):
    """Mean absolute percentage error: the mean error as a fraction of the truth.

    That is the weighted mean of |y - ŷ| / |y|. As in scikit-learn, |y| counts as at least
    2.2e-16, so a truth of 0 makes the result huge. Exact, in constant memory.

    Examples
    --------
    >>> MAPE().update([100, 200], [125, 150]).result()
    0.25
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((losses.RelativeError(),))]


class SMAPE(LinearMetric[Multioutput]):
    """Symmetric MAPE: the mean error as a fraction of truth and prediction, from 0 to 2.

    That is the weighted mean of 2|y - ŷ| / (|y| + |ŷ|). A row in which both are 0 has no error.
    Exact, in constant memory.

    Examples
    --------
    >>> SMAPE().update([0, 1], [0, 3]).result()
    0.5
    """

    _highest_term: ClassVar[float] = 2

    def _sums(self) -> Sequence[Sum]:
        return [Sum((losses.SymmetricRelativeError(),))]


class MSLE(LinearMetric[Multioutput]):
    """Mean squared logarithmic error: the mean of (ln(1 + y) - ln(1 + ŷ))².

    Values must be above -1. Exact, in constant memory.

    Examples
    --------
    >>> round(MSLE().update([3, 5, 2.5, 7], [2.5, 5, 4, 8]).result(), 4)
    0.0397
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((losses.SquaredLogError(),))]


class RMSLE(RegressionMetric[Multioutput]):
    """Root mean squared logarithmic error: the root of the mean of (ln(1 + y) - ln(1 + ŷ))².

    With several outputs, it is the mean of their roots. Values must be above -1. Exact, in
    constant memory.

    Examples
    --------
    >>> round(RMSLE().update([3, 5, 2.5, 7], [2.5, 5, 4, 8]).result(), 4)
    0.1993
    """

    _is_root: ClassVar[bool] = True

    def _sums(self) -> Sequence[Sum]:
        return [Sum((losses.SquaredLogError(),))]


class PinballLoss(LinearMetric[Multioutput]):
    """Pinball loss: the error of a quantile forecast, with each side weighed by the quantile.

    That is the weighted mean of max(α(y - ŷ), (α - 1)(y - ŷ)). Exact, in constant memory.

    Parameters
    ----------
    alpha : float or sequence of float
        The quantile that ŷ predicts, from 0 to 1. At 0.5 the loss is half the MAE. With several,
        `y_pred` has a column for each beside one truth, and they count as the outputs.

    Examples
    --------
    >>> PinballLoss(alpha=0.75).update([4, 0], [0, 2]).result()
    1.75
    >>> PinballLoss(alpha=[0.25, 0.75], multioutput="raw_values").update([4], [[2, 5]]).result()
    array([0.5 , 0.25])
    """

    alpha: float | Sequence[float] = 0.5

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.alpha, str) or not np.iterable(self.alpha):
            self._set(alpha=parameters.number("alpha", self.alpha, 0, 1))
        else:
            given = parameters.sequence("alpha", self.alpha)
            self._set(alpha=tuple(parameters.number("each of alpha", a, 0, 1) for a in given))

    def _sums(self) -> Sequence[Sum]:
        if isinstance(self.alpha, Sequence):
            return [Sum((Pinballs(tuple(self.alpha)),))]
        return [Sum((losses.Pinball(self.alpha),))]


class TweedieDeviance(LinearMetric[Multioutput]):
    """Tweedie deviance: the mean deviance under a distribution such as Poisson or gamma.

    Exact, in constant memory.

    Parameters
    ----------
    power : float
        0 is the squared error, 1 the Poisson deviance and 2 the gamma deviance; no
        distribution lies between 0 and 1. Any power but 0 needs ŷ > 0. From 1 it needs
        y >= 0 too, and from 2, y > 0.

    Examples
    --------
    >>> round(TweedieDeviance(power=1).update([2, 0, 1, 4], [0.5, 0.5, 2, 2]).result(), 4)
    1.426
    """

    power: float = 0.0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(power=parameters.number("power", self.power, -MAX_POWER, MAX_POWER))
        if 0 < self.power < 1:
            raise InputError(f"power must be at most 0 or at least 1, not {self.power!r}")

    def _sums(self) -> Sequence[Sum]:
        return [Sum((losses.Deviance(self.power) if self.power else SQUARED_ERROR,))]
