"""The ROC curve and the area under it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.batch import Batch, numbers
from streameval.inputs.containers import open_source
from streameval.inputs.needs import RowOptions
from streameval.inputs.screening import screen
from streameval.metrics.scored import UNDEFINED, BoundedScore, Estimate, ScoreMetric
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins


def running_total(weights: Floats) -> Floats:
    """Return cumulative sums whose error does not grow with their number."""
    totals = np.cumsum(weights)
    added = totals[1:] - totals[:-1]
    lost = (totals[:-1] - (totals[1:] - added)) + (weights[1:] - added)
    if lost.any():
        totals[1:] += np.cumsum(lost)
    return totals


def _near_one(weights: Floats) -> Floats:
    """Scale exactly, so that products of tiny weights do not underflow."""
    return np.ldexp(weights, -math.frexp(weights.max(initial=0))[1])


def roc_area(bins: Bins) -> Estimate:
    """Return the share of positive-negative pairs that are in order, a tie counting half."""
    negatives, positives = _near_one(bins.negatives), _near_one(bins.positives)
    pairs = float(negatives.sum() * positives.sum())
    if not pairs:
        return UNDEFINED
    together = negatives * positives
    ordered = (positives[1:] * running_total(negatives)[:-1]).sum() + together.sum() / 2
    area = min(1.0, float(ordered) / pairs)
    doubt = float(together[bins.low != bins.high].sum()) / 2 / pairs
    return (
        Estimate.within(area, area - doubt, area + doubt) if doubt else Estimate(area, area, area)
    )


class OperatingPoints(NamedTuple):
    """Thresholds from high to low, and the weight of each class that reaches each."""

    thresholds: Floats
    false_positives: Floats
    true_positives: Floats

    @staticmethod
    def of(bins: Bins, edges: Sequence[float] | None) -> "OperatingPoints":
        """Give a point for each bin's lowest score, or for each edge. Every point is exact."""
        totals = [running_total(weights[::-1]) for weights in (bins.negatives, bins.positives)]
        if edges is None or not len(bins.low):
            return OperatingPoints(bins.low[::-1].copy(), *totals)
        thresholds = np.array([*edges[::-1], *([-np.inf] if bins.low[0] < edges[0] else [])])
        reaching = len(bins.low) - np.searchsorted(bins.low, thresholds)
        return OperatingPoints(thresholds, *(np.append(0.0, total)[reaching] for total in totals))


class ROC(NamedTuple):
    """The result of `ROCCurve`."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats


class ROCAUC(BoundedScore):
    """Area under the ROC curve: the chance that a positive row outscores a negative one.

    Exact while the distinct scores fit in `max_bins`; after that, `bounds()` says how far
    off it can be. A bin takes 32 bytes, or 48 with weights. NaN with one class.
    Per-class scores give each class against the rest.

    It takes `pos_label=`, `classes=`, `multilabel=`, `average=`, `max_bins=` and `thresholds=`.

    Examples
    --------
    >>> area = ROCAUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> area.result(), area.bounds()
    (0.75, (0.75, 0.75))
    """

    def _estimate(self, bins: Bins) -> Estimate:
        return roc_area(bins)


class ROCCurve(ScoreMetric[Any]):
    """False and true positive rates at each threshold, as `fpr, tpr, thresholds`.

    Every point lies on the exact curve, and there is one for each bin. Memory and
    parameters are those of `ROCAUC`. Per-class scores give {label: curve}.

    Parameters
    ----------
    drop_intermediate : bool
        Leave out points between equal steps. Explicit `thresholds=` are all kept.

    Examples
    --------
    >>> fpr, tpr, thresholds = ROCCurve().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    >>> auc(fpr, tpr)
    0.75
    """

    higher_is_better: ClassVar[bool | None] = None

    drop_intermediate: bool = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(drop_intermediate=parameters.flag("drop_intermediate", self.drop_intermediate))

    def _curve(self, bins: Bins) -> ROC:
        thresholds, *totals = OperatingPoints.of(bins, self.thresholds)
        if self.drop_intermediate and self.thresholds is None and len(thresholds) > 2:
            turns = (np.diff(bins.negatives[-2::-1]) != 0) | (np.diff(bins.positives[-2::-1]) != 0)
            kept = np.concatenate([[True], turns, [True]])
            thresholds, totals = thresholds[kept], [total[kept] for total in totals]
        with np.errstate(invalid="ignore"):
            fpr, tpr = (np.append(0.0, total) / total.max(initial=0) for total in totals)
        return ROC(fpr, tpr, np.append(np.inf, thresholds))

    def _compute(self, states: Bundle) -> Any:
        return self._by_class(states, self._curve)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        areas = self._by_class(states, roc_area)
        if isinstance(areas, Estimate):
            return {"area": areas.value}
        return {f"{label}, area": area.value for label, area in areas.items()}


def auc(x: Any, y: Any) -> float:
    """Return the area under a curve by the trapezoidal rule. `x` only rises or only falls.

    A curve with NaN in it, such as the ROC curve of one class, has the area NaN.

    Examples
    --------
    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    sources = {"x": open_source("x", x), "y": open_source("y", y)}
    shape = sources["x"].shape
    if len(shape) != 1 or shape != sources["y"].shape:
        raise InputError(
            f"x and y must be 1-D and of one length, not {shape} and {sources['y'].shape}"
        )
    curve = Batch({name: source.read(0, shape[0]) for name, source in sources.items()}, {})
    if screen(curve, RowOptions(missing="skip"), frozenset()).size < curve.size:
        return math.nan
    if curve.size < 2:
        raise InputError("an area needs at least two points")
    steps, heights = np.diff(numbers(curve, "x")), numbers(curve, "y")
    if steps.min() < 0 < steps.max():
        raise InputError("x must only rise or only fall")
    return float((np.abs(steps) * (heights[1:] + heights[:-1])).sum() / 2)
