"""Holding one number to a limit."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from streameval.monitor.measures import Measure
from streameval.results.text import bounds_text, number_text

Cause: TypeAlias = Literal[
    "within_limit",
    "past_limit",
    "within_noise",
    "untrusted_interval",
    "wide_bounds",
    "undefined",
    "too_few_rows",
    "low_coverage",
    "too_early",
    "no_rows",
    "no_reference",
    "unchecked",
]


class Verdict(NamedTuple):
    """What a window says of a rule. The words follow the name of what is watched."""

    cause: Cause
    words: str
    value: float = math.nan


@dataclass(frozen=True)
class Threshold:
    """A limit, the side on which it is passed, and the standard errors to allow for noise."""

    limit: float
    side: Literal["below", "above"]
    margin: float

    def __str__(self) -> str:
        return f"{self.side} {self.limit:.15g}"

    def is_passed_by(self, value: float) -> bool:
        """Tell whether a value is on the wrong side."""
        return value < self.limit if self.side == "below" else value > self.limit

    def verdict(self, measure: Measure) -> Verdict:
        """Say whether a number is past the limit by more than noise explains."""
        value, safety = measure.value, 1 if self.side == "below" else -1
        if math.isnan(value):
            return Verdict("undefined", "is undefined")
        said = f"is {value_text(value)}"
        if (ends := measure.bounds) and self.is_passed_by(ends[0]) != self.is_passed_by(ends[1]):
            return Verdict("wide_bounds", f"is only known to be {bounds_text(*ends)}", value)
        is_past = self.is_passed_by(value)
        if is_past and not (self.margin and self._may_be_noise(measure, safety)):
            return Verdict("past_limit", f"{said}, {self}", value)
        if self.margin and (doubt := measure.doubt(safety)):
            words = f"{said}, but its interval cannot be trusted: {doubt}"
            return Verdict("untrusted_interval", words, value)
        if is_past:
            return Verdict("within_noise", f"{said}, {self} by less than noise explains", value)
        return Verdict("within_limit", f"{said}, not {self}", value)

    def _may_be_noise(self, measure: Measure, safety: int) -> bool:
        return not self.is_passed_by(measure.plausible(safety * self.margin))


def value_text(value: float) -> str:
    """Write a metric, or a count as the whole number that it is."""
    return f"{value:,}" if isinstance(value, int) else number_text(value)
