"""Confidence limits for any number, from its values without each bucket of units in turn."""

import math
from typing import NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.metrics.intervals.counts import as_pair, normal_quantile, wilson
from streameval.metrics.intervals.trust import NO_SPREAD
from streameval.results.spread import Spread

FEWEST_UNITS = 20
LARGEST_SHARE = 0.05
FEWEST_FREEDOM = 5.0
_SHARED_CELL = 0.002  # of the rows: those of other units that may lie in the largest one's cell

FEW_UNITS = f"it rests on fewer than {FEWEST_UNITS} units"
LARGE_UNIT = f"one unit has over {LARGEST_SHARE:.0%} of the rows"
DECISIVE_UNITS = "a few units carry most of its variation"


def doubt_of_units(sizes: Floats) -> str | None:
    """Doubt whatever is estimated from cells of units with so many rows each."""
    if len(sizes) < FEWEST_UNITS:
        return FEW_UNITS
    return LARGE_UNIT if sizes.max() > (LARGEST_SHARE + _SHARED_CELL) * sizes.sum() else None


def freedom_of(squares: float, fourth_powers: float, size: float) -> float:
    """Return Satterthwaite's degrees of freedom for a sum of so many squares.

    They are about twice the number of the squares that make up most of it.
    """
    unevenness = fourth_powers / squares / squares - 1 / size if squares else 0.0
    most = max(1.0, size - 1)
    return min(most, 2 / unevenness) if unevenness > 0 else most


class Jackknife(NamedTuple):
    """A number, its values without each bucket, and the rows of each cell of units."""

    value: float
    left_out: Floats
    sizes: Floats

    def __sub__(self, other: "Jackknife") -> "Jackknife":
        with np.errstate(invalid="ignore"):
            return Jackknife(self.value - other.value, self.left_out - other.left_out, self.sizes)

    def spread(self) -> Spread:
        """Return the standard error, which is infinite if one bucket alone defines the number."""
        buckets, doubt = len(self.left_out), doubt_of_units(self.sizes)
        if buckets < 2 or not np.isfinite(self.left_out).all():
            return Spread(math.inf, doubt=doubt or DECISIVE_UNITS)
        steps = self.left_out - self.left_out[0]
        steps -= steps.mean()
        scale = float(np.abs(steps).max()) or 1.0
        squares = (steps / scale) ** 2
        total = float(squares.sum())
        freedom = freedom_of(total, float(squares @ squares), buckets)
        doubt = doubt or (DECISIVE_UNITS if freedom < FEWEST_FREEDOM else None)
        doubt = doubt or (None if total else NO_SPREAD)
        return Spread(scale * math.sqrt(total * (buckets - 1) / buckets), freedom, doubt)

    def one_unit(self, ends: tuple[float, float]) -> float:
        """Return how far a unit moves the number, where only some may count, as for recall."""
        error, (least, most) = self.spread().error, ends
        of_any = error / math.sqrt(len(self.sizes))
        if not (math.isfinite(most - least) and least < self.value < most):
            return of_any
        return max(of_any, error**2 * (most - least) / (self.value - least) / (most - self.value))

    def limits(self, ends: tuple[float, float], level: float) -> tuple[float, float]:
        """Return limits within the number's range, which reach further away from a near end."""
        value, spread, (least, most) = self.value, self.spread(), ends
        if not math.isfinite(value):
            return math.nan, math.nan
        margin = spread.margin(level)
        if margin == math.inf:
            return least, most
        if math.isfinite(width := most - least) and least <= value <= most:
            share, units = (value - least) / width, float(len(self.sizes))
            if margin and 0 < share < 1:
                units = share * (1 - share) * (normal_quantile(level) * width / margin) ** 2
            low, high = as_pair(wilson(share * units, (1 - share) * units, level))
            return min(least + low * width, value), max(least + high * width, value)
        end = least if math.isfinite(least) else most
        if not (math.isfinite(end) and least < value < most):
            return value - margin, value + margin
        factor = math.exp(min(margin / abs(value - end), 700))
        low, high = sorted((end + (value - end) / factor, end + (value - end) * factor))
        return min(low, value), max(high, value)
