"""Which accumulator has which pictures."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from streameval.inputs.groups import sort_key
from streameval.metrics.classification.matrix import ConfusionMatrix
from streameval.metrics.clustering.silhouette import Silhouette
from streameval.metrics.regression.sample import Sample
from streameval.report.plots.clusters import silhouette_pictures, sweep_of, sweep_picture
from streameval.report.plots.curves import CurveKind, curve_kind, curve_picture
from streameval.report.plots.heat_map import matrix_picture
from streameval.report.plots.scatter import sample_pictures
from streameval.report.plots.segments import segments_picture
from streameval.report.plots.style import LABEL_LENGTH, Hints, Picture, cut, joined, names_of
from streameval.report.plots.timeline import group_timeline_pictures, timeline_picture
from streameval.results.breakdown import Breakdown
from streameval.results.names import path_of
from streameval.results.reading import Reading
from streameval.results.text import label_text

PICTURED = (
    "ConfusionMatrix, ROCCurve, ROCAUC, PrecisionRecallCurve, AveragePrecision, "
    "CalibrationCurve, CalibrationError, Sample (for a regression), Silhouette, "
    "Compare, GroupBy or Windowed of a metric with numbers, and Rolling or Suite of any of these"
)
MAX_GROUP_CURVES = 100


def pictures_of(members: Iterable[Reading], hints: Hints) -> Iterator[Picture]:
    """Yield each member's pictures."""
    for member in members:
        for picture in _member_pictures(member, hints):
            yield replace(picture, member=path_of(member.path, picture.member))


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


def _member_pictures(reading: Reading, hints: Hints) -> Iterator[Picture]:
    member, label = reading.filled(), hints.label
    if reading.is_split:
        yield from split_pictures(Breakdown(reading, with_stand_ins=False), label)
    elif isinstance(member, ConfusionMatrix):
        yield matrix_picture(member)
    elif isinstance(member, Sample):
        yield from sample_pictures(member, hints)
    elif isinstance(member, Silhouette):
        yield from silhouette_pictures(member, hints)
    elif kind := curve_kind(member):
        yield replace(
            curve_picture(kind, [(label, member)], hints.marks),
            source=(member._layout, member.count),
        )


def is_by_group_and_time(breakdown: Breakdown) -> bool:
    """Tell whether groups lie directly inside windows, or windows inside groups."""
    divisions = {breakdown.split.division, breakdown.split.children[""].division}
    return divisions == {"groups", "windows"}


def split_pictures(breakdown: Breakdown, label: str = "") -> Iterator[Picture]:
    """Yield a picture for each metric inside a `GroupBy` or a `Windowed`."""
    if is_by_group_and_time(breakdown):
        yield from group_timeline_pictures(breakdown, label)
        return
    for name in breakdown.ranked:
        yield replace(split_picture(breakdown, name, label), member=name)


def split_picture(breakdown: Breakdown, name: str, label: str = "", part: Any = None) -> Picture:
    """Draw one metric in each group or window."""
    metric = breakdown.metrics[name]
    if breakdown.is_timed:
        return timeline_picture(breakdown, name, label)
    if (kind := curve_kind(metric.source)) and metric.higher_is_better is None:
        return _curves_by_group(breakdown, name, kind, label)
    if sweep_of(breakdown) is not None and breakdown.parts[name] == [None]:
        return sweep_picture(breakdown, name, label)
    return segments_picture(breakdown, name, label, part)


def _curves_by_group(groups: Breakdown, name: str, kind: CurveKind, label: str) -> Picture:
    largest = sorted(groups.slices, key=lambda group: -group.rows)[:MAX_GROUP_CURVES]
    largest.sort(key=lambda group: sort_key(group.key))
    curves = [
        (joined(label, key), group.metrics[name].filled())
        for key, group in zip(names_of(group.key for group in largest), largest, strict=True)
    ]
    note = cut("largest", len(curves), len(groups.slices), "groups")
    return replace(curve_picture(kind, curves), title=f"{kind.title} by group", note=note)
