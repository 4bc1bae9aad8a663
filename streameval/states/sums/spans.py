"""Terms of a forecast that gives several numbers for one truth: quantiles, or two limits."""

from dataclasses import dataclass

import numpy as np

from streameval.arrays import Floats
from streameval.errors import refusal
from streameval.inputs.batch import Batch, numbers, outputs, wide_prediction, width_of
from streameval.inputs.form import Form
from streameval.kernels.formulas import BATCHES
from streameval.messages import remedy
from streameval.states.sums.losses import Pinball
from streameval.states.sums.terms import Term


def _truth_and_columns(batch: Batch, width: int, meaning: str) -> tuple[Floats, Floats]:
    """Return one truth a row, and a prediction of shape (n, width)."""
    truth = outputs(batch, "y_true")
    if truth.ndim > 1:
        problem = f"has {width_of(truth)} columns where one value a row is expected"
        advice = "for several steps or outputs, pass class_axis=-1 and an axis more in y_pred"
        raise refusal("y_true", problem + remedy(advice))
    if (given := width_of(numbers(batch, "y_pred"))) != width:
        advice = remedy("a single row is update([y], [[...]])") if batch.size == width else ""
        raise refusal("y_pred", f"has {given} column(s), and needs {width}: {meaning}" + advice)
    return truth, wide_prediction(batch).reshape(batch.size, width)


@dataclass(frozen=True)
class Pinballs(Term):
    """The pinball loss of each column of the prediction, at its own quantile."""

    alphas: tuple[float, ...]

    @property
    def is_signed(self) -> bool:
        return False

    def width(self, form: Form) -> int:
        return len(self.alphas)

    def compute(self, batch: Batch) -> Floats:
        truth, quantiles = _truth_and_columns(batch, len(self.alphas), "one for each alpha")
        losses = [
            Pinball(alpha).loss(BATCHES)(truth, np.ascontiguousarray(column))
            for alpha, column in zip(self.alphas, quantiles.T, strict=True)
        ]
        return np.column_stack(losses) if len(losses) > 1 else losses[0]


@dataclass(frozen=True)
class _OfLimits(Term):
    """1 or 0 for a row with a lower and an upper limit."""

    @property
    def is_signed(self) -> bool:
        return False

    def width(self, form: Form) -> int:
        return 1

    def _read(self, batch: Batch) -> tuple[Floats, Floats, Floats]:
        truth, limits = _truth_and_columns(batch, 2, "the lower and the upper limit")
        return limits[:, 0], truth, limits[:, 1]


@dataclass(frozen=True)
class Covered(_OfLimits):
    """Whether the truth lies between the limits, or on one."""

    def compute(self, batch: Batch) -> Floats:
        lower, truth, upper = self._read(batch)
        return ((lower <= truth) & (truth <= upper)).astype(np.float64)


@dataclass(frozen=True)
class Crossed(_OfLimits):
    """Whether the lower limit lies above the upper."""

    def compute(self, batch: Batch) -> Floats:
        lower, _, upper = self._read(batch)
        return (lower > upper).astype(np.float64)
