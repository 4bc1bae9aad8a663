"""How well probabilities match the frequencies that they claim."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.inputs import parameters
from streameval.metrics.arithmetic import rounded
from streameval.metrics.base import R_co
from streameval.metrics.probability.scores import ProbabilityMetric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sums.calibration import MAX_BINS, Bin, CalibrationBins


class BinnedMetric(ProbabilityMetric[R_co]):
    """A metric on how often the rows in each bin of probability came true.

    Parameters
    ----------
    n_bins : int
        The number of equal bins over [0, 1].
    """

    n_bins: int

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(n_bins=parameters.integer("n_bins", self.n_bins, 1, MAX_BINS))

    def _specs(self) -> Iterable[Spec[Any]]:
        return [CalibrationBins(self._reading(), self.n_bins)]

    def _bins(self, states: Bundle) -> list[Bin]:
        return states[CalibrationBins(self._reading(), self.n_bins)].occupied()


def _calibration_error(bins: list[Bin], norm: str) -> float:
    if not bins:
        return math.nan
    gaps = [abs(observed - predicted) for _, observed, predicted in bins]
    if norm == "max":
        return float(max(gaps))
    total = sum((weight for weight, _, _ in bins), Fraction(0))
    shares = [weight / total for weight, _, _ in bins]
    if norm == "l1":
        return float(sum(share * gap for share, gap in zip(shares, gaps, strict=True)))
    return math.sqrt(math.fsum(share * gap**2 for share, gap in zip(shares, gaps, strict=True)))


class CalibrationError(BinnedMetric[float]):
    """Calibration error: how far the probabilities are from the observed frequencies.

    With per-class scores it judges each row's highest probability, unless `pos_label=` picks a
    class. Exact for its bins, in memory that grows with their number.

    Parameters
    ----------
    norm : {"l1", "l2", "max"}
        The weighted mean of the bins' gaps (the expected calibration error), their root
        mean square, or the largest.

    Examples
    --------
    >>> CalibrationError(n_bins=2).update([0, 0, 1, 1], [0.25, 0.25, 0.75, 1.0]).result()
    0.1875
    """

    _range = (0.0, 1.0)

    n_bins: int = 15
    norm: Literal["l1", "l2", "max"] = "l1"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("norm", self.norm, "l1", "l2", "max")

    def _compute(self, states: Bundle) -> float:
        return _calibration_error(self._bins(states), self.norm)


class Calibration(NamedTuple):
    """The result of `CalibrationCurve`."""

    prob_true: Floats
    prob_pred: Floats


class CalibrationCurve(BinnedMetric[Calibration]):
    """Calibration curve: the observed frequency and the mean probability in each bin.

    It reads scores as `CalibrationError` does, and shares that metric's state at equal `n_bins`.

    Returns
    -------
    Calibration
        `result()` is the arrays `prob_true, prob_pred`, with a point for each occupied bin.

    Examples
    --------
    >>> curve = CalibrationCurve(n_bins=2).update([0, 0, 1, 1], [0.25, 0.25, 0.75, 1.0])
    >>> curve.result()
    Calibration(prob_true=array([0., 1.]), prob_pred=array([0.25 , 0.875]))
    >>> curve.support()
    array([2., 2.])
    """

    higher_is_better: ClassVar[bool | None] = None

    n_bins: int = 5

    def _compute(self, states: Bundle) -> Calibration:
        bins = self._bins(states)
        return Calibration(
            np.array([float(observed) for _, observed, _ in bins]),
            np.array([float(predicted) for _, _, predicted in bins]),
        )

    def support(self) -> Floats:
        """Return the number of rows, or their weight, behind each point of the curve."""
        return np.array([rounded(weight) for weight, _, _ in self._read(self._bins)])

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        return {"error": _calibration_error(self._bins(states), "l1")}
