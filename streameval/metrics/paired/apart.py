"""A difference's spread from the two models' own intervals."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from streameval.errors import NoInterval
from streameval.metrics.intervals.counts import normal_quantile
from streameval.results.reading import LEVEL, Reading
from streameval.results.spread import Spread
from streameval.states.base import Spec
from streameval.states.bundle import Bundle

Interval: TypeAlias = tuple[float, float]


def own_limits(metric: Any, states: Bundle, level: float = LEVEL) -> Mapping[Any, Interval]:
    """Return each part's interval, with the rows as the draws."""
    found = metric._interval(states, level)
    return found if isinstance(found, Mapping) else {None: found}


def error_of(limits: Interval) -> float:
    """Return the standard error that a 95% interval stands for."""
    return (limits[1] - limits[0]) / 2 / normal_quantile(LEVEL)


def own_errors(metric: Any, states: Bundle) -> dict[Any, float]:
    """Return the standard error of each part."""
    return {part: error_of(limits) for part, limits in own_limits(metric, states).items()}


def with_own_doubts(
    spreads: Mapping[Any, Spread], metric: Any, *sides: Bundle
) -> dict[Any, Spread]:
    """A bias that spoils one model's interval need not be the same in the other."""
    doubts = {part: why for side in sides for part, why in Reading(metric, [side]).doubts.items()}
    return {p: each._replace(doubt=each.doubt or doubts.get(p)) for p, each in spreads.items()}


def combined(old: float, new: float, correlation: float) -> float:
    """Return the standard error of a difference."""
    return math.hypot(old - new, math.sqrt(max(0.0, 2 * (1 - correlation) * old * new)))


class Unpaired:
    """With no joint state, the errors add up: that holds however the models are related."""

    def __init__(self, metric: Any, doubt: str | None = None) -> None:
        self._metric, self._doubt = metric, doubt

    def specs(self) -> Iterable[Spec[Any]]:
        """Declare none."""
        return ()

    def spreads(self, old: Bundle, new: Bundle, joint: Bundle) -> dict[Any, Spread]:
        """Return the sum of the errors."""
        before, after = (own_errors(self._metric, states) for states in (old, new))
        if not before:
            raise NoInterval(f"{type(self._metric).__name__} has no interval")
        parts = before.keys() & after.keys()
        found = {part: Spread(before[part] + after[part], doubt=self._doubt) for part in parts}
        return with_own_doubts(found, self._metric, old, new)
