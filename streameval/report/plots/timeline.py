"""A metric over windows of time."""

import datetime as dt
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streameval.arrays import Floats
from streameval.compose.windowed import Windowed
from streameval.compose.zones import MICROSECOND
from streameval.inputs.groups import sort_key
from streameval.inputs.times import EPOCH
from streameval.report.plots.style import (
    COLOURS,
    SIZE,
    Look,
    Picture,
    add_legend_below,
    add_series,
    bar_styles,
    cut,
    frame,
    joined,
    names_of,
    room_for_legend,
    say,
)
from streameval.results.breakdown import Breakdown, Slice, by_path
from streameval.results.reading import Number, Reading

MAX_INTERVALS = 200
_MAX_MARKED = 40
_ONE_LINE = 13  # characters of a name that leave room along the axis for the rest
_SIZE = (SIZE[0], 3.4)


class _Times:
    """The starts of windows, with a break in the line wherever a window is missing."""

    def __init__(self, starts: Sequence[dt.datetime], windowed: Windowed[Any]) -> None:
        moments = np.array([(start - EPOCH) // MICROSECOND for start in starts], np.int64)
        self._gaps = np.flatnonzero(np.diff(windowed._grid.panes(moments)) > 1) + 1
        self.days: Floats = dates.date2num(starts)  # type: ignore[no-untyped-call]
        self.x = np.insert(self.days, self._gaps, self.days[self._gaps])

    def broken(self, values: Any) -> Floats:
        return np.insert(np.asarray(values, float), self._gaps, np.nan)

    def line(self, ax: Axes, values: Sequence[float], label: str) -> Look:
        y = self.broken(values)
        marked = np.isfinite(y) if len(values) <= _MAX_MARKED else _alone(y)
        width = 1.7 if len(values) <= MAX_INTERVALS else 0.9
        return add_series(
            ax, self.x, y, label, markevery=marked.tolist(), linewidth=width, markersize=3.5
        )

    def band(self, ax: Axes, found: list[Any], doubts: list[bool], colour: str) -> bool:
        """Shade the intervals, with dotted bars for those in doubt. Tell whether there is any."""
        if not any(found):
            return False
        ends = np.array([interval or (math.nan, math.nan) for interval in found])
        low, high = map(self.broken, ends.T)
        ax.fill_between(self.x, low, high, color=colour, alpha=0.18, linewidth=0)
        is_doubted = self.broken(doubts) == 1
        alone = _alone(low)
        bars = np.append(np.flatnonzero(alone), np.flatnonzero(is_doubted & ~alone))
        styles = bar_styles(ax, is_doubted[bars].tolist())
        ax.vlines(self.x[bars], low[bars], high[bars], color=colour, alpha=0.6, **styles)
        return True

    def whole(self, ax: Axes, values: Sequence[float]) -> None:
        """Draw all groups together, above their lines, and name the line at its end."""
        y = self.broken(values)
        ax.plot(self.x, y, ".-", color="black", lw=2.4, zorder=3, markevery=_alone(y).tolist())
        for last in np.flatnonzero(np.isfinite(y))[-1:]:
            beside: dict[str, Any] = {"textcoords": "offset points", "va": "center"}
            end = self.x[last], y[last]
            ax.annotate("all\ngroups", end, (5, 0), size="small", weight="bold", **beside)


def _alone(y: Floats) -> Any:
    """Find the points that no line or band reaches."""
    there = np.pad(np.isfinite(y), 1)
    return there[1:-1] & ~there[:-2] & ~there[2:]


class Point(NamedTuple):
    """A window's number. Intervals are costly, so its own and any doubt of it come on request."""

    start: dt.datetime
    value: float
    spread: Callable[[], tuple[tuple[float, float] | None, str | None]]

    @staticmethod
    def of(start: dt.datetime, number: Number) -> "Point":
        """Leave a gap for a number that is undefined."""
        if not number.is_defined:
            return Point(start, math.nan, lambda: (None, None))
        return Point(start, number.value, lambda: (number.interval(), number.doubt))


def timeline_picture(windows: Breakdown, name: str, label: str, part: Any = None) -> Picture:
    """Draw a metric in each window, for one part of the result or for the first few."""
    every = windows.parts[name] if part is None else [part]
    parts = every[: len(COLOURS)]
    lines = {
        joined(label, "" if each is None else text): [
            Point.of(window.key, window.number(name, each)) for window in windows.slices
        ]
        for each, text in zip(parts, names_of(parts), strict=True)
    }
    picture = points_picture(windows.metrics[name].title(part), windows.split.source, lines)
    return replace(picture, note=cut("first", len(parts), len(every), "series"))


def points_picture(
    title: str, windowed: Any, lines: dict[str, list[Point]], has_zero: bool = False
) -> Picture:
    """Draw named lines over time, with their intervals."""
    size = room_for_legend(_SIZE, list(lines)) if any(lines) else _SIZE
    draw = partial(_draw, windowed=windowed, lines=lines, title=title, has_zero=has_zero)
    return Picture("time", f"{title} over time", draw, size)


def _draw(
    ax: Axes, windowed: Windowed[Any], lines: dict[str, list[Point]], title: str, has_zero: bool
) -> None:
    has_intervals = False
    for label, points in lines.items():
        times = _Times([point.start for point in points], windowed)
        look = times.line(ax, [point.value for point in points], label)
        # Past the limit, evenly spaced windows get a bar each, in place of the band.
        step = 1 if len(points) <= MAX_INTERVALS else math.ceil(4 * len(points) / MAX_INTERVALS)
        found = [(None, None) if n % step else point.spread() for n, point in enumerate(points)]
        doubts = [bool(ends and doubt) for ends, doubt in found]
        has_intervals |= times.band(ax, [ends for ends, _ in found], doubts, look.color)
    starts = [point.start for points in lines.values() for point in points]
    joint = ", " if len(title) < _ONE_LINE else ",\n"
    _finish(ax, windowed, title + f"{joint}with 95% interval" * has_intervals, starts)
    if has_zero:
        ax.axhline(0, color="black", linewidth=0.8)


def group_timeline_pictures(breakdown: Breakdown, label: str) -> Iterator[Picture]:
    """Draw all rows and each of the largest groups, whichever of the two wrappers is outside."""
    outer, inner = breakdown.split, breakdown.split.children[""]
    windowed, grouped = (outer.source, inner) if breakdown.is_timed else (inner.source, outer)
    groups = dict(grouped.slices())
    largest = sorted(groups, key=lambda key: -groups[key].count)[: len(COLOURS)]
    lines: dict[Any, list[Slice]] = {key: [] for key in sorted(largest, key=sort_key)}
    if breakdown.is_timed:
        for (start, _), window in outer.slices():
            for key, group in window.slices():
                if key in lines:
                    lines[key].append(Slice(start, group.count, by_path(group)))
    else:
        lines = {key: _windows(groups[key]) for key in lines}
    whole = breakdown.slices if breakdown.is_timed else _windows(inner)
    named = dict(zip(names_of(lines), lines.values(), strict=True))
    size = room_for_legend(_SIZE, [joined(label, name) for name in named])
    note = cut("largest", len(lines), len(groups), "groups")
    for name in breakdown.ranked:
        for part in breakdown.parts[name][: len(COLOURS)]:
            title = breakdown.metrics[name].title(part)
            values = {
                key: {window.key: window.number(name, part).value for window in windows}
                for key, windows in (*named.items(), (None, whole))
            }
            draw = partial(_draw_groups, windowed=windowed, lines=values, y=title, label=label)
            yield Picture("time", f"{title} over time, by group", draw, size, note, name)


def _windows(windowed: Reading) -> list[Slice]:
    slices = windowed.named("").slices()
    return [Slice(start, window.count, by_path(window)) for (start, _), window in slices]


def _draw_groups(
    ax: Axes,
    windowed: Windowed[Any],
    lines: dict[str | None, dict[dt.datetime, float]],
    y: str,
    label: str,
) -> None:
    for name, line in lines.items():
        times = _Times(list(line), windowed)
        if name is not None:
            times.line(ax, list(line.values()), joined(label, name))
        elif len(lines) > 2:
            times.whole(ax, list(line.values()))
    _finish(ax, windowed, y, [start for line in lines.values() for start in line])


def _finish(ax: Axes, windowed: Windowed[Any], y: str, starts: Sequence[dt.datetime]) -> None:
    frame(ax, "", y)
    # On the left, because Matplotlib writes the date on the right.
    length, zone = windowed._grid.pane.repeated(windowed._span), windowed.timezone
    ax.set_xlabel(f"Start of the {length.text} window ({zone})", loc="left")
    if not any(np.isfinite(line.get_ydata()).any() for line in ax.lines):
        ax.set(xticks=[], yticks=[])
        say(ax, "Undefined in every window" if starts else "No rows")
        return
    ax.xaxis_date(zone)
    locator = dates.AutoDateLocator(zone, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
    if starts and ax.dataLim.width <= 0:  # Matplotlib would show four years around a single window
        room = length.nominal * MICROSECOND
        ax.set_xlim(starts[0] - room, starts[0] + room)  # type: ignore[arg-type]
    add_legend_below(ax)
