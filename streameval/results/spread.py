"""How far a difference between two models could be chance, and what knows that of a metric."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from streameval.states.base import Spec
from streameval.states.bundle import Bundle


class Spread(NamedTuple):
    """A standard error, with the degrees of freedom of that estimate."""

    error: float
    freedom: float = math.inf
    doubt: str | None = None
    # Where a standard test exists, the error of its normal statistic, which gives the p-value.
    test_error: float = 0.0

    def margin(self, level: float) -> float:
        """Return how far the interval reaches each way."""
        from scipy.special import stdtrit

        return -float(stdtrit(min(self.freedom, 1e9), (1 - level) / 2)) * self.error

    def p_value(self, difference: float) -> float:
        """Return the chance of a difference this far from 0, if the models were equally good."""
        from scipy.special import stdtr

        if not difference:
            return 1.0
        if self.test_error:
            return math.erfc(abs(difference) / self.test_error / math.sqrt(2))
        statistic = abs(difference) / self.error if self.error else math.inf
        return 2 * float(stdtr(min(self.freedom, 1e9), -statistic))


UNKNOWN = Spread(math.nan)


class Pairing(Protocol):
    """One metric's way to tell how its results for two models vary together."""

    def specs(self) -> Iterable[Spec[Any]]:
        """Declare the joint states. Their order is part of the saved format."""

    def spreads(self, old: Bundle, new: Bundle, joint: Bundle) -> Mapping[Any, Spread]:
        """Return the spread of each part of the result, or raise `NoInterval`."""
