"""A value from bins, with bounds on the exact one."""

import math
from typing import NamedTuple

WIDE_BOUNDS = 0.01


class Estimate(NamedTuple):
    """A value, and limits between which the exact value certainly lies."""

    value: float
    low: float
    high: float

    @staticmethod
    def within(value: float, low: float, high: float) -> "Estimate":
        """Widen limits in [0, 1] by more than their own rounding."""
        return Estimate(value, max(0.0, low - 1e-14), min(1.0, high + 1e-14))


UNDEFINED = Estimate(math.nan, math.nan, math.nan)
