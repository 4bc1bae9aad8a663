"""Regression metrics that are a mean of the errors, and the base of those on other moments."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar

from streameval.metrics.intervals.delta import (
    powers,
)
from streameval.metrics.means import SumMetric
from streameval.metrics.outputs import OutputMetric
from streameval.metrics.shapes import AnyMultioutput, Multioutput
from streameval.states.bundle import Bundle
from streameval.states.sums.exact import Sum
from streameval.states.sums.terms import (
    ABSOLUTE_ERROR,
    RESIDUAL,
    SQUARED_ERROR,
    TRUTH,
    OutputMean,
)


class RegressionMetric(SumMetric[AnyMultioutput], OutputMetric[AnyMultioutput]):
    """A formula over weighted means, for each output."""

    @property
    def _is_plain_ratio(self) -> bool:
        return self.multioutput in ("uniform_average", "variance_weighted")

    def _in_fractions(self, states: Bundle) -> Any:
        width = len(states[self._sums()[0]].values)
        return self._combined(self._scores(states), width, self._output_weights(states))

    def _output_weights(self, states: Bundle) -> Sequence[Fraction] | None:
        """Return weights for the outputs that come from the data, if any do."""
        return None


class LinearMetric(RegressionMetric[Multioutput]):
    """The mean of one term, so that the outputs' average is a mean over rows too."""

    def _moments(self) -> Sequence[Sum]:
        if self.multioutput == "uniform_average":
            return powers(OutputMean(self._sums()[0].terms[0]))
        return super()._moments()


class Mean(LinearMetric[Multioutput]):
    """Mean: the weighted mean of a value, such as a training loss.

    Exact, in constant memory. It reads the first argument of `update`, which in a suite is
    `y_true`.

    Examples
    --------
    >>> Mean().update(0.5, sample_weight=96).update(1.5, sample_weight=32).result()
    0.75
    """

    higher_is_better: ClassVar[bool | None] = None

    def _sums(self) -> Sequence[Sum]:
        return [Sum((TRUTH,))]


class MeanError(LinearMetric[Multioutput]):
    """Mean error: the bias, positive when the predictions are too high.

    That is the weighted mean of ŷ - y. Exact, in constant memory.

    Examples
    --------
    >>> MeanError().update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    0.25
    """

    higher_is_better: ClassVar[bool | None] = None

    def _sums(self) -> Sequence[Sum]:
        return [Sum((RESIDUAL,))]

    def _ratio(self, weight: Any, *totals: Any) -> tuple[Any, Any]:
        return -totals[0], weight


class MAE(LinearMetric[Multioutput]):
    """Mean absolute error: the mean distance of a prediction from the truth, |y - ŷ|.

    Exact, in constant memory.

    Examples
    --------
    >>> MAE().update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    0.5
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((ABSOLUTE_ERROR,))]


class MSE(LinearMetric[Multioutput]):
    """Mean squared error: the mean of the errors' squares, (y - ŷ)².

    Exact, in constant memory.

    Examples
    --------
    >>> MSE().update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    0.375
    """

    def _sums(self) -> Sequence[Sum]:
        return [Sum((SQUARED_ERROR,))]


class RMSE(RegressionMetric[Multioutput]):
    """Root mean squared error: an error in the truth's units that stresses large misses.

    With several outputs, it is the mean of their roots. Exact, in constant memory.

    Examples
    --------
    >>> RMSE().update([0, 0], [1, 7]).result()
    5.0
    """

    _is_root: ClassVar[bool] = True

    def _sums(self) -> Sequence[Sum]:
        return [Sum((SQUARED_ERROR,))]
