"""A number over time, as the coordinates of an SVG that is 100 units each way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from streameval.results.text import number_text


class Point(NamedTuple):
    """One window. `time` is in seconds."""

    time: float
    value: float
    interval: tuple[float, float] | None
    is_partial: bool
    caption: str


@dataclass(frozen=True)
class Chart:
    """What the template draws. A line is broken wherever a window is absent or undefined."""

    line: str
    partial_line: str
    band: str
    limits: list[float]
    ticks: list[tuple[float, str]]
    spots: list[tuple[float, float, str]]  # left, width and caption of each window's hover area
    alarms: list[float]


def chart(
    points: Sequence[Point],
    step: float,
    limits: Sequence[float] = (),
    alarms: Sequence[float] = (),
    is_share: bool = False,
) -> Chart:
    """Lay out windows that are `step` seconds apart, with limits and the times that rules fired."""
    first, last = points[0].time, points[-1].time
    drawn = [point for point in points if math.isfinite(point.value)]
    full = [point for point in drawn if not point.is_partial] or drawn
    ends = [end for point in full for end in point.interval or () if math.isfinite(end)]
    heights = [*(point.value for point in drawn), *ends, *limits] or [0.0, 1.0]
    ticks = [0.0, 0.5, 1.0] if is_share else _ticks(min(heights), max(heights))

    def x(time: float) -> float:
        return round(1 + 98 * (time - first) / (last - first), 2) if last > first else 50

    def y(value: float) -> float:
        share = (value - ticks[0]) / (ticks[-1] - ticks[0])
        return round(100 - 100 * min(1.0, max(0.0, share)), 2)

    lines, band = {False: "", True: ""}, ""
    for before, point in zip([None, *drawn], drawn, strict=False):
        start = before if before and point.time - before.time < 1.5 * step else point
        left, right = x(start.time), x(point.time)
        path = f"M{left} {y(start.value)}L{right} {y(point.value)}"
        lines[start.is_partial or point.is_partial] += path
        if start.interval and point.interval:
            (a, b), (c, d) = map(y, start.interval), map(y, point.interval)
            band += f"M{left} {a}V{b}L{right} {d}V{c}Z"
    width = 98 * step / (last - first) if last > first else 100
    return Chart(
        lines[False],
        lines[True],
        band,
        [y(limit) for limit in limits],
        [(y(tick), f"{tick:.0%}" if is_share else _tick_text(tick)) for tick in ticks],
        [(round(x(point.time) - width / 2, 2), round(width, 2), point.caption) for point in points],
        [x(time) for time in alarms if first <= time <= last],
    )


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
