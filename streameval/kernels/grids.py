"""Adding rows to grids: arrays of integers with a line for each group.

A grid's weights are a (weight, rest) for each of its entries, or empty.
"""

from typing import Any

import numpy as np

from streameval.arrays import Array, Floats, Ints, Mask
from streameval.kernels.compiler import (
    FLOAT_TABLE,
    FLOATS,
    INT,
    INT_TABLE,
    INTS,
    WRITABLE_FLOAT_TABLE,
    WRITABLE_INT_TABLE,
    WRITABLE_INTS,
    kernel,
    subroutine,
)
from streameval.kernels.exact import _BLOCK, _FACTORS, _NO_EXTENT, _expand, _widen
from streameval.kernels.floats import add_compensated, bits_of
from streameval.kernels.memory import prefetch

DIGIT_BITS = 32
_DIGIT_MASK = 2**DIGIT_BITS - 1
_LAST_BIT = 1075  # a float's last bit is worth 2**(its exponent field - this)
_AHEAD = 24  # rows, for which a line is asked from memory early


@subroutine
def _places_of(values: Floats, low: int, high: int) -> tuple[Any, Any]:
    """Widen a range of digits to those that the values reach. Digit d is worth 2**(32 d)."""
    extent = _NO_EXTENT
    for i in range(values.size):
        extent = _widen(extent, values[i])
    if extent[0]:
        largest = np.int64(extent[0] >> np.uint64(52))
        smallest = np.int64((extent[1] + np.uint64(1)) >> np.uint64(52))
        return min(low, (smallest - _LAST_BIT) >> 5), max(high, ((largest - _LAST_BIT) >> 5) + 3)
    return low, high


@subroutine
def _scatter(digits: Ints, depth: int, first: int, lines: Ints, values: Floats) -> None:
    for i in range(values.size):
        prefetch(digits, lines[min(i + _AHEAD, lines.size - 1)] * depth + depth // 2)
        if values[i]:
            bits = bits_of(values[i])
            sign, place = bits >> 63, ((bits >> 52) & 2047) - _LAST_BIT
            whole = (((bits & (2**52 - 1)) | 2**52) ^ sign) - sign
            upper = whole >> (DIGIT_BITS - (place & 31))
            at = np.uint64(lines[i] * depth + (place >> 5) - first)
            digits[at] += (whole << (place & 31)) & _DIGIT_MASK
            digits[at + np.uint64(1)] += upper & _DIGIT_MASK
            digits[at + np.uint64(2)] += upper >> DIGIT_BITS


@kernel(WRITABLE_INT_TABLE, INT, INTS, INT, FLOATS, FLOATS, _FACTORS, INT, INT)
def scatter_products(
    digits: Ints,
    first: int,
    lines: Ints,
    operation: int,
    a: Floats,
    b: Floats,
    factors: tuple[Floats, ...],
    count: int,
    resume: int,
) -> tuple[int, int, int, int]:
    """Add each row's exact product to its line of digits, which start at the place `first`.

    It stops at a block that does not fit. Returns that block's start and end, and the range of
    places that it needs, which is empty if its values are too extreme for any.
    """
    pieces, tops = np.empty((1 << count, _BLOCK)), np.empty(1 << count, np.int64)
    depth, flat = digits.shape[1], digits.reshape(digits.size)
    for start in range(resume, a.size, _BLOCK):
        stop = min(start + _BLOCK, a.size)
        if not _expand(
            pieces, tops, operation, a[start:stop], b[start:stop], factors, count, start
        ):
            return start, stop, 0, 0
        low, high = 2**20, -(2**20)
        for piece in range(1 << count):
            low, high = _places_of(pieces[piece, : stop - start], low, high)
        if low < first or high > first + depth:
            return start, stop, low, high
        for piece in range(1 << count):
            _scatter(flat, depth, first, lines[start:], pieces[piece, : stop - start])
    return a.size, a.size, 0, 0


@kernel(INT_TABLE)
def carried(digits: Ints) -> Array:
    """Return each line as a number in two's complement: 32-bit words, the highest first."""
    depth = digits.shape[1]
    words = np.empty((len(digits), depth + 1), np.uint32)
    for line in range(len(digits)):
        carry = 0
        for place in range(depth):
            carry += digits[line, place]
            words[line, depth - place] = carry & _DIGIT_MASK
            carry >>= DIGIT_BITS
        words[line, 0] = carry & _DIGIT_MASK
    return words


@kernel(INTS, INTS, INT, INT)
def mark_pairs(first: Ints, second: Ints, height: int, width: int) -> Mask:
    """Tell which cells of a table of this shape occur, line after line."""
    seen = np.empty(height * width, np.bool_)
    for cell in range(seen.size):
        seen[cell] = False
    for row in range(first.size):
        seen[np.uint64(first[row] * width + second[row])] = True
    return seen


@subroutine
def _add_weight(weights: Floats, at: Any, weight: float, rest: float) -> None:
    weights[at, 0], weights[at, 1] = add_compensated(weights[at, 0], weights[at, 1], weight, rest)


@kernel(WRITABLE_INTS, WRITABLE_FLOAT_TABLE, INT, INTS, INTS, INTS, INT_TABLE, FLOATS)
def scatter_pairs(
    counts: Ints,
    weights: Floats,
    width: int,
    lines: Ints,
    first: Ints,
    second: Ints,
    columns: Ints,
    weight: Floats,
) -> None:
    """Count each row in its line of a flat grid, in the column that its pair has."""
    for row in range(lines.size):
        ahead = min(row + _AHEAD, lines.size - 1)
        soon = lines[ahead] * width + columns[np.uint64(first[ahead]), np.uint64(second[ahead])]
        prefetch(counts, soon)
        at = np.uint64(lines[row] * width + columns[np.uint64(first[row]), np.uint64(second[row])])
        counts[at] += 1
        if len(weights):
            prefetch(weights, 2 * soon)
            _add_weight(weights, at, weight[row] if weight.size else 1.0, 0.0)


@kernel(WRITABLE_INT_TABLE, WRITABLE_FLOAT_TABLE, INTS, INTS, INT_TABLE, FLOAT_TABLE, INTS)
def add_lines(
    grid: Ints,
    weights: Floats,
    targets: Ints,
    columns: Ints,
    other: Ints,
    other_weights: Floats,
    sources: Ints,
) -> None:
    """Add lines of another grid to lines of this one, which has weights if the other does."""
    for i in range(sources.size):
        source, target = sources[i], targets[i]
        if source >= len(other):
            continue
        for column in range(columns.size):
            amount = other[source, column]
            grid[target, columns[column]] += amount
            if len(weights) and amount:
                weight, rest = float(amount), 0.0
                if len(other_weights):
                    at = source * columns.size + column
                    weight, rest = other_weights[at, 0], other_weights[at, 1]
                _add_weight(weights, target * grid.shape[1] + columns[column], weight, rest)
