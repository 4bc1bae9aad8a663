"""Any metric's numbers without each bucket of units, for intervals and for differences."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from streameval.errors import NoInterval, silently
from streameval.metrics.intervals.jackknife import Jackknife
from streameval.metrics.paired.apart import Interval, error_of, own_limits
from streameval.results.reading import LEVEL, Reading
from streameval.results.spread import Spread
from streameval.states.tally import ROWS
from streameval.states.units import UnitStates

_UNSEEN_UNITS = 2  # that might differ, where none of those seen does


def jackknives(metric: Any, states: UnitStates) -> dict[Any, Jackknife]:
    """Return one for each part of the metric's result."""

    def compute() -> dict[Any, Jackknife]:
        whole = Reading(metric, [states])
        result = whole.result()
        parts = result.values() if type(result) is dict else [result]
        if not all(isinstance(part, float | np.ndarray) for part in parts):
            raise NoInterval(f"{metric._signature()} is no number, so it has no interval")
        others = [Reading(metric, [each]).values for each in states.without_each(metric._layout)]
        return {
            part: Jackknife(value, np.array([o.get(part, math.nan) for o in others]), states.sizes)
            for part, value in whole.defined.items()
        }

    if id(metric) not in states.memo:
        states.memo[id(metric)] = silently(compute), metric  # held, so that its id stays its own
    found: dict[Any, Jackknife] = states.memo[id(metric)][0]
    return found


def limits(metric: Any, states: UnitStates, level: float) -> Any:
    """Return the interval in the shape of the result."""
    found = _limits(metric, states, level)
    return found.get(None, found)


def _limits(metric: Any, states: UnitStates, level: float) -> dict[Any, Interval]:
    """Units that show no variation, as in a recall of 1, tell no more than their rows would."""
    parts = jackknives(metric, states)
    found = {part: each.limits(metric._range, level) for part, each in parts.items()}
    flat = {part for part, each in parts.items() if not each.spread().error}
    if flat and not states[ROWS].fractional:
        with suppress(NoInterval):
            by_row = silently(lambda: own_limits(metric, states, level))
            for part in flat & by_row.keys():
                (low, high), (row_low, row_high) = found[part], by_row[part]
                found[part] = min(low, row_low), max(high, row_high)
    return found


def _own_doubts(metric: Any, states: UnitStates) -> Mapping[Any, str]:
    """Scarce classes bias a number whatever the units. Those rules count weights as rows."""
    return {} if states[ROWS].fractional else metric._interval_doubts(states)


def doubts(metric: Any, states: UnitStates) -> dict[Any, str]:
    """Return, by part of the result, why its interval cannot be trusted."""
    try:
        found = {part: each.spread().doubt for part, each in jackknives(metric, states).items()}
    except NoInterval:
        return {}
    return {**_own_doubts(metric, states), **{part: why for part, why in found.items() if why}}


def spreads(metric: Any, old: UnitStates, new: UnitStates) -> dict[Any, Spread]:
    """Return the jackknife of each difference. Two models have the same buckets."""
    before, after = (jackknives(metric, states) for states in (old, new))
    own, found = {**_own_doubts(metric, old), **_own_doubts(metric, new)}, {}
    ends = [_limits(metric, states, LEVEL) for states in (old, new)]
    for part in before.keys() & after.keys():
        error, freedom, doubt, _ = (after[part] - before[part]).spread()
        if not error:  # no unit tells the models apart, so go by how either varies alone
            error = before[part].one_unit(metric._range) * math.sqrt(_UNSEEN_UNITS)
            error = error or sum(error_of(each[part]) for each in ends)
            doubt = before[part].spread().doubt
        found[part] = Spread(error, freedom, doubt or own.get(part))
    return found
