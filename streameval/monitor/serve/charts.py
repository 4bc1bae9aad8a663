"""Numbers over time, as the coordinates of an SVG that is 100 units each way."""

import datetime as dt
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from streameval.compose.grid import Grid, Length
from streameval.compose.zones import local_time
from streameval.inputs import times
from streameval.monitor.serve.series import Shown
from streameval.results.text import number_text

_MOST_TICKS = 6
_STEPS = [
    Length.of("a step", step)
    for steps in (
        "1ms 5ms 20ms 100ms 500ms 1s 2s 5s 15s 30s 1m 2m 5m 15m 30m",
        "1h 2h 3h 6h 12h 1d 2d 4d 7d 14d 1mo 2mo 3mo 6mo 12mo 24mo 60mo 120mo 300mo 1200mo",
    )
    for step in steps.split()
]


class Axis:
    """A range of panes from left to right. A window stands in the middle of its last pane."""

    def __init__(self, grid: Grid, first: int, last: int, windows: Iterable[int]) -> None:
        self._grid, self.first, self.last = grid, first, last
        self.start, self.end = grid.start(first), grid.start(last + 1)
        self.places = {
            pane: self._x((grid.start(pane) + grid.start(pane + 1)) // 2) for pane in windows
        }
        self.ticks = self._ticks()

    def _x(self, moment: int) -> float:
        return round(100 * (moment - self.start) / (self.end - self.start), 3)

    def _ticks(self) -> list[tuple[float, str]]:
        length, zone = self.end - self.start, self._grid.zone
        step = next((s for s in _STEPS if s.nominal * _MOST_TICKS >= length), _STEPS[-1])
        grid = Grid(step, zone)
        panes = range(grid.pane_at(self.start - 1) + 1, grid.pane_at(self.end) + 1)
        moments = dict.fromkeys(map(grid.start, panes))
        return [(self._x(each), _tick_time(local_time(zone, each), step)) for each in moments]

    def spans(self, ranges: Iterable[tuple[int, int]]) -> list[tuple[float, float]]:
        """Return the left edge and the width of what some ranges of panes cover together."""
        joined: list[list[int]] = []
        for first, last in sorted(ranges):
            first, last = max(first, self.first), min(last, self.last)
            if joined and first <= joined[-1][1] + 1:
                joined[-1][1] = max(joined[-1][1], last)
            elif first <= last:
                joined.append([first, last])
        ends = ((self._x(self._grid.start(a)), self._x(self._grid.start(b + 1))) for a, b in joined)
        return [(left, round(right - left, 3)) for left, right in ends]


def _tick_time(time: dt.datetime, step: Length) -> str:
    if step.in_months:
        return time.strftime("%b %Y")
    if time.time() == dt.time():
        return f"{time:%b} {time.day}"
    if step.size < times.SECOND:
        return time.strftime("%M:%S.%f")[:-3]
    return time.strftime("%H:%M:%S" if step.size < 60 * times.SECOND else "%H:%M")


class Track(NamedTuple):
    """One number by window, the windows too thin to go by, and those yet to be worked out."""

    values: Mapping[int, Shown]
    partial: Collection[int] = ()
    awaited: Collection[int] = ()


class Drawn(NamedTuple):
    """A track's paths. A line is broken wherever a window is absent or undefined."""

    line: str
    partial_line: str
    dots: str
    partial_dots: str
    band: str


class Scale:
    """Heights that hold some tracks and limits. A partial window is clipped rather than fitted."""

    def __init__(
        self, tracks: Sequence[Track], limits: Sequence[float] = (), is_share: bool = False
    ) -> None:
        every = [(each, pane in t.partial) for t in tracks for pane, each in t.values.items()]
        full = [each for each, is_partial in every if not is_partial] or [each for each, _ in every]
        heights = [h for each in full for h in (each.value, *(each.interval or ()))]
        heights = [*filter(math.isfinite, heights), *limits] or [0.0, 1.0]
        ticks = [0.0, 0.5, 1.0] if is_share else _ticks(min(heights), max(heights))
        self._low, self._range = ticks[0], ticks[-1] - ticks[0]
        self.ticks = [(self.y(t), f"{t:.0%}" if is_share else _tick_text(t)) for t in ticks]

    def _height(self, value: float) -> float:
        return round((value - self._low) / self._range, 9)

    def y(self, value: float) -> float:
        """Return a value's distance from the top."""
        return round(100 - 100 * min(1.0, max(0.0, self._height(value))), 1)

    def draw(self, axis: Axis, track: Track) -> Drawn:
        """Lay out a track."""
        runs: list[list[int]] = []
        reach = None  # the pane that would carry on the last run
        for pane in axis.places:
            if pane in track.values and math.isfinite(track.values[pane].value):
                if pane != reach:
                    runs.append([])
                runs[-1].append(pane)
                reach = pane + 1
            elif pane in track.awaited and pane == reach:
                reach = pane + 1
        lines, dots = (list[str](), list[str]()), (list[str](), list[str]())
        band: list[str] = []
        for run in runs:
            spots = [f"{axis.places[pane]} {self.y(track.values[pane].value)}" for pane in run]
            is_partial = [pane in track.partial for pane in run]
            pen = None
            for index, spot in enumerate(spots):
                own, beside = is_partial[index], is_partial[max(0, index - 1) : index + 2]
                # A dot at the edge would pass for the value there.
                is_clipped = own and not 0 <= self._height(track.values[run[index]].value) <= 1
                if (beside.count(own) == 1 or len(axis.places) <= 40) and not is_clipped:
                    dots[own].append(f"M{spot}h0")
                if index:
                    is_faint = own or is_partial[index - 1]
                    lines[is_faint].append(f"M{spots[index - 1]}" * (pen != is_faint) + f"L{spot}")
                    pen = is_faint
            band += self._band(axis, track, run)
        return Drawn(*("".join(parts) for parts in (*lines, *dots, band)))

    def _band(self, axis: Axis, track: Track, run: Sequence[int]) -> list[str]:
        paths, upper, lower = [], list[str](), list[str]()
        for pane in [*run, None]:
            ends = None if pane is None or pane in track.partial else track.values[pane].interval
            if ends and pane is not None:
                lower.append(f"{axis.places[pane]} {self.y(ends[0])}")
                upper.append(f"{axis.places[pane]} {self.y(ends[1])}")
            elif upper:
                paths.append(f"M{'L'.join([*upper, *reversed(lower)])}Z")
                upper, lower = [], []
        return paths


def _ticks(low: float, high: float) -> list[float]:
    """Return two to six round numbers that enclose a range."""
    if not 1e-6 * max(abs(low), abs(high), 1e-290) < high - low < math.inf:
        room = abs(low) / 20 if 1e-290 < abs(low) < 1e300 else 0.05
        low, high = (low - room, low + room) if abs(low) < 1e300 else (-1e300, 1e300)
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(unit * size for size in (1, 2, 5, 10, 20) if unit * size * 4 >= high - low)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _tick_text(tick: float) -> str:
    return number_text(tick) if 1e3 <= abs(tick) < 1e7 else f"{tick:.7g}"
