"""Reducing predictions to outcomes: each label's hits and misses, and the truth's rank."""

import numpy as np
from numba import types

from streameval.arrays import Array, Floats, Ints, Mask
from streameval.kernels.compiler import FLOAT_TABLE, INT, INTS, kernel, subroutine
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


@kernel(_MARK_TABLE, _MARK_TABLE)
def _marks_by_row(truth: Mask, predicted: Mask) -> Ints:
    counts = np.empty((3, len(truth)), np.int64)
    for row in range(len(truth)):
        both = true = said = 0
        for column in range(truth.shape[1]):
            both += truth[row, column] & predicted[row, column]
            true += truth[row, column]
            said += predicted[row, column]
        counts[0, row], counts[1, row], counts[2, row] = both, true, said
    return counts


def _marks_by_column(marks: Mask) -> Ints:
    """NumPy is slow along short rows, so several are taken as one."""
    width = marks.shape[1]
    together = max(1, _LANES // width)
    whole = len(marks) - len(marks) % together
    # A batch has far fewer than 2³² values, and narrow sums are faster.
    lanes = marks[:whole].reshape(-1, together * width).sum(axis=0, dtype=np.uint32)
    counts: Ints = lanes.reshape(together, width).sum(axis=0, dtype=np.int64)
    counts += marks[whole:].sum(axis=0, dtype=np.int64)
    return counts


def outcome_counts(truth: Mask, predicted: Mask, axis: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Count TP, FP, FN and TN along an axis of two tables of indicators."""
    if axis:
        tp, true, said = _marks_by_row(np.ascontiguousarray(truth), np.ascontiguousarray(predicted))
    else:
        tp, true, said = map(_marks_by_column, (truth & predicted, truth, predicted))
    fp = said - tp
    return tp, fp, true - tp, truth.shape[axis] - true - fp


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
