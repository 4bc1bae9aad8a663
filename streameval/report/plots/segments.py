"""A metric in each group, worst first, with intervals and row counts."""

import math
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib.axes import Axes

from streameval.report.plots.style import (
    COLOURS,
    GUIDE,
    LABEL_LENGTH,
    PLAIN,
    SIZE,
    Picture,
    add_legend_below,
    add_series,
    cut,
    fewer_ticks,
    frame,
    joined,
    legend_label,
    say,
    series_on,
)
from streameval.results.breakdown import Breakdown, Slice, by_path
from streameval.results.text import UNDEFINED, counted, label_text, number_text

MAX_SEGMENTS = 25
_OFFSETS = (0, 0.17, -0.17, 0.34, -0.34, 0.085, -0.085)
_SMALL_PRINT: dict[str, Any] = {"va": "center", "size": "small", "color": GUIDE}

# A second model on the same axes keeps to the groups and the order of the first.
_KEYS_ON: WeakKeyDictionary[Axes, list[Any]] = WeakKeyDictionary()


def segments_picture(groups: Breakdown, name: str, label: str) -> Picture:
    """Give a line to each of the worst groups."""
    total, shown = len(groups.slices), min(len(groups.slices), MAX_SEGMENTS)
    title = f"{groups.metrics[name].title()} by group"
    note = joined(
        cut(groups.low_end(name), shown, total, "groups"),
        cut("first", len(COLOURS), len(groups.parts[name]), "series"),
    )
    height = 1.6 + max(shown, 4) * (0.2 if len(groups.parts[name]) == 1 else 0.3)
    draw = partial(_draw, groups=groups, name=name, label=label)
    return Picture("segments", title, draw, (SIZE[0], height), note)


def _draw(ax: Axes, groups: Breakdown, name: str, label: str) -> None:
    if not series_on(ax) or ax not in _KEYS_ON:
        worst = groups.worst_first(name)[:MAX_SEGMENTS]
        _KEYS_ON[ax] = [group.key for group in worst]
        _label_rows(ax, worst, name)
    rows = {key: row for row, key in enumerate(_KEYS_ON[ax])}
    shown = sorted((g for g in groups.slices if g.key in rows), key=lambda g: rows[g.key])
    has_intervals = False
    for part in groups.parts[name][: len(COLOURS)]:
        offset = _OFFSETS[series_on(ax) % len(_OFFSETS)]
        look = add_series(
            ax,
            [group.metrics[name].number(part).value for group in shown],
            [rows[group.key] + offset for group in shown],
            joined(label, "" if part is None else label_text(part, LABEL_LENGTH)),
            linestyle="",
        )
        ranges = [
            (rows[group.key] + offset, *interval)
            for group in shown
            if (interval := group.metrics[name].number(part).interval())
        ]
        if ranges:
            has_intervals = True
            ax.hlines(*zip(*ranges, strict=True), color=look.color, alpha=0.55, linewidth=1.7)
        overall = by_path(groups.split)[name].number().value if part is None else math.nan
        if len(shown) > 1 and math.isfinite(overall):
            entry = legend_label(joined(label, f"all groups: {number_text(overall)}"))
            ax.axvline(overall, color=look.color, linestyle=":", linewidth=1.2, label=entry)
    title = groups.metrics[name].title()
    frame(ax, title + ", with 95% intervals" * has_intervals, "", grid="both")
    fewer_ticks(ax)
    add_legend_below(ax)


def _label_rows(ax: Axes, groups: list[Slice], name: str) -> None:
    places = range(len(groups))
    names = [label_text(group.key, LABEL_LENGTH) for group in groups]
    ax.set_yticks(places, names, size="small", **PLAIN)
    ax.set_ylim(max(len(groups), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    beside = ax.get_yaxis_transform()
    for row, group in enumerate(groups):
        ax.text(1.02, row, counted(group.rows, "row"), **_SMALL_PRINT, transform=beside)
        if math.isnan(group.level(name)):
            ax.text(0.02, row, UNDEFINED, **_SMALL_PRINT, transform=beside)
    if not groups:
        say(ax, "No rows")
