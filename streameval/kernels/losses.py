"""The arithmetic of each regression loss, in forms that do not cancel."""

import math
import sys

from numba import types

from streameval.kernels.compiler import FLOAT, FLOATS
from streameval.kernels.formulas import formula, plain

EPSILON = sys.float_info.epsilon
SERIES_TERMS = 10  # the next is below 1e-17 of the sum within the series' reach

_SERIES = types.UniTuple(FLOAT, SERIES_TERMS)

Series = tuple[float, ...]


@formula(FLOATS, FLOATS)
def relative_error(y: float, p: float) -> float:
    """|y - ŷ| / |y|, where |y| counts as at least epsilon."""
    return abs(y - p) / (EPSILON if abs(y) < EPSILON else abs(y))


@formula(FLOATS, FLOATS)
def symmetric_relative_error(y: float, p: float) -> float:
    """2 |y - ŷ| / (|y| + |ŷ|), or 0 where both are 0."""
    if abs(y) + abs(p) == math.inf:
        y, p = y / 2, p / 2
    size = abs(y) + abs(p)
    return 2 * (abs(y - p) / (size if size else 1.0))


@formula(FLOATS, FLOATS, FLOAT)
def pinball(y: float, p: float, alpha: float) -> float:
    """The error, times alpha where the prediction is low and 1 - alpha where it is high."""
    return (alpha if y > p else alpha - 1) * (y - p)


@formula(FLOATS, FLOATS)
def growth(y: float, p: float) -> float:
    """The share by which the larger of 1 + y and 1 + ŷ exceeds the smaller."""
    return abs(y - p) / (1 + (y if y < p else p))


@formula(FLOATS)
def square(value: float) -> float:
    """The value times itself."""
    return value * value


@formula(FLOATS, FLOATS, FLOAT)
def near_excess(y: float, p: float, reach: float) -> float:
    """The share by which y exceeds ŷ, or 1 where that is beyond the series' reach."""
    excess = (y - p) / p
    return excess if abs(excess) < reach else 1.0


@formula(FLOATS, FLOATS, FLOAT)
def ratio(y: float, p: float, lowest: float) -> float:
    """The ratio y / ŷ, kept from below."""
    value = y / p
    return lowest if value < lowest else value


@plain
def _is_near(log_ratio: float) -> bool:
    return log_ratio < 0.5  # beyond the reach, `near_excess` makes it ln 2


@plain
def _series(log_ratio: float, coefficients: Series) -> float:
    total = 0.0
    for order in range(SERIES_TERMS):
        total = total * log_ratio + coefficients[order]
    return total * (log_ratio * log_ratio)


@plain
def _doubled(half: float) -> float:
    return 0.0 if half < 0 else 2 * half


@formula(FLOATS, FLOATS, FLOATS, FLOATS, _SERIES)
def poisson_deviance(y: float, p: float, log: float, near_log: float, series: Series) -> float:
    """The deviance of power 1, given ln(y / ŷ) by way of `ratio` and of `near_excess`."""
    return _doubled(_series(near_log, series) * p if _is_near(near_log) else y * log - y + p)


@formula(FLOATS, FLOATS, FLOATS, FLOATS, _SERIES)
def gamma_deviance(y: float, p: float, log: float, near_log: float, series: Series) -> float:
    """The deviance of power 2, given the same logarithms."""
    return _doubled(_series(near_log, series) if _is_near(near_log) else y / p - 1 - log)


@formula(FLOATS)
def same(value: float) -> float:
    """The value, as a copy that NumPy may overwrite."""
    return value


@formula(FLOATS, FLOATS, FLOATS)
def tweedie_base(y: float, p: float, near_log: float) -> float:
    """What is raised to 2 - power: ŷ for the series, and max(y, 0) for the closed form."""
    return p if _is_near(near_log) else (0.0 if y <= 0 else y)


@formula(FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, FLOAT, _SERIES)
def tweedie_deviance(
    y: float, p: float, lower: float, upper: float, near_log: float, power: float, series: Series
) -> float:
    """The deviance of any other power, given ŷ^(1 - power) and `tweedie_base`^(2 - power)."""
    one, two = 1 - power, 2 - power
    if _is_near(near_log):
        return _doubled(_series(near_log, series) * upper)
    return _doubled(lower * (p / two - y / one) + upper / (one * two))
