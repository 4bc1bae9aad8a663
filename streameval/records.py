"""Results as tidy records."""

import datetime as dt
from collections.abc import Iterable
from typing import Any, NamedTuple

from streameval.inputs.groups import Key

# Polars decides a column's type from this many records.
_RECORDS_INSPECTED = 100


class Record(NamedTuple):
    """One number, and what it is a number of."""

    metric: str
    value: float
    size: int
    group: Key = None
    window: dt.datetime | None = None


def _flat(key: Key) -> Key:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else key


def as_rows(records: Iterable[Record]) -> list[dict[str, Any]]:
    """Return dicts in which each field has one type, so data frames take them as they are."""
    rows: list[dict[str, Any]] = [
        {
            "group": _flat(record.group),
            "window": record.window,
            "metric": record.metric,
            "value": record.value,
            "count": record.size,
        }
        for record in records
    ]
    if any(type(row["group"]) is float for row in rows):
        for row in rows:
            row["group"] = None if row["group"] is None else float(row["group"])
    for name in ("group", "window"):
        first = next((place for place, row in enumerate(rows) if row[name] is not None), 0)
        if first >= _RECORDS_INSPECTED - 1:
            rows.insert(0, rows.pop(first))
    return rows
