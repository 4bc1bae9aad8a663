"""Sums of distances from a block of rows to all rows.

Distances come from differences, which cannot cancel as the expansion of the square does.
The loops run along the block, so each row's sum is taken in one order on any processor.
"""

import math

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.kernels.compiler import FLOAT_TABLE, FLOATS, INT, INTS, kernel, subroutine
from streameval.kernels.floats import fma

EUCLIDEAN, SQUARED, MANHATTAN = range(3)
BLOCK = 128
STEP = 4  # rows and features come in multiples of this, to be worked on in registers


@subroutine
def _four(values: Floats, row: int, start: int) -> tuple[float, float, float, float]:
    return (
        values[row, start],
        values[row, start + 1],
        values[row, start + 2],
        values[row, start + 3],
    )


@subroutine
def _extend(total: float, a: tuple[float, ...], b: tuple[float, ...], absolute: bool) -> float:
    p, q, r, s = a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]
    if absolute:
        return total + ((abs(p) + abs(q)) + (abs(r) + abs(s)))
    return fma(s, s, fma(r, r, fma(q, q, fma(p, p, total))))


@subroutine
def _extend_four(
    totals: Floats, block: Floats, points: Floats, row: int, start: int, absolute: bool
) -> None:
    """Add four features' part of the distances from the block to four rows."""
    a, b = _four(points, row, start), _four(points, row + 1, start)
    c, d = _four(points, row + 2, start), _four(points, row + 3, start)
    for i in range(BLOCK):
        own = block[start, i], block[start + 1, i], block[start + 2, i], block[start + 3, i]
        totals[i] = _extend(totals[i], own, a, absolute)
        totals[BLOCK + i] = _extend(totals[BLOCK + i], own, b, absolute)
        totals[2 * BLOCK + i] = _extend(totals[2 * BLOCK + i], own, c, absolute)
        totals[3 * BLOCK + i] = _extend(totals[3 * BLOCK + i], own, d, absolute)


@kernel(FLOAT_TABLE, INT, FLOATS, INTS, INT, INT)
def sum_distances(
    points: Floats, first: int, weights: Floats, codes: Ints, size: int, kind: int
) -> Floats:
    """Sum the weighted distances to the rows of each code, from BLOCK rows at `first`.

    Returns the shape (size, BLOCK). `weights` and `codes` may end before the padded points.
    """
    block = np.zeros((points.shape[1], BLOCK))
    for i in range(min(BLOCK, len(points) - first)):
        for feature in range(points.shape[1]):
            block[feature, i] = points[first + i, feature]
    sums = np.zeros((size, BLOCK))
    totals = np.zeros(STEP * BLOCK)
    for row in range(0, len(points), STEP):
        for start in range(0, points.shape[1], STEP):
            if kind == MANHATTAN:
                _extend_four(totals, block, points, row, start, True)
            else:
                _extend_four(totals, block, points, row, start, False)
        for other in range(min(STEP, len(codes) - row)):
            code, weight, offset = (
                np.uint64(codes[row + other]),
                weights[row + other],
                other * BLOCK,
            )
            for i in range(BLOCK):
                total = totals[offset + i]
                distance = math.sqrt(total) if kind == EUCLIDEAN else total
                sums[code, i] = fma(weight, distance, sums[code, i])
                totals[offset + i] = 0.0
    return sums
