"""Light copies of states that take one row at a time in plain Python, and that formulas can read.

A stand-in covers the usual rows alone. For any other it raises an ArithmeticError, after which it
is of no use and the real state must take over.
"""

import bisect
from collections.abc import Callable, Mapping
from functools import singledispatch
from math import trunc
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.column import Column, Label
from streameval.kernels.histogram import NEGATIVES, PLAIN_WIDTH
from streameval.states.base import Spec
from streameval.states.bundle import Bundle, Layout
from streameval.states.histogram import Bins, Histogram
from streameval.states.label_pairs import LabelPairs, ThresholdPairs
from streameval.states.pairs import Cells, PairCounts
from streameval.states.score_bins import ScoreBins
from streameval.states.sums.exact import ExactSums, Sum
from streameval.states.tally import RowCount, Tally

RowColumns: TypeAlias = Mapping[str, Column]
# Adds the row at a position of some checked columns or, with the sign -1, takes it back.
Step: TypeAlias = Callable[[int, int], None]

_BITS_A_FACTOR = 160  # below the point: all of any factor from 2**-107 up
_MAX_CELLS = 2**12


class OutOfStep(ArithmeticError):
    """There is no stand-in for this state or this row."""


class StandIn(NamedTuple):
    """What formulas read in place of a state, and a maker of its steps through some columns."""

    state: Any
    stepper: Callable[[RowColumns], list[Step]]


@singledispatch
def stand_in(spec: Spec[Any], state: Any) -> StandIn:
    """Return a stand-in with the rows of a state."""
    raise OutOfStep


@stand_in.register
def _bundle(spec: Layout, state: Bundle) -> StandIn:
    parts = list(map(stand_in, spec.specs, state.states))
    return StandIn(
        Bundle(spec, [part.state for part in parts]),
        lambda columns: [step for part in parts for step in part.stepper(columns)],
    )


def _values(column: Column) -> Callable[[int], Any]:
    """Return a function from a row to its number or label."""
    if column.values.ndim > 1:
        raise OutOfStep
    values, names = column.values.data, column.names
    return values.__getitem__ if names is None else lambda row: names[values[row]]


def _whole_weights(columns: RowColumns) -> Callable[[int], int] | None:
    """Only sums of whole numbers have the same bits in any order."""
    if "sample_weight" not in columns:
        return None
    weights = _values(columns["sample_weight"])

    def weight(row: int) -> int:
        if not 1 <= (found := weights(row)) < 2**32 or found % 1:
            raise OutOfStep
        return int(found)

    return weight


@stand_in.register
def _tally(spec: RowCount, state: Tally) -> StandIn:
    tally = spec.copy(state)

    def stepper(columns: RowColumns) -> list[Step]:
        def count(_row: int, sign: int) -> None:
            tally.count += sign

        def count_fractional(row: int, sign: int) -> None:
            tally.fractional += sign * (weights(row) % 1 > 0)

        if "sample_weight" not in columns:
            return [count]
        weights = _values(columns["sample_weight"])
        return [count, count_fractional]

    return StandIn(tally, stepper)


@stand_in.register
def _sum(spec: Sum, state: ExactSums) -> StandIn:
    if len(state.values) != 1:
        raise OutOfStep
    sums = spec.empty()
    sums.exponent = min(state.exponent, -_BITS_A_FACTOR * (len(spec.terms) + 1))
    total = sums.values = [state.values[0] << (state.exponent - sums.exponent)]
    point, scale = -sums.exponent, 2.0**_BITS_A_FACTOR

    def stepper(columns: RowColumns) -> list[Step]:
        factors: list[Any] = [term.row_reader(dict(columns)) for term in spec.terms]
        if "sample_weight" in columns:
            factors.append(_values(columns["sample_weight"]))
        if None in factors:
            raise OutOfStep
        shift = point - _BITS_A_FACTOR * len(factors)

        def count(_row: int, sign: int) -> None:
            total[0] += sign << shift

        def step(row: int, sign: int) -> None:
            for factor in factors:
                if not (scaled := factor(row) * scale).is_integer():
                    raise OutOfStep
                sign *= trunc(scaled)
            total[0] += sign << shift

        def add_one(row: int, sign: int) -> None:
            scaled = factor(row) * scale
            if not scaled.is_integer():
                raise OutOfStep
            total[0] += trunc(scaled * sign) << shift

        factor: Any = factors[0] if factors else None
        return [(count, add_one, step)[min(2, len(factors))]]

    return StandIn(sums, stepper)


class LivePairs:
    """Pair counts whose two sets of labels stay as they are.

    Attributes
    ----------
    counts, true_sizes, predicted_sizes : dict
        The weight of each occupied cell, and of each label of either side.
    right, total : int
        The weight of the rows whose two labels are equal, and of all.
    """

    def __init__(self, state: PairCounts) -> None:
        self._cells = cells = state.cells()
        weights = cells.weights
        is_whole = (weights >= 1).all() and not (weights % 1).any() and weights.sum() < 2**52
        if not (is_whole and len(weights) <= _MAX_CELLS):
            raise OutOfStep
        self._places = [
            {label: place for place, label in enumerate(labels)}
            for labels in (cells.true_labels, cells.predicted_labels)
        ]
        self._labels = sorted(
            {*cells.true_labels, *cells.predicted_labels},
            key=lambda label: (isinstance(label, str), label),  # clusters may be of another kind
        )
        self.true_sizes, self.predicted_sizes = (dict.fromkeys(side, 0) for side in self._places)
        self.counts: dict[tuple[Label, Label], int] = {}
        self.right = self.total = 0
        self._is_sorted = self._is_arranged = self._is_current = False
        for true, predicted, weight in zip(
            cells.true, cells.predicted, weights.tolist(), strict=True
        ):
            self.add(cells.true_labels[true], cells.predicted_labels[predicted], int(weight))

    def add(self, true: Label, predicted: Label, weight: int) -> None:
        """Add to a cell, or take from it."""
        try:
            true_size = self.true_sizes[true] = self.true_sizes[true] + weight
            predicted_size = self.predicted_sizes[predicted] = (
                self.predicted_sizes[predicted] + weight
            )
        except KeyError:
            raise OutOfStep from None
        counts, cell = self.counts, (true, predicted)
        count = counts[cell] = counts.get(cell, 0) + weight
        if not count or count == weight:
            if not (true_size and predicted_size):
                raise OutOfStep
            if not count:
                del counts[cell]
            self._is_arranged = self._is_sorted = False
        if true == predicted:
            self.right += weight
        self.total += weight
        self._is_current = False

    def outcomes(self) -> list[tuple[int, int, int]]:
        """Return the true positives, false positives and false negatives of each sorted label."""
        found = []
        for label in self._labels:
            tp = self.counts.get((label, label), 0)
            predicted, true = self.predicted_sizes.get(label, 0), self.true_sizes.get(label, 0)
            found.append((tp, predicted - tp, true - tp))
        return found

    def in_order(self) -> dict[tuple[Label, Label], int]:
        """Return the counts in the order of the state's cells."""
        if not self._is_sorted:
            self.counts, self._is_sorted = dict(sorted(self.counts.items())), True
        return self.counts

    def cells(self) -> Cells:
        """Return what `PairCounts.cells` does, but for the numbers of rows."""
        if self._is_current:
            return self._cells
        old = self._cells
        true, predicted, from_labels = old.true, old.predicted, old.from_labels
        if not self._is_arranged:
            from_labels = None
            true, predicted = (
                np.array([places[cell[side]] for cell in self.in_order()])
                for side, places in enumerate(self._places)
            )
        weights = np.fromiter(self.counts.values(), np.float64, len(self.counts))
        labels = old.true_labels, old.predicted_labels
        self._cells = Cells(*labels, true, predicted, old.rows, weights, None, None, from_labels)
        self._is_arranged = self._is_current = True
        return self._cells


def _pairs(state: PairCounts, sides: Callable[[RowColumns], tuple[Any, Any]]) -> StandIn:
    pairs = LivePairs(state)

    def stepper(columns: RowColumns) -> list[Step]:
        (true, predicted), weight, add = sides(columns), _whole_weights(columns), pairs.add
        return [
            lambda row, sign: add(true(row), predicted(row), sign * weight(row) if weight else sign)
        ]

    return StandIn(pairs, stepper)


@stand_in.register
def _label_pairs(spec: LabelPairs, state: PairCounts) -> StandIn:
    def sides(columns: RowColumns) -> tuple[Any, Any]:
        column = columns.get("y_pred") or columns["y_score"]
        if column.values.ndim == 1:
            return _values(columns["y_true"]), _values(column)
        if column.keys and spec.classes:
            raise OutOfStep
        scores = column.values
        classes = column.keys or spec.classes or range(scores.shape[1])
        return _values(columns["y_true"]), lambda row: classes[scores[row].argmax()]

    return _pairs(state, sides)


def _binary(spec: ThresholdPairs | ScoreBins, columns: RowColumns) -> tuple[Any, Any]:
    """Return functions from a row to whether it is positive, and to its score."""
    positive, truth = 1 if spec.pos_label is None else spec.pos_label, _values(columns["y_true"])
    column = columns.get("y_score") or columns["y_pred"]
    if column.keys and positive in column.keys and not spec.classes:
        column = Column(column.values[:, column.keys.index(positive)])
    return lambda row: int(truth(row) == positive), _values(column)


@stand_in.register
def _threshold_pairs(spec: ThresholdPairs, state: PairCounts) -> StandIn:
    def sides(columns: RowColumns) -> tuple[Any, Any]:
        is_positive, score = _binary(spec, columns)
        return is_positive, lambda row: int(score(row) >= spec.threshold)

    return _pairs(state, sides)


class _LiveBins:
    """One column of unweighted bins, each of which holds a single score."""

    def __init__(self, bins: Bins, limit: int) -> None:
        size = len(bins.table)
        self._table = np.empty((min(limit, 2 * size + 1024), PLAIN_WIDTH))
        self._table[:size] = bins.table
        self._scores = bins.low.tolist()

    def add(self, score: float, side: int, weight: float) -> None:
        table, scores = self._table, self._scores
        place, size = bisect.bisect_left(scores, score), len(scores)
        if place == size or scores[place] != score:
            if size == len(table):
                raise OutOfStep
            table[place + 1 : size + 1] = table[place:size]
            table[place] = score, score, 0.0, 0.0
            scores.insert(place, score)
        table[place, NEGATIVES + side] += weight
        if weight < 0 and not (table[place, NEGATIVES] or table[place, NEGATIVES + 1]):
            table[place : size - 1] = table[place + 1 : size]
            del scores[place]

    def columns(self) -> list[Bins]:
        return [Bins(self._table[: len(self._scores)])]

    pooled = columns


@stand_in.register
def _score_bins(spec: ScoreBins, state: Histogram) -> StandIn:
    if spec.from_logits:  # the rows hold logits, and the bins probabilities
        raise OutOfStep
    found = state.columns()
    if spec.edges or len(found) != 1 or found[0].level or found[0].table.shape[1] != PLAIN_WIDTH:
        raise OutOfStep
    bins = _LiveBins(found[0], spec.max_bins)

    def stepper(columns: RowColumns) -> list[Step]:
        if "sample_weight" in columns:
            raise OutOfStep
        is_positive, score = _binary(spec, columns)
        return [lambda row, sign: bins.add(score(row) + 0.0, is_positive(row), sign)]

    return StandIn(bins, stepper)
