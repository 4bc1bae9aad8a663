"""Results as records for a data frame, and as one flat dict for an experiment tracker."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import Any

from streameval.inputs.groups import Key
from streameval.results.names import flat_names
from streameval.results.reading import Number, Reading

# Polars decides a column's type from this many records.
_RECORDS_INSPECTED = 100
_FIELDS = ("window", "metric", "value", "count", "low", "high", "doubt")


def _flat(key: Key) -> Key:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else key


def _row(number: Number, level: float | None, zone: dt.tzinfo) -> dict[str, Any]:
    metric = number.metric
    row: dict[str, Any] = {
        "window": metric.window and metric.window[0].astimezone(zone),
        "metric": number.name,
        "value": number.value,
        "count": metric.count,
    }
    if level is not None:
        ends = metric.intervals(level).get(number.part)
        row["low"], row["high"] = ends or (math.nan, math.nan)
        row["doubt"] = metric.doubts.get(number.part, "") if ends else ""
    return row


def _key_fields(keys: list[Key], names: Sequence[str] | None) -> dict[str, list[Any]]:
    """Return the keys as one field, or given names, which may be none, as one for each column."""
    if names is None:
        return {"group": list(map(_flat, keys))}
    parts = [() if key is None else key if isinstance(key, tuple) else (key,) for key in keys]
    names = names or [f"group_{place}" for place in range(max(map(len, parts), default=0))]
    fields: dict[str, list[Any]] = {}
    for place, name in enumerate(names):
        while name in _FIELDS or name in fields:
            name = f"group_{name}"
        fields[name] = [key[place] if key else None for key in parts]
    return fields


def as_rows(
    reading: Reading, level: float | None, key_names: Sequence[str] | None = None
) -> list[dict[str, Any]]:
    """Return dicts in which each field has one type, so data frames take them as they are."""
    zones = {windowed.timezone for windowed in reading.wrappers("windows")}
    zone = zones.pop() if len(zones) == 1 else dt.UTC
    numbers = [number for metric in reading.leaves() for number in metric.numbers()]
    keys = _key_fields([next(iter(number.metric.groups), None) for number in numbers], key_names)
    for name, values in keys.items():
        if float in map(type, values):
            keys[name] = [None if value is None else float(value) for value in values]
    rows = [
        {name: values[place] for name, values in keys.items()} | _row(number, level, zone)
        for place, number in enumerate(numbers)
    ]
    for name in (*keys, "window"):
        first = next((place for place, row in enumerate(rows) if row[name] is not None), 0)
        if first >= _RECORDS_INSPECTED - len(keys):
            rows.insert(0, rows.pop(first))
    return rows


def _levels(number: Number) -> list[Any]:
    metric = number.metric
    levels = [*metric.name.split("/"), *[number.part] * (number.part is not None)]
    for key in metric.groups[:1]:
        levels += key if isinstance(key, tuple) else [key]
    if metric.window:
        start = metric.window[0].astimezone(dt.UTC)
        levels.append(start.replace(tzinfo=None).isoformat().replace(":", "") + "Z")
    return levels


def as_flat_dict(reading: Reading, prefix: str) -> dict[str, float]:
    """Return each number under a name made of its metric, part, group and window."""
    numbers = [number for metric in reading.leaves() for number in metric.numbers()]
    names = flat_names(prefix, list(map(_levels, numbers)))
    return {name: number.value for name, number in zip(names, numbers, strict=True)}
