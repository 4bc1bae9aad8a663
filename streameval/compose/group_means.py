"""The mean over groups of each number of a result."""

import math
import statistics
from collections.abc import Iterable
from typing import Any

import numpy as np

from streameval.accumulator import Accumulator
from streameval.results.reading import Reading
from streameval.states.bundle import Bundle


def mean_result(inner: Accumulator[Any], groups: Iterable[Bundle]) -> Any:
    """Return the mean of the groups' defined numbers, in the shape of the result."""
    bundles = list(groups) or [inner._layout.empty()]
    return _mean([inner._gather(own, lambda m, states: Reading(m, [states])) for own in bundles])


def _by_name(mappings: Iterable[dict[Any, Any]]) -> dict[Any, list[Any]]:
    found: dict[Any, list[Any]] = {}
    for mapping in mappings:
        for name, item in mapping.items():
            found.setdefault(name, []).append(item)
    return found


def _mean(readings: list[Any]) -> Any:
    first = readings[0]
    if isinstance(first, dict):
        return {name: _mean(members) for name, members in _by_name(readings).items()}
    if first.is_tabular:
        return None
    means = {
        part: statistics.mean([number for number in numbers if number == number] or [math.nan])
        for part, numbers in _by_name(reading.defined for reading in readings).items()
    }
    if list(means) == [None]:
        return means[None]
    if isinstance(first.result(), np.ndarray):
        return np.array(list(means.values()))
    # A class that the first group lacks still takes its place in the sorted order.
    return means if means.keys() == first.defined.keys() else dict(sorted(means.items()))
