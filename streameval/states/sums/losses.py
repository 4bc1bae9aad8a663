"""The per-row losses of a regression: their domains, and the steps that compute them."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streameval.arrays import Floats
from streameval.inputs.batch import Batch, outputs
from streameval.inputs.column import Column
from streameval.kernels import losses
from streameval.kernels.formulas import BATCHES, ROWS, Step, Way
from streameval.states.base import ANY_NUMBER, Range
from streameval.states.sums.terms import PREDICTION, TRUTH, TRUTH_AND_PREDICTION, RowReader, Term

_SERIES_REACH = 0.1


@dataclass(frozen=True)
class Loss(Term):
    """A term of the truth and the prediction that is never negative."""

    @property
    def is_signed(self) -> bool:
        return False

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return TRUTH_AND_PREDICTION  # no loss of theirs is finite

    def check(self, batch: Batch, name: str, values: Floats) -> None:
        """Refuse an argument's values outside the loss's domain."""

    @abstractmethod
    def loss(self, way: Way) -> Step:
        """Return the loss as a function of the truth and the prediction."""

    def compute(self, batch: Batch) -> Floats:
        for name in ("y_true", "y_pred"):
            self.check(batch, name, outputs(batch, name))
        values: Floats = self.loss(BATCHES)(outputs(batch, "y_true"), outputs(batch, "y_pred"))
        return values

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        truth, prediction = TRUTH.row_reader(columns), PREDICTION.row_reader(columns)
        if truth is None or prediction is None:
            return None
        loss, infinity = self.loss(ROWS), math.inf

        def read(row: int) -> float:
            value: float = loss(truth(row), prediction(row))
            if value < infinity:
                return value
            raise OverflowError

        return read


@dataclass(frozen=True)
class RelativeError(Loss):
    """The error over the size of the truth."""

    def loss(self, way: Way) -> Step:
        return way.step(losses.relative_error)


@dataclass(frozen=True)
class SymmetricRelativeError(Loss):
    """The error over the mean size of the truth and the prediction."""

    def loss(self, way: Way) -> Step:
        return way.step(losses.symmetric_relative_error)


@dataclass(frozen=True)
class SquaredLogError(Loss):
    """(ln(1 + y) - ln(1 + ŷ))², by way of one logarithm of their ratio."""

    def safe_range(self, argument: str) -> Range:
        return (-0.999, ANY_NUMBER[1]) if argument in ("y_true", "y_pred") else ANY_NUMBER

    def check(self, batch: Batch, name: str, values: Floats) -> None:
        if values.min() <= -1:
            batch.refuse(name, values <= -1, "a logarithmic error needs values above -1")

    def loss(self, way: Way) -> Step:
        growth, log1p = way.step(losses.growth), way.numpy(np.log1p)
        square = way.step(losses.square)
        return lambda y, p: square(log1p(growth(y, p)))


@dataclass(frozen=True)
class Pinball(Loss):
    """The loss whose minimum is at the quantile alpha."""

    alpha: float

    def loss(self, way: Way) -> Step:
        pinball, alpha = way.step(losses.pinball), float(self.alpha)
        return lambda y, p: pinball(y, p, alpha)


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

    @cached_property
    def _series(self) -> tuple[float, ...]:
        """The expansion in L = ln(y / ŷ), for where the closed form cancels, highest order first.

        With a = 2 - power, half the deviance is ŷ^a times the sum over k >= 2 of
        (1 + a + ... + a^(k-2)) L^k / k!.
        """
        return tuple(
            sum((2 - self.power) ** j for j in range(k - 1)) / math.factorial(k)
            for k in range(losses.SERIES_TERMS + 1, 1, -1)
        )

    def loss(self, way: Way) -> Step:
        power, series = float(self.power), self._series
        reach = _SERIES_REACH / max(1, abs(2 - power))
        excess, log1p = way.step(losses.near_excess), way.numpy(np.log1p)
        if power in (1, 2):
            ratio, log = way.step(losses.ratio), way.numpy(np.log)
            deviance = way.step(losses.poisson_deviance if power == 1 else losses.gamma_deviance)
            lowest = 1e-300 if power == 1 else 0.0  # makes 0 ln 0 equal 0
            return lambda y, p: deviance(
                y, p, log(ratio(y, p, lowest)), log1p(excess(y, p, reach)), series
            )
        same, base = way.step(losses.same), way.step(losses.tweedie_base)
        deviance = way.step(losses.tweedie_deviance)
        lower, upper = way.numpy(np.power, 1 - power), way.numpy(np.power, 2 - power)

        def loss(y: Floats, p: Floats) -> object:
            near_log = log1p(excess(y, p, reach))
            powers = lower(same(p)), upper(base(y, p, near_log))
            return deviance(y, p, *powers, near_log, power, series)

        return loss
