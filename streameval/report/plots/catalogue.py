"""Which accumulator has which pictures."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from streameval.accumulator import Accumulator
from streameval.compose.group_by import GroupBy
from streameval.compose.windowed import Windowed
from streameval.inputs.groups import sort_key
from streameval.metrics.classification.matrix import ConfusionMatrix
from streameval.metrics.clustering.silhouette import Silhouette
from streameval.metrics.regression.sample import Sample
from streameval.report.breakdown import Breakdown
from streameval.report.outline import Named, path_of
from streameval.report.plots.clusters import silhouette_pictures, sweep_picture
from streameval.report.plots.curves import CurveKind, curve_kind, curve_picture
from streameval.report.plots.heat_map import matrix_picture
from streameval.report.plots.scatter import sample_pictures
from streameval.report.plots.segments import segments_picture
from streameval.report.plots.style import LABEL_LENGTH, Picture, cut, joined
from streameval.report.plots.timeline import group_timeline_pictures, timeline_picture
from streameval.report.readings import direction
from streameval.report.text import label_text

PICTURED = (
    "ConfusionMatrix, ROCCurve, ROCAUC, PrecisionRecallCurve, AveragePrecision, "
    "CalibrationCurve, CalibrationError, Sample (for a regression), Silhouette, "
    "GroupBy or Windowed of a metric with numbers, and Rolling or Suite of any of these"
)
MAX_GROUP_CURVES = 100


def pictures_of(named: Named, label: str = "", feature: int | None = None) -> Iterator[Picture]:
    """Yield each member's pictures."""
    for name, member in named.items():
        for picture in _member_pictures(member, label, feature):
            yield replace(picture, member=path_of(name, picture.member))


def distinct(pictures: Iterable[Picture]) -> list[Picture]:
    """Keep one of the pictures that are the same, and tell apart those with the same title."""
    kept: dict[Any, Picture] = {}
    for place, picture in enumerate(pictures):
        kept.setdefault((picture.title, picture.source or place), picture)
    titles = Counter(picture.title for picture in kept.values())
    return [
        replace(picture, title=f"{label_text(picture.member, LABEL_LENGTH)}: {picture.title}")
        if titles[picture.title] > 1
        else picture
        for picture in kept.values()
    ]


def _member_pictures(
    member: Accumulator[Any], label: str, feature: int | None
) -> Iterator[Picture]:
    if isinstance(member, GroupBy | Windowed):
        yield from split_pictures(Breakdown(member), label)
    elif isinstance(member, ConfusionMatrix):
        yield matrix_picture(member)
    elif isinstance(member, Sample):
        yield from sample_pictures(member, label, feature)
    elif isinstance(member, Silhouette):
        yield from silhouette_pictures(member)
    elif kind := curve_kind(member):
        yield replace(curve_picture(kind, [(label, member)]), source=(member._layout, member.count))


def split_pictures(breakdown: Breakdown, label: str = "") -> Iterator[Picture]:
    """Yield a picture for each metric inside a `GroupBy` or a `Windowed`."""
    if {type(breakdown.split), type(breakdown.split.metric)} == {GroupBy, Windowed}:
        yield from group_timeline_pictures(breakdown, label)
        return
    for name in breakdown.ranked:
        yield replace(_split_picture(breakdown, name, label), member=name)


def _split_picture(breakdown: Breakdown, name: str, label: str) -> Picture:
    metric = breakdown.metrics[name]
    if breakdown.is_timed:
        return timeline_picture(breakdown, name, label)
    if (kind := curve_kind(metric)) and direction(metric) is None:
        return _curves_by_group(breakdown, name, kind, label)
    if breakdown.sweep is not None and breakdown.parts[name] == [None]:
        return sweep_picture(breakdown, name, label)
    return segments_picture(breakdown, name, label)


def _curves_by_group(groups: Breakdown, name: str, kind: CurveKind, label: str) -> Picture:
    largest = sorted(groups.slices, key=lambda group: -group.rows)[:MAX_GROUP_CURVES]
    keys = sorted((group.key for group in largest), key=sort_key)
    curves = [(joined(label, label_text(k, LABEL_LENGTH)), groups.metric(k, name)) for k in keys]
    note = cut("largest", len(keys), len(groups.slices), "groups")
    return replace(curve_picture(kind, curves), title=f"{kind.title} by group", note=note)
