"""Which accumulator has which pictures."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.metrics.matrix import ConfusionMatrix
from streameval.report.breakdown import Breakdown
from streameval.report.outline import Named, metrics_of, slice_at
from streameval.report.plots.curves import curve_kind, curve_picture
from streameval.report.plots.heat_map import matrix_picture
from streameval.report.plots.segments import segments_picture
from streameval.report.plots.style import LABEL_LENGTH, Picture, joined
from streameval.report.plots.timeline import group_timeline_pictures, timeline_picture
from streameval.report.readings import direction
from streameval.report.text import label_text

PICTURED = (
    "ConfusionMatrix, ROCCurve, ROCAUC, "
    "GroupBy or Windowed of a metric with numbers, and Rolling or Suite of any of these"
)
MAX_GROUP_CURVES = 100


def pictures_of(named: Named, label: str = "") -> list[Picture]:
    """List each member's pictures. Members that hold the same curve share one."""
    seen: set[Any] = set()
    found: list[tuple[str, Picture]] = []
    for name, member in named.items():
        if kind := curve_kind(member):
            if (source := (kind.name, member._layout, member.count)) in seen:
                continue
            seen.add(source)
        found += [(name, picture) for picture in _member_pictures(member, label)]
    titles = Counter(picture.title for _, picture in found)
    return [
        dataclasses.replace(picture, title=f"{label_text(name, LABEL_LENGTH)}: {picture.title}")
        if name and titles[picture.title] > 1
        else picture
        for name, picture in found
    ]


def _member_pictures(member: Accumulator[Any], label: str) -> Iterator[Picture]:
    if isinstance(member, GroupBy | Windowed):
        yield from split_pictures(Breakdown(member), label)
    elif isinstance(member, ConfusionMatrix):
        yield matrix_picture(member)
    elif kind := curve_kind(member):
        yield curve_picture(kind, [(label, member)])


def split_pictures(breakdown: Breakdown, label: str = "") -> Iterator[Picture]:
    """Yield a picture for each metric inside a `GroupBy` or a `Windowed`."""
    split = breakdown.split
    inner = split.metric
    if {type(split), type(inner)} == {GroupBy, Windowed}:
        windowed = split if isinstance(split, Windowed) else inner
        if lines := list(group_timeline_pictures(split, windowed, label)):
            yield from lines
            return
    for name in dict.fromkeys([*breakdown.ranked, *breakdown.metrics]):
        metric = breakdown.metrics[name]
        kind = curve_kind(metric)
        if kind and direction(metric) is None and not breakdown.is_timed:
            largest = sorted(breakdown.slices, key=lambda group: -group.rows)[:MAX_GROUP_CURVES]
            keys = {group.key for group in largest}
            curves = [
                (
                    joined(label, label_text(key, LABEL_LENGTH)),
                    metrics_of(slice_at(split, key))[name],
                )
                for key, _, _ in breakdown.slices
                if key in keys
            ]
            title = f"{kind.title} by group"
            if len(keys) < len(breakdown.slices):
                title += f": the largest {len(keys)} of {len(breakdown.slices):,}"
            yield dataclasses.replace(curve_picture(kind, curves), title=title)
        elif name in breakdown.parts:
            yield (timeline_picture if breakdown.is_timed else segments_picture)(
                breakdown, name, label
            )
