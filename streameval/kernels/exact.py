"""Sums of products without rounding.

The accumulator is a fixed-point number in base 2**32 that spans every product of
six floats. Digits are 64 bits wide, so carries can wait until a segment ends.
"""

import math
from typing import Any

import numpy as np
from numba import types

from streameval.arrays import Array, Floats, Ints
from streameval.kernels.compiler import FLOATS, INT, INT_TABLE, INTS, ZERO, kernel, subroutine
from streameval.kernels.floats import bits_of, fma, from_bits
from streameval.kernels.formulas import formula
from streameval.kernels.memory import wide_vectors

PLAIN, DIFFERENCE, ABSOLUTE_DIFFERENCE, SQUARED_DIFFERENCE = range(4)
MAX_FACTORS = 4
LOWEST_EXPONENT = -32 * 216
DIGITS = 420

_FACTORS = types.UniTuple(FLOATS, MAX_FACTORS)
_BLOCK = 1024
_SLICE_BITS = 51  # 1,024 slices of this width sum within an int64
_DIGIT_MASK = 2**32 - 1
_MAGNITUDE = 2**63 - 1
_NO_EXTENT = (np.uint64(0), np.uint64(2**64 - 1))


@formula(FLOATS, FLOATS, INT)
def residual(a: float, b: float, operation: int) -> float:
    """The difference, as it is, absolute or squared."""
    value = a - b
    if operation == SQUARED_DIFFERENCE:
        return value * value
    return abs(value) if operation == ABSOLUTE_DIFFERENCE else value


@subroutine
def _deposit(digits: Ints, value: int, exponent: int) -> None:
    index, shift = (exponent - LOWEST_EXPONENT) >> 5, exponent & 31
    low = (value & _DIGIT_MASK) << shift
    high = (value >> 32) << shift
    digits[index] += low & _DIGIT_MASK
    digits[index + 1] += (low >> 32) + (high & _DIGIT_MASK)
    digits[index + 2] += high >> 32


@subroutine
def _power_of_two(exponent: int) -> float:
    return from_bits((exponent + 1023) << 52)


@subroutine
def _widen(extent: tuple[Any, Any], value: float) -> tuple[Any, Any]:
    """Track the bits of the largest magnitude, and those of the smallest but zero, less one."""
    size = np.uint64(bits_of(abs(value)))
    return max(extent[0], size), min(extent[1], size - np.uint64(1))


@subroutine
def _top_of(extent: tuple[Any, Any], limit: int) -> Any:
    """Return e with every magnitude below 2**e, or more than `limit` if any is extreme."""
    if extent[1] < np.uint64(bits_of(_power_of_two(-limit))):
        return limit + 1
    return max(np.int64(extent[0] >> np.uint64(52)) - 1022, -limit)


@subroutine
def _top_exponent(values: Floats, limit: int) -> Any:
    wide_vectors()
    extent = _NO_EXTENT
    for i in range(values.size):
        extent = _widen(extent, values[i])
    return _top_of(extent, limit)


@subroutine
def _add_block(digits: Ints, values: Floats, top: int) -> None:
    """Add values no larger than 2**top, overwriting them.

    Adding 1.5 * 2**k rounds a value to a grid and leaves its multiple of that grid
    in the low bits, which sum as integers. What rounding left goes to a finer grid.
    """
    wide_vectors()
    while True:
        coarse_grid, fine_grid = top - _SLICE_BITS, top - 2 * _SLICE_BITS
        coarse, fine = 1.5 * _power_of_two(coarse_grid + 52), 1.5 * _power_of_two(fine_grid + 52)
        # Unsigned, because these sums wrap around on purpose.
        coarse_sum: Any = -np.uint64(values.size) * np.uint64(bits_of(coarse))
        fine_sum: Any = -np.uint64(values.size) * np.uint64(bits_of(fine))
        left = 0
        for i in range(values.size):
            shifted = values[i] + coarse
            coarse_sum += np.uint64(bits_of(shifted))
            rest = values[i] - (shifted - coarse)
            shifted = rest + fine
            fine_sum += np.uint64(bits_of(shifted))
            rest -= shifted - fine
            values[i] = rest
            left |= bits_of(rest)
        _deposit(digits, np.int64(coarse_sum), coarse_grid)  # type: ignore[arg-type]
        _deposit(digits, np.int64(fine_sum), fine_grid)  # type: ignore[arg-type]
        if left & _MAGNITUDE == 0:
            return
        top = _top_exponent(values, ZERO + 1000)


@subroutine
def _fill(out: Floats, operation: int, a: Floats, b: Floats, limit: int) -> Any:
    """Write the terms, and return the top exponent of their values before any squaring."""
    wide_vectors()
    extent = _NO_EXTENT
    if operation == PLAIN:
        for i in range(out.size):
            extent, out[i] = _widen(extent, a[i]), a[i]
    else:
        for i in range(out.size):
            extent, out[i] = _widen(extent, a[i] - b[i]), residual(a[i], b[i], operation)
    return _top_of(extent, limit)


@subroutine
def _multiply(high: Floats, low: Floats, factor: Floats, limit: int) -> Any:
    """Split each product into its rounded value and the rest. Return the factor's top exponent."""
    wide_vectors()
    extent = _NO_EXTENT
    for i in range(high.size):
        extent = _widen(extent, factor[i])
        product = high[i] * factor[i]
        low[i] = fma(high[i], factor[i], -product)
        high[i] = product
    return _top_of(extent, limit)


@subroutine
def _expand(
    pieces: Floats,
    tops: Ints,
    operation: int,
    a: Floats,
    b: Floats,
    factors: Any,
    count: int,
    start: int,
) -> bool:
    """Write 2**count pieces whose sum is the exact product, and their top exponents.

    Returns False if a product might overflow or underflow.
    """
    power, size = 1 + (operation == SQUARED_DIFFERENCE), a.size
    limit = 840 // (power + count) - 53
    top = _fill(pieces[0, :size], operation, a, b, limit)
    if top > limit:
        return False
    tops[0] = power * top
    for k in range(count):
        factor = factors[k][start : start + size]
        for piece in range(1 << k):
            top = _multiply(pieces[piece, :size], pieces[piece + (1 << k), :size], factor, limit)
            if top > limit:
                return False
            tops[piece] += top
            tops[piece + (1 << k)] = tops[piece] - 53
    return True


@subroutine
def _is_finite_row(a: float, b: float, factors: Any, count: int, row: int) -> bool:
    is_finite = math.isfinite(a) and math.isfinite(b)
    for k in range(count):
        is_finite &= math.isfinite(factors[k][row])
    return is_finite


@subroutine
def _add_extreme_row(
    digits: Ints,
    parts: Floats,
    operation: int,
    a: float,
    b: float,
    factors: Any,
    count: int,
    row: int,
) -> None:
    """Add the same term as the block path, with its exponent kept apart."""
    value, exponent = (a if operation == PLAIN else a - b), 0
    if math.isinf(value):
        value, exponent = a / 2 - b / 2, 1
    value, shift = math.frexp(abs(value) if operation == ABSOLUTE_DIFFERENCE else value)
    exponent += shift
    if operation == SQUARED_DIFFERENCE:
        value, exponent = value * value, 2 * exponent
    parts[0] = value
    for k in range(count):
        factor, shift = math.frexp(factors[k][row])
        exponent += shift
        for part in range(1 << k):
            product = parts[part] * factor
            parts[part + (1 << k)] = fma(parts[part], factor, -product)
            parts[part] = product
    for part in range(1 << count):
        value, shift = math.frexp(parts[part])
        _deposit(digits, int(value * 2.0**53), exponent + shift - 53)


@subroutine
def _drain(digits: Ints, out: Array, end: int) -> tuple[int, int]:
    """Append the accumulator to `out` in two's complement and empty it."""
    low, high = 0, DIGITS
    while low < high and digits[low] == 0:
        low += 1
    if low == high:
        return end, 0
    while digits[high - 1] == 0:
        high -= 1
    carry = 0
    for index in range(low, high + 1):
        carry += digits[index]
        digits[index] = 0
        out[end] = carry & _DIGIT_MASK
        carry >>= 32
        end += 1
    return end, 32 * low + LOWEST_EXPONENT


@kernel(INT, FLOATS, FLOATS, _FACTORS, INT, INTS)
def sum_segments(
    operation: int, a: Floats, b: Floats, factors: tuple[Floats, ...], count: int, bounds: Ints
) -> tuple[Array, Ints, Ints]:
    """Sum operation(a, b) times the first `count` factors between consecutive bounds.

    Returns 32-bit digits, lowest first; for each segment, where its digits end and the exponent
    of the lowest; and the segment, start and stop of each block left to `sum_extreme_blocks`.
    """
    digits = np.empty(DIGITS, np.int64)
    for index in range(DIGITS):
        digits[index] = 0
    pieces = np.empty((1 << count, _BLOCK))
    tops = np.empty(1 << count, np.int64)
    out = np.empty((bounds.size - 1) * DIGITS, np.uint32)
    spans = np.empty((bounds.size - 1, 2), np.int64)
    blocks = np.empty((bounds.size + a.size // _BLOCK, 3), np.int64)
    end = left = ZERO
    for segment in range(bounds.size - 1):
        for start in range(bounds[segment], bounds[segment + 1], _BLOCK):
            stop = min(start + _BLOCK, bounds[segment + 1])
            if _expand(
                pieces, tops, operation, a[start:stop], b[start:stop], factors, count, start
            ):
                for piece in range(1 << count):
                    _add_block(digits, pieces[piece, : stop - start], tops[piece])
            else:
                blocks[left, 0], blocks[left, 1], blocks[left, 2] = segment, start, stop
                left += 1
        end, spans[segment, 1] = _drain(digits, out, end)
        spans[segment, 0] = end
    return out[:end], spans, blocks[:left]


# A kernel of its own, because most programs never need it and it takes a while to compile.
@kernel(INT, FLOATS, FLOATS, _FACTORS, INT, INT_TABLE)
def sum_extreme_blocks(
    operation: int, a: Floats, b: Floats, factors: tuple[Floats, ...], count: int, blocks: Ints
) -> tuple[Array, Ints]:
    """Return the digits and span of each block, or no spans if an input is not finite."""
    digits, parts = np.zeros(DIGITS, np.int64), np.empty(1 << count)
    out, spans = np.empty(len(blocks) * DIGITS, np.uint32), np.empty((len(blocks), 2), np.int64)
    end = ZERO
    for block in range(len(blocks)):
        for row in range(blocks[block, 1], blocks[block, 2]):
            if not _is_finite_row(a[row], b[row], factors, count, row):
                return out[:0], spans[:0]
            _add_extreme_row(digits, parts, operation, a[row], b[row], factors, count, row)
        end, spans[block, 1] = _drain(digits, out, end)
        spans[block, 0] = end
    return out[:end], spans
