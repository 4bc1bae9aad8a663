"""Checks that read an array once and write nothing."""

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.kernels.compiler import FLOAT, FLOATS, INT, INTS, MASK, kernel


@kernel(FLOATS, FLOAT, FLOAT)
def count_outside(values: Floats, low: float, high: float) -> int:
    """Count the values that are not from low to high. NaN is one of them."""
    inside = 0
    for i in range(values.size):
        inside += (low <= values[i]) & (values[i] <= high)
    return values.size - inside


@kernel(FLOATS)
def count_fractional(values: Floats) -> int:
    """Count the values that are no whole number."""
    count = 0
    for i in range(values.size):
        count += np.floor(values[i]) != values[i]
    return count


@kernel(INTS, MASK, INT)
def are_all_marked(values: Ints, marks: Mask, first: int) -> bool:
    """Tell whether every value has its mark, where the marks begin with the value `first`."""
    for i in range(values.size):
        position = np.uint64(values[i]) - np.uint64(first)
        if position >= np.uint64(marks.size) or not marks[position]:
            return False
    return True
