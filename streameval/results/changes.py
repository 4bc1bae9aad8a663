"""The difference that a model makes to one number, and the verdict on it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from streameval.results.spread import Spread


class Difference(NamedTuple):
    """The result of `Compare.difference`.

    Attributes
    ----------
    value : float
        The model's result less the baseline's.
    low, high : float
        The ends of its confidence interval.
    p_value : float
        The chance of a difference this large, either way, between models that are equally good.
    """

    value: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True)
class Change:
    """A model's number beside the baseline's, on the same rows.

    Attributes
    ----------
    name : str
        That of the number, without the model's.
    old, new : Number
    refusal : str or None
        Why the metric has no interval for a difference.
    """

    model: str
    name: str
    old: Any
    new: Any
    spread: Spread
    refusal: str | None

    @property
    def value(self) -> float:
        """The new number less the old."""
        return float(self.new.value - self.old.value)

    @property
    def _is_known(self) -> bool:
        is_defined = self.old.is_defined and self.new.is_defined
        return is_defined and math.isfinite(self.value) and math.isfinite(self.spread.error)

    def interval(self, level: float = 0.95) -> tuple[float, float] | None:
        """Return the confidence interval of the difference, if it has one."""
        if not self._is_known:
            return None
        margin = self.spread.margin(level)
        least, most = self.new.metric.source._range
        reach = max(most - least, abs(self.value))
        return max(self.value - margin, -reach), min(self.value + margin, reach)

    @property
    def p_value(self) -> float:
        """Of the two-sided test that the models are equally good. NaN without an interval."""
        return self.spread.p_value(self.value) if self._is_known else math.nan

    @property
    def doubt(self) -> str | None:
        """Why the interval cannot be trusted, if that is so."""
        return self.spread.doubt if self.old.is_defined and self.new.is_defined else None

    def verdict(self, level: float = 0.95, tests: int = 1) -> str:
        """Say "better", "worse" or "cannot tell", with the risk shared among so many tests.

        A metric with no better direction is "higher" or "lower".
        """
        ends = self.interval(1 - (1 - level) / tests)
        if ends is None or ends[0] <= 0 <= ends[1] or self.doubt:
            return "cannot tell"
        if (direction := self.new.metric.higher_is_better) is None:
            return "higher" if self.value > 0 else "lower"
        return "better" if direction == (self.value > 0) else "worse"

    def difference(self, level: float) -> Difference:
        """Return the public form."""
        low, high = self.interval(level) or (math.nan, math.nan)
        return Difference(self.value, low, high, self.p_value)
