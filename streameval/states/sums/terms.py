"""Per-row terms: what exact sums add up."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs.batch import Batch, outputs, shared
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.kernels import exact
from streameval.kernels.rows import row_sums
from streameval.messages import at_row
from streameval.states.base import ANY_NUMBER, Range


@dataclass(frozen=True)
class Term(ABC):
    """A float for each row, or for each row and output. By default, of a regression."""

    @property
    def checks_arguments_apart(self) -> bool:
        """True promises that every row within `safe_range` has a finite term."""
        return True

    @property
    def needs(self) -> frozenset[Need]:
        """The arguments that the term reads."""
        return frozenset({Need.TRUE_VALUES, Need.PREDICTED_VALUES})

    @property
    def meanings(self) -> list[ScoreMeaning]:
        """What the term takes scores to stand for."""
        return []

    @property
    def name(self) -> str:
        """What an error message calls the term."""
        return "the metric's term"

    @property
    def is_signed(self) -> bool:
        """Whether the term can be negative."""
        return True

    def safe_range(self, argument: str) -> Range:
        """Return numbers that the term always accepts for an argument."""
        return ANY_NUMBER

    def width(self, form: Form) -> int | str | None:
        """Return how many values a row has, for input of this form."""
        return form.get("outputs")

    @abstractmethod
    def compute(self, batch: Batch) -> Floats:
        """Return the terms, of shape (n,) or (n, k). Each depends on its own row alone."""

    def operands(self, batch: Batch) -> tuple[Floats, Floats | None]:
        """Return the arrays from which the kernel's `operation` makes the term."""
        return term_values(batch, self), None

    @property
    def operation(self) -> int:
        """What the kernel does with the operands."""
        return exact.PLAIN


def elementwise(function: np.ufunc, values: Floats, *constants: Any) -> Floats:
    """Apply log, exp or the like, with the same bits wherever a value stands.

    NumPy picks between SIMD and scalar routines, which round differently, by the strides
    and addresses of its operands. In place on a contiguous array, it always picks the same.
    """
    result = np.array(values, np.float64, order="C")
    function(result, *constants, out=result)
    return result


@shared
def term_values(batch: Batch, term: Term) -> Floats:
    """Return a term's values, refusing a row for which it is not finite."""
    with np.errstate(all="ignore"):
        values = np.ascontiguousarray(term.compute(batch), np.float64)
    finite = np.isfinite(values)
    if not finite.all():
        row = batch.origin[int(finite.reshape(batch.size, -1).all(axis=1).argmin())]
        raise InputError(f"{term.name} overflows or is undefined" + at_row(row))
    return values


@dataclass(frozen=True)
class Value(Term):
    """The truth or the prediction itself."""

    argument: str

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_VALUES}) if self.argument == "y_true" else super().needs

    def compute(self, batch: Batch) -> Floats:
        return outputs(batch, self.argument)

    def operands(self, batch: Batch) -> tuple[Floats, Floats | None]:
        return self.compute(batch), None


@dataclass(frozen=True)
class Residual(Term):
    """Truth minus prediction, as it is, absolute or squared. The kernel computes it in place."""

    shaped_by: int

    @property
    def is_signed(self) -> bool:
        return self.shaped_by == exact.DIFFERENCE

    @property
    def operation(self) -> int:
        return self.shaped_by

    def compute(self, batch: Batch) -> Floats:
        residual = outputs(batch, "y_true") - outputs(batch, "y_pred")
        if self.shaped_by == exact.SQUARED_DIFFERENCE:
            return residual * residual
        return residual if self.is_signed else np.abs(residual)

    def operands(self, batch: Batch) -> tuple[Floats, Floats | None]:
        return outputs(batch, "y_true"), outputs(batch, "y_pred")


@dataclass(frozen=True)
class OutputMean(Term):
    """The mean of a term over each row's outputs."""

    term: Term

    @property
    def checks_arguments_apart(self) -> bool:
        return self.term.checks_arguments_apart

    @property
    def needs(self) -> frozenset[Need]:
        return self.term.needs

    @property
    def is_signed(self) -> bool:
        return self.term.is_signed

    def safe_range(self, argument: str) -> Range:
        return self.term.safe_range(argument)

    def width(self, form: Form) -> int:
        return 1

    def compute(self, batch: Batch) -> Floats:
        return row_means(term_values(batch, self.term))


def row_means(values: Floats) -> Floats:
    """Average the columns of contiguous values, if there are several."""
    return values if values.ndim == 1 else row_sums(values) / values.shape[1]


EPSILON = float(np.finfo(np.float64).eps)

TRUTH = Value("y_true")
PREDICTION = Value("y_pred")
RESIDUAL = Residual(exact.DIFFERENCE)
ABSOLUTE_ERROR = Residual(exact.ABSOLUTE_DIFFERENCE)
SQUARED_ERROR = Residual(exact.SQUARED_DIFFERENCE)
