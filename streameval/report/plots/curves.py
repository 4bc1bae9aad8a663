"""Curves over the unit square: one for a model, or one for each class or group."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from streameval.accumulator import Accumulator
from streameval.arrays import Floats
from streameval.metrics.probability.calibration import CalibrationCurve, CalibrationError
from streameval.metrics.ranking.base import ScoreMetric
from streameval.metrics.ranking.precision_recall import (
    AveragePrecision,
    PrecisionRecallCurve,
    average_precision,
)
from streameval.metrics.ranking.roc import ROCAUC, ROCCurve, roc_area
from streameval.report.plots.style import (
    COLOURS,
    FAINT,
    GUIDE,
    LABEL_LENGTH,
    Picture,
    add_legend,
    add_series,
    frame,
    joined,
    series_on,
)
from streameval.results.text import label_text, number_text
from streameval.states.histogram import Bins

MAX_NAMED = 10


class Trace(NamedTuple):
    """Points, and the number that sums them up."""

    x: Floats
    y: Floats
    score: float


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
)
PRECISION_RECALL = CurveKind(
    name="precision_recall",
    title="Precision-recall curve",
    axes=("Recall", "Precision"),
    score="AP",
    curves=_precision_recall_curves,
    legend="lower left",
    line=(("marker", ""), ("drawstyle", "steps-post")),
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


def curve_picture(kind: CurveKind, metrics: Iterable[tuple[str, Accumulator[Any]]]) -> Picture:
    """Draw the curves of these metrics, each under its label, which may be empty."""
    curves: list[tuple[str, Trace]] = []
    for label, metric in metrics:
        found = kind.curves(metric)
        if isinstance(found, Trace):
            curves.append((label, found))
        else:
            curves += [(joined(label, label_text(c, LABEL_LENGTH)), found[c]) for c in found]
    return Picture(kind.name, kind.title, partial(_draw, kind=kind, curves=curves))


def _draw(ax: Axes, kind: CurveKind, curves: list[tuple[str, Trace]]) -> None:
    if kind.diagonal and not series_on(ax):
        ax.plot([0, 1], [0, 1], "--", color=GUIDE, linewidth=1, label=kind.diagonal)
    others: list[tuple[str, Trace]] = []
    if len(curves) > MAX_NAMED:
        sign = 1 if kind.higher_is_better else -1
        ranked = sorted(
            curves, key=lambda named: (math.isnan(named[1].score), sign * named[1].score)
        )
        curves, others = ranked[: len(COLOURS)], ranked[len(COLOURS) :]
    for label, curve in curves:
        score = f"{kind.score} {number_text(curve.score)}"
        add_series(
            ax, curve.x, curve.y, f"{label} ({score})" if label else score, **dict(kind.line)
        )
    for place, (_, curve) in enumerate(others):
        label = "" if place else f"{len(others):,} others, none worse"
        ax.plot(curve.x, curve.y, color=FAINT, lw=0.6, zorder=1, label=label, rasterized=True)
    frame(ax, *kind.axes)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    add_legend(ax, kind.legend)
