"""Times that count milliseconds, or another unit, since 1970."""

import warnings
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.containers import open_source
from streameval.inputs.screening import missing_values
from streameval.messages import Message, keyword, remedy

_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def check_unit(unit: Any, has_times: bool) -> str:
    """Return the unit, or refuse it."""
    if not isinstance(unit, str) or unit not in _IN_A_SECOND:
        raise InputError(keyword("time_unit=") + f" takes 's', 'ms', 'us' or 'ns', not {unit!r}")
    if unit != "s" and not has_times:
        raise InputError(keyword("time_unit=") + " is for the column of " + keyword("time="))
    return unit


def in_seconds(times: Any, unit: str) -> Any:
    """Return a column of numbers as seconds, and any other as it is."""
    if unit == "s":
        return times
    source = open_source("time", times)
    column = source.read(0, source.shape[0] if source.shape else 1)
    if column.kind != "numbers" or column.values.dtype == bool:
        return times
    # A float holds seconds to the microsecond. What is finer is cut, not rounded into a new window.
    counts, each = column.values, _IN_A_SECOND[unit]
    counts, each = (counts // 1000, each // 1000) if unit == "ns" else (counts, each)
    seconds = np.where(missing_values(column), np.nan, counts.astype(np.float64) / each)
    warn_of_1970(np.fmin.reduce(seconds, axis=None, initial=np.inf), unit)
    return seconds.reshape(source.shape)


def warn_of_1970(earliest: float, unit: str) -> None:
    """Point out seconds that are too many for a clock's first hours and too few for a date."""
    if unit != "s" and 1 < earliest < 3e7:
        problem = "with " + keyword("time_unit=", repr(unit)) + ", these times fall in 1970"
        warnings.warn(UserWarning(problem), stacklevel=2)
    elif 30_000 < earliest < 3e7:
        warnings.warn(
            "times that are numbers count seconds, so these fall in 1970; "
            "write spreadsheet day numbers and dates such as 20250131 as 2025-01-31",
            stacklevel=2,
        )


def with_unit_advice(problem: Message) -> Message:
    """Add the option that settles it, if the problem is a time in another unit."""
    if "epoch unit" not in problem.references("fact"):
        return problem
    return problem + remedy("pass their unit, such as " + keyword("time_unit=", "'ms'"))
