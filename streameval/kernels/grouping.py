"""Sorting rows by a small integer code."""

import numpy as np

from streameval.arrays import Array, Ints, Mask
from streameval.kernels.compiler import INT, INTS, MASK, WRITABLE_INTS, kernel, subroutine
from streameval.kernels.memory import prefetch


@kernel(INTS, INT)
def run_bounds(codes: Ints, size: int) -> Ints:
    """Return where the run of each code in range(size) starts once sorted, and the end."""
    bounds = np.empty(size + 1, np.int64)
    for code in range(size + 1):
        bounds[code] = 0
    for row in range(codes.size):
        bounds[np.uint64(codes[row] + 1)] += 1
    for code in range(size):
        bounds[code + 1] += bounds[code]
    return bounds


@subroutine
def _deal(out: Array, values: Array, codes: Ints, bounds: Ints, ends: Ints) -> None:
    for code in range(ends.size):
        ends[code] = bounds[code]
    for row in range(codes.size):
        run = np.uint64(codes[row])
        end = ends[run]
        prefetch(out, end + 64 // out.itemsize)  # the processor follows only a few streams itself
        out[np.uint64(end)] = values[row]
        ends[run] = end + 1


@kernel(WRITABLE_INTS, INTS, INTS, INTS)
def _deal_words(out: Ints, values: Ints, codes: Ints, bounds: Ints) -> None:
    _deal(out, values, codes, bounds, np.empty(bounds.size, np.int64))


def deal_words(values: Ints, codes: Ints, bounds: Ints) -> Ints:
    """Return 64-bit values in the stable order of their codes."""
    out = np.empty(len(values), np.int64)  # NumPy asks for huge pages, which Numba does not
    _deal_words(out, values, codes, bounds)
    return out


@kernel(MASK, INTS, INTS)
def deal_marks(values: Mask, codes: Ints, bounds: Ints) -> Mask:
    """Return booleans in the stable order of their codes."""
    out = np.empty(values.size, np.bool_)
    _deal(out, values, codes, bounds, np.empty(bounds.size, np.int64))
    return out


def sort_by_code(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """Return the stable order of codes in range(size), and the bounds of each code's run."""
    bounds = run_bounds(codes, size)
    return deal_words(np.arange(len(codes)), codes, bounds), bounds


@kernel(INTS, INTS)
def joined_codes(first: Ints, second: Ints) -> tuple[Ints, int]:
    """Return `first << bits | second` and the bits, or -1 for them if the codes are too large."""
    marks = 0
    for row in range(first.size):
        marks |= first[row] | second[row]
    if not 0 <= marks < 2**31:
        return first[:0].copy(), -1
    bits, codes = 0, np.empty(first.size, np.int64)
    while marks >> bits:
        bits += 1
    for row in range(first.size):
        codes[row] = first[row] << bits | second[row]
    return codes, bits
