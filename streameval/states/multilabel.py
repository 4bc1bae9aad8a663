"""Outcomes of multilabel predictions, counted by label and by row."""

from dataclasses import dataclass

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.errors import InputError, refusal
from streameval.inputs.batch import Batch, shared, weights
from streameval.inputs.column import MAX_COLUMNS
from streameval.inputs.form import Form
from streameval.inputs.labels import Labels, indicators, settle_indicators
from streameval.inputs.needs import Need
from streameval.inputs.scores import Classes, ScoreMeaning, indicator_scores
from streameval.kernels.outcomes import column_outcomes, row_outcomes
from streameval.messages import keyword, remedy
from streameval.states.base import Rows, S, Spec
from streameval.states.pairs import NO_WEIGHTS, PairCounts
from streameval.storage import fields
from streameval.storage.fields import Tree

_BASE = 2 * MAX_COLUMNS  # two counts of columns are the digits of one code


@shared
def _predicted(batch: Batch, threshold: float | None) -> Mask:
    if threshold is not None:
        return indicator_scores(batch) >= threshold
    if "y_pred" not in batch.columns:
        advice = remedy("to turn them into labels, pass " + keyword("threshold="))
        raise refusal("y_score", "holds scores" + advice)
    return indicators(batch, "y_pred")


@dataclass(frozen=True)
class _Indicators(Spec[S]):
    threshold: float | None = None
    classes: Classes = None

    @property
    def needs(self) -> frozenset[Need]:
        prediction = Need.PREDICTED_LABELS if self.threshold is None else Need.SCORES
        return frozenset({Need.TRUE_LABELS, Need.INDICATORS, prediction})

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [ScoreMeaning(None, self.classes, threshold=self.threshold, multilabel=True)]

    def _matrices(self, batch: Batch) -> tuple[Mask, Mask]:
        settle_indicators(batch, "y_true", self.classes)
        return indicators(batch, "y_true"), _predicted(batch, self.threshold)

    def _saved_width(self, form: Form) -> int:
        width = fields.integer(form, "indicators", 1, MAX_COLUMNS)
        fields.require(not self.classes or len(self.classes) == width, "classes= does not fit")
        return width


class ColumnCounts(PairCounts):
    """Pairs of (column, outcome), where the outcomes 0 to 3 are TP, FP, FN and TN.

    Its rows are the true and the predicted indicators, and the weights.
    """

    __slots__ = ()

    @staticmethod
    def as_pairs(rows: Rows) -> Rows:
        truth, predicted, weight = rows
        columns = np.broadcast_to(np.arange(truth.shape[1]), truth.shape)
        return Labels(columns), Labels(2 * ~predicted + ~truth), weight

    def add(self, rows: Rows, sign: int = 1) -> None:
        truth, predicted, weight = rows
        if weight is not None:
            super().add(self.as_pairs(rows), sign)
            return
        counts = column_outcomes(truth, predicted)
        outcome, column = np.nonzero(counts)
        cells = np.column_stack([column, outcome, counts[outcome, column]])
        self._insert(cells, NO_WEIGHTS, (None, None), sign)

    def outcomes(self) -> Floats:
        """Return the weight of each outcome in each column, of shape (4, k)."""
        cells = self.cells()
        table = np.zeros((4, len(cells.true_labels)))
        table[self.codes()[1], cells.true] = cells.weights
        return table

    def could_hold(self, count: int) -> bool:
        cells = self.cells()
        totals = np.zeros(len(cells.true_labels), np.int64)
        np.add.at(totals, cells.true, cells.rows)
        return bool((totals == count).all()) and bool(count) == bool(len(totals))


@dataclass(frozen=True)
class ColumnOutcomes(_Indicators[ColumnCounts]):
    """Each label's own two-by-two table."""

    kind = "column_outcomes"

    def read(self, batch: Batch) -> Rows:
        return *self._matrices(batch), weights(batch)

    def empty(self) -> ColumnCounts:
        return ColumnCounts()

    def load(self, tree: Tree, form: Form) -> ColumnCounts:
        state = ColumnCounts.load(tree, ("numbers", "numbers"))
        cells = state.cells()
        if len(cells.rows):
            columns = list(range(self._saved_width(form)))
            fields.require(cells.true_labels == columns, "a label's counts are absent")
            fields.require({*cells.predicted_labels} <= {0, 1, 2, 3}, "an outcome is unknown")
        return state


@dataclass(frozen=True)
class RowOutcomes(_Indicators[PairCounts]):
    """How many rows had each (TP, FP, FN, TN) over their labels, or over these `columns`."""

    kind = "row_outcomes"
    columns: tuple[int, ...] | None = None

    def read(self, batch: Batch) -> Rows:
        truth, predicted = self._matrices(batch)
        if self.columns is not None:
            check_columns(self.columns, truth.shape[1])
        truth, predicted = np.ascontiguousarray(truth), np.ascontiguousarray(predicted)
        codes = row_outcomes(truth, predicted, np.array(self.columns or (), np.int64), _BASE)
        return *map(Labels, codes), weights(batch)

    def empty(self) -> PairCounts:
        return PairCounts()

    @staticmethod
    def outcomes(state: PairCounts) -> Ints:
        """Return the four counts of each of the state's cells, of shape (4, cells)."""
        first, second = state.codes()
        return np.array([*np.divmod(first, _BASE), *np.divmod(second, _BASE)])

    def load(self, tree: Tree, form: Form) -> PairCounts:
        state = PairCounts.load(tree, ("numbers", "numbers"))
        outcomes = self.outcomes(state)
        if outcomes.size:
            width = self._saved_width(form)
            check_columns(self.columns or (0,), width)
            adds_up = outcomes.sum(axis=0) == (len(self.columns) if self.columns else width)
            fields.require(adds_up.all() and outcomes.min() >= 0, "a row's outcomes are impossible")
        return state


def check_columns(columns: tuple[int, ...], width: int) -> None:
    """Refuse a selection of labels that the data has no columns for."""
    if max(columns) >= width:
        raise InputError(
            keyword("labels=") + f" has {max(columns)}, but the columns are 0 to {width - 1}"
        )
