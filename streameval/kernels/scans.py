"""Checks that read an array once."""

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


@kernel(FLOATS, FLOAT)
def survey_weights(weights: Floats, limit: float) -> tuple[int, int]:
    """Count the weights that are not from 0 to the limit, and those that are fractional."""
    inside = fractional = 0
    for i in range(weights.size):
        inside += (weights[i] >= 0) & (weights[i] <= limit)
        fractional += np.floor(weights[i]) != weights[i]
    return weights.size - inside, fractional


@kernel(INTS)
def mark_ones(values: Ints) -> tuple[Mask, bool]:
    """Mark the ones, and tell whether all the other values are 0 or -1."""
    ones, largest = np.empty(values.size, np.bool_), np.uint64(0)
    for i in range(values.size):
        ones[i] = values[i] == 1
        largest = max(largest, np.uint64(values[i]) + np.uint64(1))
    return ones, bool(largest <= np.uint64(2))


@kernel(INTS, MASK, INT)
def are_all_marked(values: Ints, marks: Mask, first: int) -> bool:
    """Tell whether every value has its mark, where the marks begin with the value `first`."""
    for i in range(values.size):
        position = np.uint64(values[i]) - np.uint64(first)
        if position >= np.uint64(marks.size) or not marks[position]:
            return False
    return True
