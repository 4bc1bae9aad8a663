"""Reducing predictions to outcomes: each label's hits and misses, and the truth's rank."""

import numpy as np
from numba import types

from streameval.arrays import Array, Floats, Ints, Mask
from streameval.kernels.compiler import FLOAT_TABLE, INT, INTS, MASK, kernel, subroutine
from streameval.kernels.tiles import SINGLE_TABLE

_MARK_TABLE = types.Array(types.boolean, 2, "C", readonly=True)
_LANES = 256


@kernel(INTS, INTS, FLOAT_TABLE, INT)
def sum_outcomes(true: Ints, predicted: Ints, tables: Floats, labels: int) -> Floats:
    """Return TP, FP and FN of each table and label, where a table is a row of cell weights."""
    sums = np.zeros((3, len(tables), labels))
    for table in range(len(tables)):
        for cell in range(true.size):
            row, column = np.uint64(true[cell]), np.uint64(predicted[cell])
            if row == column:
                sums[0, table, row] += tables[table, cell]
            else:
                sums[1, table, column] += tables[table, cell]
                sums[2, table, row] += tables[table, cell]
    return sums


@kernel(_MARK_TABLE, _MARK_TABLE, INTS, INT)
def row_outcomes(truth: Mask, predicted: Mask, columns: Ints, base: int) -> tuple[Ints, Ints]:
    """Return each row's TP and FP as the two digits of a number, and its FN and TN likewise.

    They count these columns, or all if none is given.
    """
    positives, negatives = np.empty(len(truth), np.int64), np.empty(len(truth), np.int64)
    width = columns.size or truth.shape[1]
    for row in range(len(truth)):
        both = true = said = 0
        for place in range(width):
            column = np.uint64(columns[place] if columns.size else place)
            both += truth[row, column] & predicted[row, column]
            true += truth[row, column]
            said += predicted[row, column]
        positives[row] = both * base + said - both
        negatives[row] = (true - both) * base + width - true - said + both
    return positives, negatives


@kernel(MASK, MASK, INT)
def _marks_by_lane(truth: Mask, predicted: Mask, lanes: int) -> Array:
    counts = np.zeros((3, lanes), np.uint32)  # a batch has far fewer than 2³² values
    for start in range(0, truth.size, lanes):
        true, said = truth[start : start + lanes], predicted[start : start + lanes]
        for lane in range(true.size):
            counts[0, lane] += true[lane] & said[lane]
            counts[1, lane] += true[lane]
            counts[2, lane] += said[lane]
    return counts


def column_outcomes(truth: Mask, predicted: Mask) -> Ints:
    """Count TP, FP, FN and TN in each column of two tables of indicators."""
    rows, width = truth.shape
    together = max(1, min(rows, _LANES // width))  # short rows would not fill a vector
    lanes = _marks_by_lane(truth.ravel(), predicted.ravel(), together * width)
    tp, true, said = lanes.reshape(3, together, width).sum(axis=1, dtype=np.int64)
    return np.array([tp, said - tp, true - tp, rows - true - said + tp])


@subroutine
def _fill_ranks(ranks: Ints, scores: Array, truth: Ints) -> None:
    for row in range(len(scores)):
        true = truth[row]
        own = scores[row, true]
        rank = 0
        # One loop of a fixed length, whose end the processor can foresee.
        for column in range(scores.shape[1]):
            score = scores[row, column]
            rank += (score > own) | ((score == own) & (column > true))
        ranks[row] = rank


@kernel(SINGLE_TABLE, INTS)
def _ranks_of_singles(scores: Array, truth: Ints) -> Ints:
    ranks = np.empty(truth.size, np.int64)
    _fill_ranks(ranks, scores, truth)
    return ranks


@kernel(FLOAT_TABLE, INTS)
def _ranks_of_doubles(scores: Array, truth: Ints) -> Ints:
    ranks = np.empty(truth.size, np.int64)
    _fill_ranks(ranks, scores, truth)
    return ranks


def true_ranks(scores: Array, truth: Ints) -> Ints:
    """Count the columns ahead of each row's true one. On a tie, the later column is ahead."""
    if np.can_cast(scores.dtype, np.float32):
        return _ranks_of_singles(np.ascontiguousarray(scores, np.float32), truth)
    return _ranks_of_doubles(np.ascontiguousarray(scores, np.float64), truth)
