"""A metric in each group, worst first, with intervals and row counts."""

import math
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes

from streameval.report.evidence import Evidence
from streameval.report.plots.style import (
    COLOURS,
    GUIDE,
    PLAIN,
    SIZE,
    Picture,
    add_legend_below,
    add_ranges,
    add_series,
    cut,
    fewer_ticks,
    frame,
    interval_of,
    joined,
    legend_label,
    names_of,
    room_for_legend,
    say,
    series_on,
)
from streameval.results.breakdown import Breakdown
from streameval.results.text import UNDEFINED, counted, number_text

MAX_SEGMENTS = 25
OFFSETS = (0, 0.17, -0.17, 0.34, -0.34, 0.085, -0.085)
_SMALL_PRINT: dict[str, Any] = {"va": "center", "size": "small", "color": GUIDE}

# A second model on the same axes keeps to the groups and the order of the first.
_KEYS_ON: WeakKeyDictionary[Axes, list[Any]] = WeakKeyDictionary()


def segments_picture(groups: Breakdown, name: str, label: str, part: Any = None) -> Picture:
    """Give a line to each of the worst groups, for one part of the result or for the first few."""
    evidence = Evidence(groups, name, part)
    total, shown = len(groups.slices), min(len(groups.slices), MAX_SEGMENTS)
    parts = groups.parts[name] if part is None else [part]
    note = joined(
        cut(evidence.low_end, shown, total, "groups"),
        cut("first", len(COLOURS), len(parts), "series"),
    )
    height = 1.8 + max(shown, 4) * (0.2 if len(parts) == 1 else 0.3)
    size = (SIZE[0], height)
    if len(parts) > 1:
        size = room_for_legend(size, names_of(parts[: len(COLOURS)]))
    draw = partial(_draw, evidence=evidence, parts=parts[: len(COLOURS)], label=label)
    return Picture("segments", f"{evidence.title} by group", draw, size, note)


def _draw(ax: Axes, evidence: Evidence, parts: list[Any], label: str) -> None:
    groups, name = evidence.breakdown, evidence.name
    if not series_on(ax) or ax not in _KEYS_ON:
        worst = evidence.worst_first[:MAX_SEGMENTS]
        _KEYS_ON[ax] = [group.key for group in worst]
        lines = [(g.key, counted(g.rows, "row"), evidence.value(g)) for g in worst]
        label_rows(ax, lines)
    rows = {key: row for row, key in enumerate(_KEYS_ON[ax])}
    shown = sorted((g for g in groups.slices if g.key in rows), key=lambda g: rows[g.key])
    has_intervals = False
    for part, part_name in zip(parts, names_of(parts), strict=True):
        offset = OFFSETS[series_on(ax) % len(OFFSETS)]
        numbers = {rows[group.key] + offset: group.number(name, part) for group in shown}
        values = [number.value for number in numbers.values()]
        entry = joined(label, "" if part is None else part_name)
        look = add_series(ax, values, list(numbers), entry, linestyle="")
        ranges = [(row, interval_of(number), number.doubt) for row, number in numbers.items()]
        has_intervals |= add_ranges(ax, ranges, look.color)
        overall = groups.overall.number(name, part).value if len(parts) == 1 else math.nan
        if len(shown) > 1 and math.isfinite(overall):
            entry = legend_label(joined(label, f"all groups: {number_text(overall)}"))
            ax.axvline(overall, color=look.color, linestyle="--", linewidth=1, label=entry)
    frame(ax, evidence.title + ", with 95% intervals" * has_intervals, "", grid="both")
    fewer_ticks(ax)
    add_legend_below(ax)


def label_rows(ax: Axes, lines: list[tuple[Any, str, float]]) -> None:
    """Lay out lines from the top, each with its label, its small print, and the value to come."""
    names = names_of(label for label, _, _ in lines)
    ax.set_yticks(range(len(lines)), names, size="small", **PLAIN)
    ax.set_ylim(max(len(lines), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    beside = ax.get_yaxis_transform()
    for row, (_, remark, value) in enumerate(lines):
        ax.text(1.02, row, remark, **_SMALL_PRINT, transform=beside)
        if math.isnan(value):
            ax.text(0.02, row, UNDEFINED, **_SMALL_PRINT, transform=beside)
    if not lines:
        say(ax, "No rows")
