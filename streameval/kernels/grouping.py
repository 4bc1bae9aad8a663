"""Sorting rows by a small integer code."""

import numpy as np

from streameval.arrays import Ints
from streameval.kernels.compiler import INT, INTS, kernel


@kernel(INTS, INT)
def sort_by_code(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """Return the stable order of codes in range(size), and the bounds of each code's run."""
    bounds = np.empty(size + 2, np.int64)
    for code in range(size + 2):
        bounds[code] = 0
    for row in range(codes.size):
        bounds[np.uint64(codes[row] + 2)] += 1
    for code in range(2, size + 2):
        bounds[code] += bounds[code - 1]
    order = np.empty(codes.size, np.int64)
    for row in range(codes.size):
        run = np.uint64(codes[row] + 1)
        order[np.uint64(bounds[run])] = row
        bounds[run] += 1
    return order, bounds[:-1]
