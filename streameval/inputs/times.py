"""Timestamps and durations, as whole microseconds."""

import datetime as dt
import re
import time
from typing import Any

import numpy as np

from streameval.arrays import Ints
from streameval.errors import InputError
from streameval.inputs.batch import Batch, numbers, shared
from streameval.inputs.column import Column
from streameval.inputs.containers import open_source
from streameval.inputs.screening import missing_values
from streameval.inputs.time_text import parse_time
from streameval.messages import fact, message_of

SECOND = 1_000_000
DAY = 86_400 * SECOND
MAX_AHEAD = DAY  # more than any time zone's offset, so local times mistaken for UTC pass
MAX_DURATION = 36_525 * DAY
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
EARLIEST = (dt.datetime(1000, 1, 1, tzinfo=dt.UTC) - EPOCH).days * DAY
LATEST = (dt.datetime(9000, 1, 1, tzinfo=dt.UTC) - EPOCH).days * DAY

_UNITS = {"d": DAY, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}


def as_duration(name: str, value: Any) -> int:
    """Read a duration such as "5m", or a timedelta."""
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]").item()
    if isinstance(value, dt.timedelta):
        length = value // dt.timedelta(microseconds=1)
    elif isinstance(value, str) and (
        match := re.fullmatch(r"(\d{1,18}) ?(w|d|h|m|s|ms|us)", value)
    ):
        length = int(match[1]) * _UNITS.get(match[2], 7 * DAY)
    else:
        raise InputError(
            f'{name} must be a timedelta or a duration such as "30s", "5m", "1h" or "7d", '
            f"not {value!r}"
        )
    if not 0 < length <= MAX_DURATION:
        raise InputError(f"{name} must be positive and at most 100 years, not {value!r}")
    return length


def duration_text(length: int) -> str:
    """Write a duration in the largest unit that divides it."""
    return next(f"{length // size}{unit}" for unit, size in _UNITS.items() if length % size == 0)


def as_datetime(moment: int) -> dt.datetime:
    """Return a moment as a datetime in UTC."""
    return EPOCH + dt.timedelta(microseconds=moment)


def _parsed(batch: Batch, name: str) -> Column:
    column = batch.columns[name]
    texts, tick = column.names or (), dt.timedelta(microseconds=1)
    moments = np.zeros(len(texts), np.int64)
    for code in dict.fromkeys(column.values.tolist()):
        try:
            moments[code] = (parse_time(texts[code]) - EPOCH) // tick
        except InputError as error:
            batch.refuse(name, column.values == code, message_of(error))
    return Column(moments[column.values].view("M8[us]"))


def _moments(batch: Batch, name: str, latest: float) -> Ints:
    column = batch.columns[name]
    if column.kind == "strings":
        column = _parsed(batch, name)
    elif column.names is not None or column.values.dtype == bool:
        batch.refuse(name, np.ones(batch.size, bool), "expected datetimes or epoch seconds")
    is_date = column.kind == "dates"
    seconds = column.values.astype("M8[s]").view(np.int64) if is_date else numbers(batch, name)
    if (early := seconds < EARLIEST // SECOND).any():
        batch.refuse(name, early, "that is before the year 1000")
    if (late := seconds > latest / SECOND).any():
        finer = not is_date and seconds[late.argmax()] > 1e11
        words = "; epoch times are seconds, and this looks like milliseconds or finer"
        hint = fact("epoch unit", words) if finer else ""
        batch.refuse(
            name, late, f"that is more than {duration_text(MAX_AHEAD)} ahead of the clock" + hint
        )
    if is_date:
        return column.values.astype("M8[us]").view(np.int64)
    whole = np.floor(seconds)
    fraction = np.minimum(np.rint((seconds - whole) * SECOND), SECOND - 1)
    return np.asarray(whole.astype(np.int64) * SECOND + fraction.astype(np.int64))


@shared
def event_times(batch: Batch) -> Ints:
    """Return `time=` as microseconds since the epoch. Naive datetimes are UTC."""
    return _moments(batch, "time", time.time() * SECOND + MAX_AHEAD)


def as_moment(name: str, value: Any) -> int:
    """Read one timestamp given as a parameter. It may lie in the future."""
    source = open_source(name, value)
    if source.shape:
        raise InputError(f"{name} must be a single time")
    column = source.read(0, 1)
    if missing_values(column).any():
        raise InputError(f"{name} must be a time, not {value!r}")
    return int(_moments(Batch({name: column}, {}), name, LATEST)[0])
