"""Curves over the unit square: one for a model, or one for each class or group."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from streameval.accumulator import Accumulator
from streameval.arrays import Floats
from streameval.metrics.probability.calibration import CalibrationCurve, CalibrationError
from streameval.metrics.ranking.areas import roc_area
from streameval.metrics.ranking.base import ScoreMetric
from streameval.metrics.ranking.precision_recall import (
    AveragePrecision,
    PrecisionRecallCurve,
    average_precision,
)
from streameval.metrics.ranking.roc import ROCAUC, ROCCurve
from streameval.report.known import Decisions
from streameval.report.naming import width_of
from streameval.report.plots.style import (
    COLOURS,
    FAINT,
    GUIDE,
    SIZE,
    Mark,
    Picture,
    add_legend,
    add_legend_below,
    add_series,
    frame,
    joined,
    names_of,
    room_for_legend,
    series_on,
)
from streameval.results.text import number_text
from streameval.states.histogram import Bins

MAX_NAMED = 10
_CORNER_WIDTH = 28


class Trace(NamedTuple):
    """Points, and the number that sums them up."""

    x: Floats
    y: Floats
    score: float
    ranges: tuple[Floats, Floats] | None = None  # the ends of each y's interval


@dataclass(frozen=True)
class CurveKind:
    """How to get one kind of curve from a metric, and how to present it."""

    name: str
    title: str
    axes: tuple[str, str]
    score: str
    curves: Callable[[Any], Trace | dict[Any, Trace]]
    legend: str
    diagonal: str = ""
    line: tuple[tuple[str, Any], ...] = (("marker", ""),)
    higher_is_better: bool = True
    point: Callable[[Decisions], tuple[float, float]] | None = None


def _share(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def _roc_curves(metric: ScoreMetric[Any]) -> Trace | dict[Any, Trace]:
    tracer = ROCCurve(thresholds=metric.thresholds)

    def curve(bins: Bins) -> Trace:
        return Trace(*tracer._curve(bins)[:2], roc_area(bins).value)

    return metric._read(lambda states: metric._by_class(states, curve))


def _precision_recall_curves(metric: ScoreMetric[Any]) -> Trace | dict[Any, Trace]:
    tracer = PrecisionRecallCurve(thresholds=metric.thresholds, drop_intermediate=True)

    def curve(bins: Bins) -> Trace:
        precision, recall, _ = tracer._curve(bins)
        return Trace(recall, precision, average_precision(bins).value)

    return metric._read(lambda states: metric._by_class(states, curve))


def _calibration_curve(metric: CalibrationCurve | CalibrationError) -> Trace:
    settings = {name: value for name, value in metric._config().items() if name != "norm"}
    observed, predicted = metric._view(CalibrationCurve(**settings)).result()
    return Trace(predicted, observed, metric._view(CalibrationError(**settings)).result())


ROC = CurveKind(
    name="roc",
    title="ROC curve",
    axes=("False positive rate", "True positive rate"),
    score="AUC",
    curves=_roc_curves,
    legend="lower right",
    diagonal="Chance",
    point=lambda d: (_share(d.false_alarms, d.negatives), _share(d.found, d.positives)),
)
PRECISION_RECALL = CurveKind(
    name="precision_recall",
    title="Precision-recall curve",
    axes=("Recall", "Precision"),
    score="AP",
    curves=_precision_recall_curves,
    legend="lower left",
    line=(("marker", ""), ("drawstyle", "steps-post")),
    point=lambda d: (_share(d.found, d.positives), _share(d.found, d.flagged)),
)
CALIBRATION = CurveKind(
    name="calibration",
    title="Calibration curve",
    axes=("Mean predicted probability", "Observed frequency"),
    score="ECE",
    curves=_calibration_curve,
    legend="upper left",
    diagonal="Perfect",
    line=(),
    higher_is_better=False,
)
_KINDS: dict[tuple[type, ...], CurveKind] = {
    (ROCCurve, ROCAUC): ROC,
    (PrecisionRecallCurve, AveragePrecision): PRECISION_RECALL,
    (CalibrationCurve, CalibrationError): CALIBRATION,
}


def curve_kind(metric: Accumulator[Any]) -> CurveKind | None:
    """Return the kind of curve that a metric's state holds, if any."""
    return next((kind for types, kind in _KINDS.items() if isinstance(metric, types)), None)


def curve_picture(
    kind: CurveKind, metrics: Iterable[tuple[str, Accumulator[Any]]], marks: Sequence[Mark] = ()
) -> Picture:
    """Draw the curves of these metrics, each under its label, which may be empty."""
    curves: list[tuple[str, Trace]] = []
    for label, metric in metrics:
        found = kind.curves(metric)
        if isinstance(found, Trace):
            curves.append((label, found))
        else:
            curves += zip((joined(label, n) for n in names_of(found)), found.values(), strict=True)
    return traces_picture(kind, curves, marks)


def traces_picture(
    kind: CurveKind, curves: list[tuple[str, Trace]], marks: Sequence[Mark] = ()
) -> Picture:
    """Draw named curves. Of many, the worst keep their names."""
    others: list[tuple[str, Trace]] = []
    if len(curves) > MAX_NAMED:
        sign = 1 if kind.higher_is_better else -1
        ranked = sorted(
            curves, key=lambda named: (math.isnan(named[1].score), sign * named[1].score)
        )
        curves, others = ranked[: len(COLOURS)], ranked[len(COLOURS) :]
    scores = [f"{kind.score} {number_text(curve.score)}" for _, curve in curves]
    named = [
        (f"{label} ({score})" if label else score, curve)
        for (label, curve), score in zip(curves, scores, strict=True)
    ]
    entries = [entry for entry, _ in named]
    size = room_for_legend(SIZE, [*entries, "", ""]) if _is_crowded(entries) else SIZE
    draw = partial(_draw, kind=kind, curves=named, others=[c for _, c in others], marks=marks)
    return Picture(kind.name, kind.title, draw, size)


def _is_crowded(entries: list[str]) -> bool:
    """Tell whether a legend in a corner would cover the curves."""
    return len(entries) > 3 or any(width_of(entry) > _CORNER_WIDTH for entry in entries)


def _draw(
    ax: Axes,
    kind: CurveKind,
    curves: list[tuple[str, Trace]],
    others: list[Trace],
    marks: Sequence[Mark],
) -> None:
    if kind.diagonal and not series_on(ax):
        ax.plot([0, 1], [0, 1], "--", color=GUIDE, linewidth=1, label=kind.diagonal)
    for entry, curve in curves:
        look = add_series(ax, curve.x, curve.y, entry, **dict(kind.line))
        if curve.ranges:
            ax.vlines(curve.x, *curve.ranges, color=look.color, alpha=0.4)
    for place, curve in enumerate(others):
        label = "" if place else f"{len(others):,} others, none worse"
        ax.plot(curve.x, curve.y, color=FAINT, lw=0.6, zorder=1, label=label, rasterized=True)
    for mark in marks:
        if kind.point and not math.isnan(sum(point := kind.point(mark.decisions))):
            ring: dict[str, Any] = {
                "markersize": 9,
                "mew": 2,
                "fillstyle": "none",
                "clip_on": False,
            }
            ax.plot(*point, "o", color=mark.colour, label=mark.name, **ring)
    frame(ax, *kind.axes)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if _is_crowded([str(line.get_label()) for line in ax.lines if line.get_gid()]):
        add_legend_below(ax)
    else:
        add_legend(ax, kind.legend)
