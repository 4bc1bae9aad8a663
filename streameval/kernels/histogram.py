"""The bins of a histogram, and merging them.

A bin is a row (lowest score, highest score, negatives, positives). With weights it
has two more columns, for what rounding took from the two totals.
"""

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.kernels.compiler import FLOAT_TABLE, FLOATS, INT, ZERO, kernel, subroutine
from streameval.kernels.floats import add_compensated
from streameval.kernels.score_keys import MAX_LEVEL, bin_key, folded_key, level_key

LOW, HIGH, NEGATIVES, POSITIVES = range(4)
PLAIN_WIDTH, WEIGHTED_WIDTH = 4, 6


@subroutine
def _append(out: Floats, size: int, source: Floats, row: int, same_bin: bool) -> int:
    if not same_bin:
        for column in range(out.shape[1]):
            out[size, column] = source[row, column]
        return size + 1
    last = size - 1
    out[last, HIGH] = max(out[last, HIGH], source[row, HIGH])
    for side in range(NEGATIVES, POSITIVES + 1):
        if out.shape[1] == PLAIN_WIDTH:
            out[last, side] += source[row, side]
        else:
            out[last, side], out[last, side + 2] = add_compensated(
                out[last, side], out[last, side + 2], source[row, side], source[row, side + 2]
            )
    return size


@subroutine
def _level_that_fits(bins: Floats, size: int, level: int, max_bins: int, joins: Ints) -> int:
    """Find the lowest level with few enough keys, from where each two neighbours join."""
    for candidate in range(joins.size):
        joins[candidate] = 0
    previous = folded_key(bins[0, LOW])
    for row in range(1, size):
        key = folded_key(bins[row, LOW])
        difference, joined = key ^ previous, max(level, 1)
        while joined <= MAX_LEVEL and difference >> (joined - 1):
            joined += 1
        joins[joined] += 1
        previous = key
    while size > max_bins:
        level += 1
        size -= joins[level]
    return level


@kernel(FLOAT_TABLE, FLOAT_TABLE, INT, FLOATS, INT)
def merge_bins(
    a: Floats, b: Floats, level: int, edges: Floats, max_bins: int
) -> tuple[Floats, int]:
    """Merge sorted bins of one width, at `level` or the next one that fits `max_bins` >= 2."""
    out = np.empty((len(a) + len(b), a.shape[1]))
    i = j = size = previous = ZERO
    while i < len(a) or j < len(b):
        if j == len(b) or (i < len(a) and a[i, LOW] <= b[j, LOW]):
            key = bin_key(a[i, LOW], level, edges)
            size = _append(out, size, a, i, size > 0 and key == previous)
            i += 1
        else:
            key = bin_key(b[j, LOW], level, edges)
            size = _append(out, size, b, j, size > 0 and key == previous)
            j += 1
        previous = key
    if size > max_bins:
        level = _level_that_fits(out, size, level, max_bins, np.empty(MAX_LEVEL + 2, np.int64))
        rows, size = size, ZERO
        for row in range(rows):
            key = level_key(out[row, LOW], level)
            size = _append(out, size, out, row, size > 0 and key == previous)
            previous = key
    return out[:size], level


@kernel(FLOAT_TABLE, INT, FLOATS)
def are_distinct_bins(bins: Floats, level: int, edges: Floats) -> bool:
    """Tell whether each bin lies within one key and the keys rise."""
    for row in range(len(bins)):
        key = bin_key(bins[row, LOW], level, edges)
        if not bins[row, LOW] <= bins[row, HIGH] or key != bin_key(bins[row, HIGH], level, edges):
            return False
        if row and key <= bin_key(bins[row - 1, LOW], level, edges):
            return False
    return True
