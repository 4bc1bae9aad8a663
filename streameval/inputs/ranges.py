"""Group keys that stand for a range: the intervals of `pandas.cut`, and pandas' periods."""

import datetime as dt
import re
import sys
from typing import Any

from streameval.errors import FormatError

_INTERVALS, _TIMES, _DURATIONS = "intervals", "intervals of times", "intervals of durations"
_PERIODS = "periods of "
_INTERVAL = re.compile(r"([\[(])(.+), (.+)([\])])")
_CLOSED = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}


def range_kind(value: Any) -> str | None:
    """Name the kind of a range, within which all have an order. Any other value gives None."""
    if not (pandas := sys.modules.get("pandas")):
        return None
    if isinstance(value, pandas.Period):
        return f"{_PERIODS}{value.freqstr}"
    if not isinstance(value, pandas.Interval):
        return None
    if isinstance(value.left, dt.timedelta):
        return _DURATIONS
    return _TIMES if isinstance(value.left, dt.date) else _INTERVALS


def canonical_range(value: Any) -> Any:
    """Return the one form of equal ranges: whole ends as integers, and times in naive UTC."""
    pandas, kind = sys.modules["pandas"], range_kind(value)
    if kind not in (_INTERVALS, _TIMES):
        return value
    ends = value.left, value.right
    if kind == _TIMES:
        plain = [end.tz_convert(None) if end.tzinfo else end for end in ends]
    else:
        are_whole = all(float(end).is_integer() and abs(end) < 2**63 for end in ends)
        plain = [int(end) if are_whole else float(end) + 0.0 for end in ends]
    return pandas.Interval(*plain, value.closed)


def load_range(text: Any, kind: Any) -> Any:
    """Invert `str` for a range of this kind, or raise `FormatError`."""
    wrong = FormatError("the state is inconsistent: a group key is of the wrong kind")
    if type(text) is not str or not str(kind).startswith((_INTERVALS, _PERIODS)):
        raise wrong
    try:
        import pandas  # type: ignore[import-untyped,unused-ignore]
    except ImportError:
        raise FormatError(f"the groups are {kind}, which need pandas; install it") from None
    try:
        if match := _INTERVAL.fullmatch(text):
            read = {_TIMES: pandas.Timestamp, _DURATIONS: pandas.Timedelta}.get(kind, _number)
            found = pandas.Interval(read(match[2]), read(match[3]), _CLOSED[match[1] + match[4]])
        else:
            found = pandas.Period(text, kind.removeprefix(_PERIODS))
    except (ValueError, TypeError, OverflowError):
        raise wrong from None
    if range_kind(found) is None:
        raise wrong
    return canonical_range(found)


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdecimal() else float(text)
