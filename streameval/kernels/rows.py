"""Reductions along a row whose bits depend on that row alone."""

import numpy as np

from streameval.arrays import Array, Floats
from streameval.kernels.compiler import FLOAT_TABLE, kernel, subroutine
from streameval.kernels.floats import two_sum
from streameval.kernels.tiles import SINGLE_TABLE


@kernel(FLOAT_TABLE)
def row_sums(table: Floats) -> Floats:
    """Add each row from left to right, with compensation. Columns of zeros change no bit.

    NumPy's order of addition depends on the shape and the memory layout.
    """
    sums = np.empty(len(table))
    for row in range(len(table)):
        total = rest = 0.0
        for column in range(table.shape[1]):
            total, lost = two_sum(total, table[row, column])
            rest += lost
        sums[row] = total + rest
    return sums


@subroutine
def _largest_gap(table: Array) -> float:
    half, gap = (len(table) + 1) // 2, 0.0
    for row in range(half):  # two rows at a time, since each addition waits for the last
        other, first, second = np.uint64(len(table) - half + row), -1.0, -1.0
        for column in range(table.shape[1]):
            first += table[row, column]
            second += table[other, column]
        gap = max(gap, abs(first), abs(second))
    return gap


@kernel(SINGLE_TABLE)
def _largest_gap_of_singles(table: Array) -> float:
    return _largest_gap(table)


@kernel(FLOAT_TABLE)
def _largest_gap_of_doubles(table: Array) -> float:
    return _largest_gap(table)


def largest_gap_from_one(table: Array) -> float:
    """Return roughly how far from 1 any row's sum lies."""
    if np.can_cast(table.dtype, np.float32):
        return _largest_gap_of_singles(np.ascontiguousarray(table, np.float32))
    return _largest_gap_of_doubles(np.ascontiguousarray(table, np.float64))
