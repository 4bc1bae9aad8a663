"""Reductions along a row whose bits depend on that row alone."""

import numpy as np

from streameval.arrays import Floats
from streameval.kernels.compiler import FLOAT_TABLE, kernel
from streameval.kernels.floats import two_sum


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
