"""Times and shares as the page writes them."""

import datetime as dt
import math

from streameval.inputs import times
from streameval.results.text import clock_text, counted

_UNITS = (("year", 365 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def moment_text(moment: dt.datetime) -> str:
    """Write a time as finely as it needs, and with its zone."""
    layout = "%Y-%m-%d %H:%M" + (":%S.%f" if moment.microsecond else ":%S" * bool(moment.second))
    return clock_text(moment, layout) + " UTC" * (moment.tzinfo is dt.UTC)


def span_text(start: dt.datetime, end: dt.datetime) -> str:
    """Write a window, with its day and its zone once if both ends share them."""
    first, last = moment_text(start), moment_text(end)
    if start.utcoffset() == end.utcoffset():
        first = first.rpartition(" ")[0]
    return f"{first} to {last.partition(' ')[2] if start.date() == end.date() else last}"


def length_text(length: int) -> str:
    """Write some microseconds roughly, in the largest unit of which they make two."""
    seconds = max(0, length // times.SECOND)
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("second", 1))
    return counted(round(seconds / size), unit)


def share_text(share: float) -> str:
    """Write a coverage. Only a whole one is 100%, and only none 0%."""
    if 0 < share < 0.001:
        return "<0.1%"
    return "undefined" if math.isnan(share) else f"{math.floor(share * 1000 + 1e-9) / 10:g}%"
