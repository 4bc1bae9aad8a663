"""Labels, numbers and times, as tables and plots write them."""

import datetime as dt
import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from streameval.metrics.text import printable

UNDEFINED = "undefined"
_DIGITS = 4


def label_text(label: Any, limit: int = 200) -> str:
    """Write a label or a group's key on one line. A long one keeps both its ends."""
    parts = label if isinstance(label, tuple) else (label,)
    text = ", ".join("(missing)" if part is None else str(part) or "(empty)" for part in parts)
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"
    return printable(text)


def number_text(value: float, digits: int = _DIGITS) -> str:
    """Write four significant digits, or more where four would pass for a perfect 1."""
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else str(value)
    if 1e3 <= round(abs(value), 1) < 1e12:
        return f"{value:,.{max(digits - len(f'{abs(value):.0f}'), 0)}f}"
    while value != 1 and float(f"{value:.{digits}g}") == 1:
        digits += 1
    return f"{value:#.{digits}g}" if value else "0"


def interval_text(low: float, high: float) -> str:
    """Write a confidence interval with the digits that tell its ends apart, if it is defined."""
    if math.isnan(low) or math.isnan(high):
        return ""
    apart = (n for n in range(_DIGITS, 13) if number_text(low, n) != number_text(high, n))
    digits = next(apart, _DIGITS)
    return f"{number_text(low, digits)} to {number_text(high, digits)}"


def bounds_text(low: float, high: float) -> str:
    """Write certain bounds, rounded outward at the digit where they part."""
    if low == high:
        return "exact"
    if not math.isfinite(high - low):
        return interval_text(low, high)
    digits = max(_DIGITS, math.ceil(math.log10(max(abs(low), abs(high)) / (high - low))) + 1)
    ends = ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    return " to ".join(f"{Context(digits, way).create_decimal(repr(end)):g}" for end, way in ends)


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def time_format(moments: Iterable[dt.datetime]) -> str:
    """Return the shortest format that loses nothing of these moments."""
    times = {moment.time() for moment in moments}
    if any(time.microsecond for time in times):
        return "%Y-%m-%d %H:%M:%S.%f"
    if any(time.second for time in times):
        return "%Y-%m-%d %H:%M:%S"
    return "%Y-%m-%d %H:%M" if times - {dt.time()} else "%Y-%m-%d"
