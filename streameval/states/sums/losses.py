"""The per-row losses of a regression, in forms that do not cancel."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from streameval.arrays import Floats
from streameval.inputs.batch import Batch, outputs
from streameval.states.base import ANY_NUMBER, Range
from streameval.states.sums.terms import EPSILON, Term, elementwise

_SERIES_REACH = 0.1
_SERIES_TERMS = 10  # the next is below 1e-17 of the sum within that reach


@dataclass(frozen=True)
class Loss(Term):
    """A term of the truth and the prediction that is never negative."""

    @property
    def is_signed(self) -> bool:
        return False

    def check(self, batch: Batch, name: str, values: Floats) -> None:
        """Refuse an argument's values outside the loss's domain."""

    @abstractmethod
    def loss(self, truth: Floats, prediction: Floats) -> Floats:
        """Return the loss of each element."""

    def compute(self, batch: Batch) -> Floats:
        for name in ("y_true", "y_pred"):
            self.check(batch, name, outputs(batch, name))
        return self.loss(outputs(batch, "y_true"), outputs(batch, "y_pred"))


@dataclass(frozen=True)
class RelativeError(Loss):
    """|y - ŷ| / |y|, where |y| counts as at least epsilon."""

    def loss(self, truth: Floats, prediction: Floats) -> Floats:
        errors: Floats = np.abs(truth - prediction)
        errors /= np.maximum(np.abs(truth), EPSILON)
        return errors


@dataclass(frozen=True)
class SymmetricRelativeError(Loss):
    """2 |y - ŷ| / (|y| + |ŷ|), or 0 where both are 0."""

    def loss(self, truth: Floats, prediction: Floats) -> Floats:
        size = np.abs(truth) + np.abs(prediction)
        errors: Floats = 2 * (np.abs(truth - prediction) / np.maximum(size, math.ulp(0)))
        if (huge := np.isinf(size)).any():
            errors[huge] = self.loss(truth[huge] / 2, prediction[huge] / 2)
        return errors


@dataclass(frozen=True)
class SquaredLogError(Loss):
    """(ln(1 + y) - ln(1 + ŷ))², by way of one logarithm of their ratio."""

    def safe_range(self, argument: str) -> Range:
        return (-0.999, ANY_NUMBER[1]) if argument in ("y_true", "y_pred") else ANY_NUMBER

    def check(self, batch: Batch, name: str, values: Floats) -> None:
        if values.min() <= -1:
            batch.refuse(name, values <= -1, "a logarithmic error needs values above -1")

    def loss(self, truth: Floats, prediction: Floats) -> Floats:
        excess = np.abs(truth - prediction) / (1 + np.minimum(truth, prediction))
        return np.square(elementwise(np.log1p, excess))


@dataclass(frozen=True)
class Pinball(Loss):
    """The error, times alpha where the prediction is low and 1 - alpha where it is high."""

    alpha: float

    def loss(self, truth: Floats, prediction: Floats) -> Floats:
        residual = truth - prediction
        return np.maximum(self.alpha * residual, (self.alpha - 1) * residual)


@dataclass(frozen=True)
class Deviance(Loss):
    """The unit deviance of a Tweedie distribution whose power is not 0."""

    power: float

    @property
    def checks_arguments_apart(self) -> bool:
        return abs(self.power) <= 8  # higher powers of the safe range overflow

    def _lowest(self, argument: str) -> float:
        if argument == "y_pred" or (argument == "y_true" and self.power >= 2):
            return math.ulp(0)
        return 0.0 if argument == "y_true" and self.power >= 1 else -math.inf

    def safe_range(self, argument: str) -> Range:
        lowest = self._lowest(argument)
        return 1e-18 if lowest > 0 else max(lowest, ANY_NUMBER[0]), ANY_NUMBER[1]

    def check(self, batch: Batch, name: str, values: Floats) -> None:
        if values.min() < (lowest := self._lowest(name)):
            needed = "values above 0" if lowest else "values of at least 0"
            problem = f"a Tweedie deviance with power={self.power:g} needs {needed}"
            batch.refuse(name, values < lowest, problem)

    def loss(self, truth: Floats, prediction: Floats) -> Floats:
        half = self._closed_form(truth, prediction)
        excess = (truth - prediction) / prediction
        near = np.flatnonzero(np.abs(excess) < _SERIES_REACH / max(1, abs(2 - self.power)))
        half.put(near, self._series(excess.take(near), prediction.take(near)))
        return np.maximum(2 * half, 0.0)

    def _closed_form(self, truth: Floats, prediction: Floats) -> Floats:
        if self.power in (1, 2):
            ratio = truth / prediction
            if self.power == 2:
                return ratio - 1 - elementwise(np.log, ratio)
            # The floor makes 0 ln 0 equal 0.
            return truth * elementwise(np.log, np.maximum(ratio, 1e-300)) - truth + prediction
        one, two = 1 - self.power, 2 - self.power
        half = elementwise(np.power, prediction, one) * (prediction / two - truth / one)
        return half + elementwise(np.power, np.maximum(truth, 0.0), two) / (one * two)

    def _series(self, excess: Floats, prediction: Floats) -> Floats:
        """Expand in L = ln(y / ŷ), for where the closed form cancels.

        With a = 2 - power, half the deviance is ŷ^a times the sum over k >= 2 of
        (1 + a + ... + a^(k-2)) L^k / k!.
        """
        exponent, log_ratio = 2 - self.power, elementwise(np.log1p, excess)
        total = np.zeros_like(excess)
        for k in range(_SERIES_TERMS + 1, 1, -1):
            total *= log_ratio
            total += sum(exponent**j for j in range(k - 1)) / math.factorial(k)
        return total * np.square(log_ratio) * elementwise(np.power, prediction, exponent)
