"""How time is cut into numbered panes: by a length or by months, on the clock of a zone."""

import datetime as dt
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Ints
from streameval.compose.zones import MICROSECOND, Clock, as_zone, local_time
from streameval.errors import InputError, warn
from streameval.inputs import times
from streameval.inputs.column import Column
from streameval.messages import keyword, remedy
from streameval.results.reading import Span

_HOUR = 3600 * times.SECOND
_MAX_MONTHS = 1200
_ZERO = times.EPOCH.replace(tzinfo=None)


class Length(NamedTuple):
    """A number of microseconds, or of calendar months."""

    size: int
    in_months: bool = False

    @staticmethod
    def of(name: str, value: Any) -> "Length":
        """Read months such as "3mo", or any duration."""
        if not (isinstance(value, str) and (match := re.fullmatch(r"(\d{1,18}) ?mo", value))):
            return Length(times.as_duration(name, value))
        if not 0 < int(match[1]) <= _MAX_MONTHS:
            raise InputError(f"{name} must be positive and at most 100 years, not {value!r}")
        return Length(int(match[1]), True)

    def repeated(self, count: int) -> "Length":
        """Return the length of so many of these."""
        return Length(self.size * count, self.in_months)

    @property
    def text(self) -> str:
        """The one way to write it."""
        return f"{self.size}mo" if self.in_months else times.duration_text(self.size)

    @property
    def value(self) -> dt.timedelta | str:
        """A timedelta, or for months, which have none, the text."""
        return self.text if self.in_months else self.size * MICROSECOND

    @property
    def nominal(self) -> int:
        """Microseconds, on a day with no change of the clocks and in the shortest months."""
        return self.size * 28 * times.DAY if self.in_months else self.size


@dataclass(frozen=True)
class Grid:
    """Panes that follow each other without gaps. Pane 0 starts when the clock reads `origin`.

    A pane starts the first time that the clock reads its start or more, so it stretches and
    shrinks when the clocks change. Panes of an hour or less would swallow a repeated hour that
    way, so their clock passes over shifts by whole panes.
    """

    pane: Length
    zone: dt.tzinfo = dt.UTC
    origin: dt.datetime = _ZERO  # the first start from 1970 on, so that equal cuts are equal

    @staticmethod
    def of(pane: Length, timezone: Any = None, origin: Any = None) -> "Grid":
        """Read the arguments of `Windowed`."""
        grid = Grid(pane, as_zone(timezone))
        if origin is None:
            return grid
        start = _on_the_clock(origin, grid.zone)
        if not pane.in_months:
            return replace(grid, origin=_ZERO + (start - _ZERO) % (pane.size * MICROSECOND))
        if start.day > 28:
            problem = f" is on day {start.day}, which not every month has"
            raise InputError(keyword("origin=") + problem + remedy("start months by day 28"))
        return replace(grid, origin=_in_month(start, _month_of(start) % pane.size))

    @property
    def is_plain(self) -> bool:
        """Whether a pane is simply a time over a length."""
        return self.zone is dt.UTC and self.origin == _ZERO and not self.pane.in_months

    def arguments(self) -> dict[str, str]:
        """Return `timezone=` and `origin=` in their canonical form, unless they are defaults."""
        zone = {} if self.zone is dt.UTC else {"timezone": str(self.zone)}
        return zone | ({} if self.origin == _ZERO else {"origin": self.origin.isoformat()})

    def panes(self, moments: Ints) -> Ints:
        """Return the number of each moment's pane."""
        if self.is_plain or not len(moments):
            return moments // self.pane.size
        readings = self._clock(int(moments.min()), int(moments.max())).readings(moments)
        if not self.pane.in_months:
            return (readings - _reading(self.origin)) // self.pane.size
        months = (readings - _reading(_in_month(self.origin, 0))).view("M8[us]").astype("M8[M]")
        return (months.view(np.int64) - _month_of(self.origin)) // self.pane.size

    def point_out_dates(self, given: Column, moments: Ints) -> None:
        """Warn of dates with no time, whose midnight in UTC is the day before in the west."""
        if self.zone is dt.UTC or given.kind == "numbers" or (moments % times.DAY).any():
            return
        # One timestamp may well fall on midnight.
        are_dates = given.values.dtype == "M8[D]" or any(len(t) <= 10 for t in given.names or ())
        if (are_dates or len(moments) > 1) and (
            self.panes(moments) < replace(self, zone=dt.UTC).panes(moments)
        ).any():
            warn(
                f"these times are dates, which start at midnight in UTC, so in {self.zone} they "
                "fall on the day before" + remedy("for dates, leave out " + keyword("timezone="))
            )

    def pane_at(self, moment: int) -> int:
        """Return the number of one moment's pane."""
        return int(self.panes(np.array([moment]))[0])

    def start(self, pane: int) -> int:
        """Return the first moment of a pane."""
        steps = pane * self.pane.size
        if self.is_plain:
            return steps
        if self.pane.in_months:
            reading = _reading(_in_month(self.origin, _month_of(self.origin) + steps))
        else:
            reading = _reading(self.origin) + steps
        return self._clock(reading, reading).first_at(reading)

    def span(self, first: int, last: int) -> Span:
        """Return the start of one pane and the end of another, in the zone."""
        return local_time(self.zone, self.start(first)), local_time(self.zone, self.start(last + 1))

    def _clock(self, low: int, high: int) -> Clock:
        is_short = self.pane.nominal <= _HOUR
        return Clock.around(self.zone, low, high, self.pane.size if is_short else None)


def _reading(time: dt.datetime) -> int:
    return (time - _ZERO) // MICROSECOND


def _month_of(time: dt.datetime) -> int:
    return (time.year - _ZERO.year) * 12 + time.month - 1


def _in_month(time: dt.datetime, month: int) -> dt.datetime:
    return time.replace(year=_ZERO.year + month // 12, month=month % 12 + 1)


def _on_the_clock(origin: Any, zone: dt.tzinfo) -> dt.datetime:
    """Return what the zone's clock reads at an origin. One with no zone is read off that clock."""
    if isinstance(origin, str):
        try:
            origin = dt.datetime.fromisoformat(origin)
        except ValueError:
            problem = f' must be a date or a time, such as "2026-01-05T06:00", not {origin!r}'
            raise InputError(keyword("origin=") + problem) from None
    is_naive = isinstance(origin, dt.date | np.datetime64) and not getattr(origin, "tzinfo", None)
    moment = times.as_moment("origin", origin)
    return local_time(dt.UTC if is_naive else zone, moment).replace(tzinfo=None)
