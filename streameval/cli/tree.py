"""Results as JSON values: over all rows, and for each window and group."""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from streameval.configuration import default_name
from streameval.metrics.classification.matrix import Matrix
from streameval.results.reading import Readable, Reading

_NAMING = ("members", "models")  # the divisions whose children have names


def named_reading(accumulator: Readable) -> Reading:
    """Read an accumulator, with its numbers under the names that the command prints."""
    reading = Reading.of(accumulator)
    return reading.named(name_of_rolling_suite(reading))


def name_of_rolling_suite(reading: Reading) -> str:
    """Return the name that the command gives a suite in a `Rolling`: that of its wrapper."""
    wrappers = []
    while reading.division not in ("members", "models", None):
        wrappers.append(reading)
        reading = reading.children[""]
    is_named = reading.division == "members" and any(w.division == "recent" for w in wrappers)
    return default_name(wrappers[-1].source) if is_named else ""


def as_tree(
    reading: Reading, intervals: bool, more: Callable[[Reading], dict[str, Any]] = lambda _: {}
) -> dict[str, Any]:
    """Return the count, the metrics and any `more` of all rows, then the same for their parts."""
    parts: dict[str, Any] = {}
    while reading.is_split or reading.division == "units":
        if reading.is_split and (division := str(reading.division)) not in parts:
            slices = reading.slices()
            parts[division] = [
                _place(reading, k) | as_tree(part, intervals, more) for k, part in slices
            ]
        reading = reading.children[""]
    members = reading.children
    if reading.division not in _NAMING:
        members = {name_of_rolling_suite(reading) or default_name(reading.core.source): reading}

    def shaped(member: Reading, of_intervals: bool) -> Any:
        if member.is_split and not of_intervals:
            return as_tree(member, intervals, more)
        if member.division in _NAMING:
            return {name: shaped(child, of_intervals) for name, child in member.children.items()}
        if member.is_split or member.division == "units":
            return shaped(member.children[""], of_intervals)
        whole = member.children.get("", member)
        return strict(whole.interval() if of_intervals else whole.result())

    tree: dict[str, Any] = {"count": reading.count}
    for key in ["metrics", *["intervals"] * intervals]:
        tree[key] = {name: shaped(member, key == "intervals") for name, member in members.items()}
    if intervals:
        numbers = (number for metric in reading.metrics() for number in metric.numbers())
        tree["doubts"] = {number.name: number.doubt for number in numbers if number.doubt}
    return tree | more(reading) | dict(sorted(parts.items()))


def _place(split: Reading, key: Any) -> dict[str, Any]:
    place = {"group": key} if split.division == "groups" else {"start": key[0], "end": key[1]}
    return {name: strict(value) for name, value in place.items()}


def strict(value: Any) -> Any:
    """Return any result as strict JSON values, in which NaN and the infinities are null."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, Matrix):
        return strict({"labels": value.labels, "counts": value.counts})
    if isinstance(value, np.ndarray | np.generic):
        return strict(value.tolist())
    for converter in ("to_dict", "_asdict"):
        if hasattr(value, converter):
            return strict(getattr(value, converter)())
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return strict({name: item for name, item in vars(value).items() if not name.startswith("_")})
