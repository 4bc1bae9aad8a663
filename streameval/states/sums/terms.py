"""Per-row terms: what exact sums add up."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs.batch import Batch, outputs, shared
from streameval.inputs.column import Column
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.kernels import exact
from streameval.kernels.formulas import BATCHES
from streameval.kernels.losses import EPSILON as EPSILON
from streameval.kernels.rows import row_sums
from streameval.messages import at_row
from streameval.states.base import ANY_NUMBER, Range

RowReader: TypeAlias = Callable[[int], float]

TRUTH_AND_PREDICTION = frozenset({"y_true", "y_pred"})
_PYTHON_READS = frozenset(map(np.dtype, "?bBhHiIqQfd"))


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
    def vetted_arguments(self) -> frozenset[str] | None:
        """The arguments in which a NaN or an infinity is sure to be refused. See `Spec`."""
        return None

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

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        """Return a function from a row's position to the very float that a batch sums for it.

        The rows have passed every check, and may be written after this call. The function
        raises `ArithmeticError` for a term that no float holds, and serves one thread at a time.
        None says that the term has no such form for these columns.
        """
        return None

    def operands(self, batch: Batch) -> tuple[Floats, Floats | None]:
        """Return the arrays from which the kernel's `operation` makes the term."""
        return term_values(batch, self), None

    @property
    def operation(self) -> int:
        """What the kernel does with the operands."""
        return exact.PLAIN


def cells(column: Column) -> Any:
    """Return a view whose items are Python numbers, or None if Python cannot read their type."""
    return column.values.data if column.values.dtype in _PYTHON_READS else None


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

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return frozenset({self.argument})

    def compute(self, batch: Batch) -> Floats:
        return outputs(batch, self.argument)

    def operands(self, batch: Batch) -> tuple[Floats, Floats | None]:
        return self.compute(batch), None

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        values = cells(columns[self.argument])
        if values is None or values.ndim > 1:
            return None
        return values.__getitem__ if values.format in "fd" else lambda row: float(values[row])


@dataclass(frozen=True)
class TrueSize(Term):
    """The truth without its sign."""

    @property
    def needs(self) -> frozenset[Need]:
        return TRUTH.needs

    @property
    def is_signed(self) -> bool:
        return False

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return TRUTH.vetted_arguments

    def compute(self, batch: Batch) -> Floats:
        return np.abs(TRUTH.compute(batch))

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        truth = TRUTH.row_reader(columns)
        return None if truth is None else lambda row: abs(truth(row))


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

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return TRUTH_AND_PREDICTION

    def compute(self, batch: Batch) -> Floats:
        values: Floats = BATCHES.step(exact.residual)(*self.operands(batch), self.shaped_by)
        return values

    def operands(self, batch: Batch) -> tuple[Floats, Floats | None]:
        return outputs(batch, "y_true"), outputs(batch, "y_pred")

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        truth, prediction = TRUTH.row_reader(columns), PREDICTION.row_reader(columns)
        if truth is None or prediction is None:
            return None
        residual, operation, infinity = exact.residual, self.shaped_by, math.inf
        # The kernel keeps the digits that a square would lose among the subnormal floats.
        least = sys.float_info.min if operation == exact.SQUARED_DIFFERENCE else -infinity

        def read(row: int) -> float:
            y, p = truth(row), prediction(row)
            value = residual(y, p, operation)
            if least < value < infinity or y == p:
                return value
            raise ArithmeticError

        return read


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
    def vetted_arguments(self) -> frozenset[str] | None:
        return self.term.vetted_arguments

    @property
    def is_signed(self) -> bool:
        return self.term.is_signed

    def safe_range(self, argument: str) -> Range:
        return self.term.safe_range(argument)

    def width(self, form: Form) -> int:
        return 1

    def compute(self, batch: Batch) -> Floats:
        return row_means(term_values(batch, self.term))

    def row_reader(self, columns: dict[str, Column]) -> RowReader | None:
        return self.term.row_reader(columns)  # None for several outputs


def row_means(values: Floats) -> Floats:
    """Average the columns of contiguous values, if there are several."""
    return values if values.ndim == 1 else row_sums(values) / values.shape[1]


TRUTH = Value("y_true")
PREDICTION = Value("y_pred")
TRUE_SIZE = TrueSize()
RESIDUAL = Residual(exact.DIFFERENCE)
ABSOLUTE_ERROR = Residual(exact.ABSOLUTE_DIFFERENCE)
SQUARED_ERROR = Residual(exact.SQUARED_DIFFERENCE)
