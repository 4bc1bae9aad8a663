"""Rounding exact values once, and adding floats with care."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from streameval.arrays import Floats

# An exact value where there is one. NaN and the infinities are floats.
Score: TypeAlias = Fraction | float


def rounded(value: Score) -> float:
    """Return the nearest float, which is infinite past the largest."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def square_root(value: Fraction) -> Fraction:
    """Return a root good to over 100 bits, wherever in or beyond the float range it lies."""
    shift = max(0, 256 - (value.numerator * value.denominator).bit_length()) // 2
    root = math.isqrt(value.numerator * value.denominator << 2 * shift)
    return Fraction(root, value.denominator << shift)


def rounded_root(top: int, bottom: int) -> float:
    """Return the float nearest to the root of a ratio. Raise OverflowError past the largest."""
    shift = max(0, 128 - top.bit_length() + bottom.bit_length()) >> 1
    root = math.isqrt((top << 2 * shift) // bottom)
    if not root & 255 and root * root * bottom != top << 2 * shift:
        root |= 1  # so that what was cut off decides a tie
    return root / (1 << shift)


def as_integers(*arrays: Floats) -> list[list[int]]:
    """Scale arrays by one power of two to exact integers, for ratios in which scale cancels."""
    lists = [array.tolist() for array in arrays]
    if (whole := [list(map(int, values)) for values in lists]) == lists:
        return whole
    ratios = [[value.as_integer_ratio() for value in values] for values in lists]
    scale = max(denominator for array in ratios for _, denominator in array)
    return [[top * (scale // bottom) for top, bottom in array] for array in ratios]


def added(values: Iterable[float]) -> float:
    """Return the very sum that an array of these values gives."""
    return float(np.add.reduce(np.fromiter(values, np.float64)))


def running_total(weights: Floats) -> Floats:
    """Return cumulative sums whose error does not grow with their number."""
    totals = np.cumsum(weights)
    added = totals[1:] - totals[:-1]
    lost = (totals[:-1] - (totals[1:] - added)) + (weights[1:] - added)
    if lost.any():
        totals[1:] += np.cumsum(lost)
    return totals
