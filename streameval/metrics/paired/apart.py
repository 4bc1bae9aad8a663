"""A difference's spread from the two models' own intervals."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from streameval.errors import NoInterval
from streameval.metrics.intervals.counts import normal_quantile
from streameval.results.reading import LEVEL, Reading
from streameval.results.spread import Spread
from streameval.states.base import Spec
from streameval.states.bundle import Bundle


def own_errors(metric: Any, states: Bundle) -> dict[Any, float]:
    """Return the standard error that each part's interval stands for."""
    found = metric._interval(states, LEVEL)
    parts = found if isinstance(found, Mapping) else {None: found}
    return {part: (high - low) / 2 / normal_quantile(LEVEL) for part, (low, high) in parts.items()}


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
