"""Reducing predictions to outcomes: each label's hits and misses, and the truth's rank."""

import numpy as np
from numba import types

from streameval.arrays import Array, Floats, Ints
from streameval.kernels.compiler import FLOAT_TABLE, INT, INTS, kernel, subroutine

_SINGLE_TABLE = types.Array(types.float32, 2, "C", readonly=True)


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


@subroutine
def _fill_ranks(ranks: Ints, scores: Array, truth: Ints) -> None:
    for row in range(len(scores)):
        own = scores[row, truth[row]]
        earlier, later = scores[row, : truth[row]], scores[row, truth[row] + 1 :]
        rank = 0
        for column in range(earlier.size):
            rank += earlier[column] > own
        for column in range(later.size):
            rank += later[column] >= own
        ranks[row] = rank


@kernel(_SINGLE_TABLE, INTS)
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
