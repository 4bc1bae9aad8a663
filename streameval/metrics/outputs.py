"""The base of the metrics that score each output of a regression."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from streameval.errors import InputError, NoInterval
from streameval.inputs import parameters
from streameval.metrics.arithmetic import Score, rounded
from streameval.metrics.shapes import AnyMultioutput, ShapedMetric


class OutputMetric(ShapedMetric[AnyMultioutput]):
    """A score for each column of the truth.

    Parameters
    ----------
    multioutput : {"uniform_average", "raw_values"} or sequence of float
        Average the outputs' scores, return them as an array, or average them with weights.

    Returns
    -------
    float or ndarray of shape (outputs,)
        `result()` is one number, or with `multioutput="raw_values"` one for each output.
        It is NaN with no rows.
    """

    higher_is_better: ClassVar[bool | None] = False
    _averages: ClassVar[tuple[str, ...]] = ("uniform_average", "raw_values")

    multioutput: AnyMultioutput = "uniform_average"  # type: ignore[assignment]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if isinstance(self.multioutput, str):
            parameters.choice("multioutput", self.multioutput, *self._averages)
            return
        given = parameters.sequence("multioutput", self.multioutput)
        self._set(multioutput=tuple(parameters.number("each of multioutput", w, 0) for w in given))
        if not any(self.multioutput):
            raise InputError("the weights in multioutput cannot all be zero")

    def _combined(
        self, scores: Sequence[Score], width: int = 1, weights: Sequence[Fraction] | None = None
    ) -> Any:
        """Apply `multioutput`. No scores means that all `width` of them are undefined."""
        if self.multioutput == "raw_values":
            return np.array([rounded(score) for score in scores] or [math.nan] * max(width, 1))
        if not scores:
            return math.nan
        if not isinstance(self.multioutput, str):
            if len(self.multioutput) != len(scores):
                raise InputError(
                    f"multioutput has {len(self.multioutput)} weights for {len(scores)} output(s)"
                )
            weights = [Fraction(weight) for weight in self.multioutput]
        if len(scores) == 1:
            return rounded(scores[0])
        return _weighted_mean(scores, weights or [Fraction(1)] * len(scores))

    def _interval_by_output(self, intervals: Sequence[tuple[float, float]]) -> Any:
        """Return the one interval, or {output: interval} for "raw_values"."""
        if self.multioutput == "raw_values":
            return dict(enumerate(intervals or [(math.nan, math.nan)]))
        if len(intervals) > 1:
            raise NoInterval(
                f"{self._signature()} has no interval for its average over outputs; "
                'pass multioutput="raw_values" for one interval an output'
            )
        return intervals[0] if intervals else (math.nan, math.nan)


def _weighted_mean(scores: Sequence[Score], weights: Sequence[Fraction]) -> float:
    pairs = list(zip(scores, weights, strict=True))
    if special := [s * bool(w) for s, w in pairs if isinstance(s, float) and not math.isfinite(s)]:
        return sum(special)
    total = sum(weights)
    # Rounding each share first keeps denominators from growing with the number of outputs.
    shares = [rounded(Fraction(score) * weight / total) for score, weight in pairs]
    return math.fsum(shares) if all(map(math.isfinite, shares)) else sum(shares)
