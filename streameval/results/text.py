"""Labels, numbers and times, as text that is safe to print."""

import datetime as dt
import math
import unicodedata
from collections.abc import Collection, Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

UNDEFINED = "undefined"
MARK = "*"  # after an interval that cannot be trusted
_DIGITS = 4
_JOINERS = "\u200c\u200d"  # part of Persian and Indic spelling, and of emoji


def _is_harmless(char: str) -> bool:
    return char.isprintable() or char in _JOINERS or unicodedata.category(char) == "Zs"


def printable(value: object) -> str:
    """Escape control characters, so that a label cannot move the cursor or break a table."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if _is_harmless(char) else repr(char)[1:-1] for char in text)


def label_text(label: Any, limit: int = 200) -> str:
    """Write a label or a group's key on one line. A long one keeps both its ends."""
    parts = label if isinstance(label, tuple) else (label,)
    text = ", ".join("(missing)" if part is None else str(part) or "(empty)" for part in parts)
    if len(text) > limit:
        text = f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"
    return printable(text)


def number_text(value: float, digits: int = _DIGITS, *, aligned: bool = False) -> str:
    """Write four significant digits, or more where four would pass for a perfect 1.

    `aligned` suits a terminal's columns: it counts the digits from the decimal point.
    """
    size, layout = abs(value), "{:#.{}g}"
    if not math.isfinite(value):
        return UNDEFINED if math.isnan(value) else str(value)
    if aligned and value.is_integer() and 1 < size < 1e15:
        return f"{value:,.0f}"
    if aligned:
        layout = "{:.{}f}" if value == 0 or 0.01 <= size < 1e6 else "{:.{}g}"
    elif 1e3 <= round(size, 1) < 1e12:
        return f"{value:,.{max(digits - len(f'{size:.0f}'), 0)}f}"
    while value != 1 and float(layout.format(value, digits)) == 1:
        digits += 1
    return layout.format(value, digits) if value or aligned else "0"


def count_text(count: float) -> str:
    """Write a cell of a matrix: a whole count, or a share or a sum of weights."""
    return f"{count:,}" if isinstance(count, int) else number_text(count)


def cut_note(which: str, shown: int, total: int, noun: str) -> str:
    """Say that a table is cut short, if it is."""
    return f"The {which} {shown:,} of {total:,} {noun}. " if shown < total else ""


def interval_text(low: float, high: float) -> str:
    """Write a confidence interval with the digits that tell its ends apart, if it is defined."""
    if math.isnan(low) or math.isnan(high):
        return ""
    apart = (n for n in range(_DIGITS, 13) if number_text(low, n) != number_text(high, n))
    digits = next(apart, _DIGITS)
    return f"{number_text(low, digits)} to {number_text(high, digits)}"


def doubt_notes(reasons: Iterable[str | None]) -> list[str]:
    """Write a footnote for each distinct reason behind a `MARK`."""
    return [f"{MARK} Cannot be trusted: {reason}." for reason in dict.fromkeys(reasons) if reason]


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


def clock_text(moment: dt.datetime, layout: str) -> str:
    """Write a time. Outside UTC it has its offset, which tells a repeated hour from the first."""
    return moment.strftime(layout if moment.tzinfo is dt.UTC else f"{layout} %z")


def time_format(moments: Collection[dt.datetime]) -> str:
    """Return the shortest format that loses nothing of these moments, which are of one zone."""
    times = {moment.time() for moment in moments}
    if times <= {dt.time()} and len({moment.date() for moment in moments}) == len({*moments}):
        return "%Y-%m-%d"
    # Where the clocks change, only the offset tells a repeated hour from the first.
    offset = " %z" * (len({moment.utcoffset() for moment in moments}) > 1)
    if any(time.microsecond for time in times):
        return "%Y-%m-%d %H:%M:%S.%f" + offset
    return "%Y-%m-%d %H:%M" + ":%S" * any(time.second for time in times) + offset
