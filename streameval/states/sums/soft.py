"""The per-row terms of probabilities against a truth that is a probability too."""

from dataclasses import dataclass

import numpy as np

from streameval.arrays import Floats
from streameval.errors import refusal
from streameval.inputs.batch import Batch, numbers, shared, width_of
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning, score_columns, score_name
from streameval.inputs.titles import check_titles
from streameval.kernels.losses import EPSILON
from streameval.kernels.rows import row_sums
from streameval.messages import subject
from streameval.states.base import Range
from streameval.states.sums.forecasts import (
    CLIPPED_LOSS,
    TOTAL_TOLERANCE,
    check_scores,
    check_totals,
    safe_range,
)
from streameval.states.sums.softmax import Softmax, probability_tile
from streameval.states.sums.terms import Term


@shared
def _tables(batch: Batch, reading: ScoreMeaning) -> tuple[Floats, Floats]:
    """Return the truth and the scores with a column a class, where one value a row makes two."""
    name, truth = score_name(batch), numbers(batch, "y_true")
    if (outside := (truth < 0) | (truth > 1)).any():
        batch.refuse("y_true", outside, "soft labels lie in [0, 1]")
    check_scores(batch, reading.from_logits)
    omitted = -np.inf if reading.from_logits else 0.0
    if batch.columns[name].values.ndim == 1:
        own = numbers(batch, name)
        scores = np.column_stack([np.zeros(batch.size) if reading.from_logits else 1 - own, own])
        batch.settle("scores", 1)
    else:
        found, classes = score_columns(batch, name, reading.classes, omitted)
        check_titles("y_true", batch.columns["y_true"].titles, classes)
        scores = np.ascontiguousarray(found, np.float64)
        if not reading.from_logits:
            check_totals(batch, name, scores)
    table = np.column_stack([1 - truth, truth]) if truth.ndim == 1 else truth
    if table.shape != scores.shape:
        other = subject(name) + f" has {width_of(batch.columns[name].values)}"
        raise refusal("y_true", f"has {width_of(truth)} column(s) and " + other)
    if (off := np.abs(row_sums(table) - 1) > TOTAL_TOLERANCE).any():
        batch.refuse("y_true", off, "the soft labels of a row must sum to 1")
    return table, scores


@dataclass(frozen=True)
class _SoftTerm(Term):
    reading: ScoreMeaning

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [self.reading]

    @property
    def is_signed(self) -> bool:
        return False

    def width(self, form: Form) -> int:
        return 1

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_VALUES, Need.SCORES})

    @property
    def checks_arguments_apart(self) -> bool:
        return False

    def safe_range(self, argument: str) -> Range:
        return (0.0, 1.0) if argument == "y_true" else safe_range(self.reading, argument)


@dataclass(frozen=True)
class SoftSurprise(_SoftTerm):
    """The sum over the classes of -truth × ln(probability)."""

    def compute(self, batch: Batch) -> Floats:
        truth, scores = _tables(batch, self.reading)
        if self.reading.from_logits:
            _, top, _, rest = Softmax.of(scores)
            losses = top[:, None] - scores + np.log1p(rest, out=rest)[:, None]
            losses[np.isinf(losses)] = CLIPPED_LOSS
        else:
            clipped = scores.clip(EPSILON, 1 - EPSILON)
            losses = -np.log(clipped, out=clipped)
        return row_sums(truth * losses)


@dataclass(frozen=True)
class SoftSquaredDistance(_SoftTerm):
    """The sum over the classes of (probability - truth)²."""

    def compute(self, batch: Batch) -> Floats:
        truth, scores = _tables(batch, self.reading)
        scores = probability_tile(scores, True).T if self.reading.from_logits else scores
        return row_sums(np.square(scores - truth, order="C"))


@dataclass(frozen=True)
class SoftIsMulticlass(_SoftTerm):
    """1 for a row that involves more than two classes, and 0 otherwise."""

    def compute(self, batch: Batch) -> Floats:
        return np.full(batch.size, float(_tables(batch, self.reading)[0].shape[1] > 2))
