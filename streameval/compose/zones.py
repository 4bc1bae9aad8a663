"""Time zones, and what their clocks read."""

import bisect
import datetime as dt
import difflib
import re
import zoneinfo
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Ints
from streameval.errors import InputError
from streameval.inputs.times import DAY, SECOND, as_datetime
from streameval.messages import keyword, remedy

MICROSECOND = dt.timedelta(microseconds=1)
_BLOCK = 512 * DAY  # a zone's changes are looked for, and remembered, this much at a time
_REACH = 3 * DAY  # more than a clock has ever been set by, or differed from UTC


@cache
def _zone_names() -> frozenset[str]:
    # "localtime" is another zone on every machine.
    return frozenset(zoneinfo.available_timezones() - {"localtime"})


def as_zone(value: Any) -> dt.tzinfo:
    """Read a zone's name, a fixed offset, or a tzinfo. `str` gives its name back."""
    name = str(value) if isinstance(value, str | dt.tzinfo) else ""
    if isinstance(value, dt.timezone) and "/" not in name:
        # Its name is only a caption: one called CET keeps its offset in summer, unlike that zone.
        name = str(dt.timezone(value.utcoffset(None)))
    if value is None or name in ("UTC", "Etc/UTC"):
        return dt.UTC
    if offset := re.fullmatch(r"(?:UTC)?([+-](?:[01]\d|2[0-3]):[0-5]\d)", name):
        return dt.datetime.strptime(offset[1], "%z").tzinfo or dt.UTC
    if name in _zone_names():
        return zoneinfo.ZoneInfo(name)
    near = difflib.get_close_matches(name[:100].title(), _zone_names(), 1)
    problem = f' must be a zone such as "Asia/Tokyo" or an offset such as "+09:00", not {value!r}'
    raise InputError(keyword("timezone=") + problem + (remedy(f"try {near[0]!r}") if near else ""))


def _offset(zone: dt.tzinfo, moment: int) -> dt.timedelta:
    return as_datetime(moment).astimezone(zone).utcoffset() or dt.timedelta()


def local_time(zone: dt.tzinfo, moment: int) -> dt.datetime:
    """Return a moment on a zone's clock, with the offset of that moment and the zone's name.

    Two datetimes that share a `ZoneInfo` compare and subtract by their clock readings, so that
    a repeated hour would equal itself and every day would have 24 hours.
    """
    if zone is dt.UTC:
        return as_datetime(moment)
    return as_datetime(moment).astimezone(dt.timezone(_offset(zone, moment), str(zone)))


@lru_cache(maxsize=4096)
def _changes(zone: dt.tzinfo, block: int) -> list[int]:
    """Return the moments in a block at which the offset changes. They are days apart."""
    days = range(block * _BLOCK, (block + 1) * _BLOCK + 1, DAY)
    offsets, found = [_offset(zone, day) for day in days], []
    for day, before, after in zip(days, offsets, offsets[1:], strict=False):
        if before != after:
            seconds = range(day, day + DAY + 1, SECOND)
            place = bisect.bisect(seconds, False, key=lambda t: _offset(zone, t) != before)
            found.append(seconds[place])
    return found


class Clock(NamedTuple):
    """A zone's clock over some years, which stands still rather than go back.

    Each stretch of time begins at one of the `starts`, and runs one of the `shifts` ahead of UTC.
    `reached` is the highest reading before it.
    """

    starts: Ints
    shifts: Ints
    reached: Ints

    @staticmethod
    def around(zone: dt.tzinfo, low: int, high: int, modulus: int | None) -> "Clock":
        """Cover these moments or readings. With a modulus, whole multiples of it are no shift."""
        return _clock(zone, (low - _REACH) // _BLOCK, (high + _REACH) // _BLOCK, modulus)

    def readings(self, moments: Ints) -> Ints:
        """Return what the clock reads at each moment."""
        stretches = np.searchsorted(self.starts, moments, "right") - 1
        return np.asarray(np.maximum(moments + self.shifts[stretches], self.reached[stretches]))

    def first_at(self, reading: int) -> int:
        """Return the first moment at which the clock reads this or more."""
        stretch = np.searchsorted(self.reached, reading) - 1
        return int(max(reading - self.shifts[stretch], self.starts[stretch]))


@lru_cache(maxsize=256)
def _clock(zone: dt.tzinfo, first: int, last: int, modulus: int | None) -> Clock:
    changes = (moment for block in range(first, last + 1) for moment in _changes(zone, block))
    starts = np.array([first * _BLOCK, *changes])
    shifts = np.array([_offset(zone, start) // MICROSECOND for start in starts.tolist()])
    if modulus:
        shifts %= modulus
    reached = np.maximum.accumulate([starts[0] - _REACH, *(starts[1:] + shifts[:-1] - 1)])
    return Clock(starts, shifts, reached)
