"""What rules watch: a number, with how far sampling noise may have carried it."""

import math
from dataclasses import dataclass

from streameval.metrics.intervals.counts import normal_quantile

Z_95 = normal_quantile(0.95)  # standard errors from a value to either end of its 95% interval
DISTRUST = 3  # the margin counts this many times where an interval cannot be trusted


@dataclass(frozen=True)
class Measure:
    """A number with no noise, such as a count. NaN is undefined."""

    value: float

    @property
    def interval(self) -> tuple[float, float] | None:
        """Its 95% interval."""
        return None

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The certain limits of an approximate value."""
        return None

    def doubt(self, direction: float = 0) -> str | None:
        """Say why `plausible` cannot be trusted downwards, for -1, or upwards, for 1."""
        return None

    def plausible(self, deviations: float) -> float:
        """Return the true value that is so many standard errors above this one, or below it."""
        low, high = self.interval or (self.value, self.value)
        # Resampled intervals cannot reach tails this far out, so the 95% one is stretched.
        error = max(0.0, self.value - low if deviations < 0 else high - self.value) / Z_95
        return self.value + deviations * error * (DISTRUST if self.doubt(deviations) else 1)


UNDEFINED = Measure(math.nan)
