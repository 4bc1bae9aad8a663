"""Checks that read an array once."""

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.kernels.compiler import FLOAT, FLOATS, INTS, kernel
from streameval.kernels.memory import prefetch_range

_BLOCK = 128
_AHEAD = 1024


@kernel(FLOATS, FLOAT, FLOAT)
def count_outside(values: Floats, low: float, high: float) -> int:
    """Count the values that are not from low to high. NaN is one of them."""
    inside = 0
    for start in range(0, values.size, _BLOCK):
        prefetch_range(values, start + _AHEAD, _BLOCK)
        block = values[start : start + _BLOCK]
        for i in range(block.size):
            inside += (low <= block[i]) & (block[i] <= high)
    return values.size - inside


@kernel(FLOATS, FLOAT)
def survey_weights(weights: Floats, limit: float) -> tuple[int, int]:
    """Count the weights that are not from 0 to the limit, and those that are fractional."""
    inside = fractional = 0
    for start in range(0, weights.size, _BLOCK):
        prefetch_range(weights, start + _AHEAD, _BLOCK)
        block = weights[start : start + _BLOCK]
        for i in range(block.size):
            inside += (block[i] >= 0) & (block[i] <= limit)
            fractional += np.floor(block[i]) != block[i]
    return weights.size - inside, fractional


@kernel(INTS)
def mark_ones(values: Ints) -> tuple[Mask, bool]:
    """Mark the ones, and tell whether all the other values are 0 or -1."""
    ones, largest = np.empty(values.size, np.bool_), np.uint64(0)
    for start in range(0, values.size, _BLOCK):
        prefetch_range(values, start + _AHEAD, _BLOCK)
        block = values[start : start + _BLOCK]
        for i in range(block.size):
            ones[np.uint64(start + i)] = block[i] == 1
            largest = max(largest, np.uint64(block[i]) + np.uint64(1))
    return ones, bool(largest <= np.uint64(2))
