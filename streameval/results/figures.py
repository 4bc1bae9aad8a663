"""What a condition is about: a number, or for a challenger, its difference from the first model."""

import math
from decimal import Decimal
from typing import NamedTuple

from streameval.results.changes import Change
from streameval.results.places import why_no_interval, why_no_paired_interval
from streameval.results.reading import Number


def subtract(new: float, old: float) -> float:
    """Subtract the numbers as they are written, so that 0.79 is no more than 0.01 under 0.8."""
    is_finite = math.isfinite(new) and math.isfinite(old)
    return float(Decimal(repr(new)) - Decimal(repr(old))) if is_finite else new - old


class Figure(NamedTuple):
    """A number as a gate sees it."""

    number: Number

    @property
    def _rival(self) -> Number | None:
        rival = self.number.metric.rival
        return rival.baseline.number(self.number.part) if rival else None

    @property
    def subject(self) -> str:
        """Its name in a sentence."""
        name = self.number.name
        return f"the difference in {name}" if self.number.metric.rival else name

    @property
    def value(self) -> float:
        """The number or the difference, in which a stand-in may have a part."""
        rival = self._rival
        return subtract(self.number.value, rival.value) if rival else self.number.value

    @property
    def is_defined(self) -> bool:
        """False for NaN, and where the value rests on a stand-in."""
        return self.number.is_defined and (self._rival or self.number).is_defined

    @property
    def estimate(self) -> Number | Change:
        """What has its `interval` and its `doubt`."""
        metric = self.number.metric
        return metric.change(self.number.part) if metric.rival else self.number

    def why_no_interval(self) -> str:
        """Say why it has none."""
        metric = self.number.metric
        return why_no_paired_interval(metric) if metric.rival else why_no_interval(metric)
