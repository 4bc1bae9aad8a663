"""The ROC curve, the area under it, and its greatest distance from the diagonal."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.arrays import Floats, Mask
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.batch import Batch, numbers
from streameval.inputs.containers import open_source
from streameval.inputs.screening import missing_values
from streameval.metrics.base import ADDED_LATER, R_co
from streameval.metrics.estimate import UNDEFINED, Estimate
from streameval.metrics.intervals import trust
from streameval.metrics.ranking.areas import PartialArea, from_the_top, roc_area
from streameval.metrics.ranking.base import ColumnMetric
from streameval.metrics.ranking.bounded import BoundedScore, SmoothScore
from streameval.metrics.shapes import ClassAverage, Classes, Flag
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins

_LEAST_FPR = 1e-12


class OperatingPoints(NamedTuple):
    """Thresholds from high to low, and the weight of each class that reaches each."""

    thresholds: Floats
    false_positives: Floats
    true_positives: Floats

    @staticmethod
    def of(bins: Bins, edges: Sequence[float] | None) -> "OperatingPoints":
        """Give a point for each bin's lowest score, or for each edge. Every point is exact."""
        false, true = from_the_top(bins)
        if edges is None or not len(bins.low):
            return OperatingPoints(bins.low[::-1].copy(), false[1:], true[1:])
        thresholds = np.array([*edges[::-1], *([-np.inf] if bins.low[0] < edges[0] else [])])
        reaching = len(bins.low) - np.searchsorted(bins.low, thresholds)
        return OperatingPoints(thresholds, false[reaching], true[reaching])


class Curve(ColumnMetric[R_co, Classes, Flag]):
    """A point for each threshold. In tables, the area stands for the curve."""

    higher_is_better: ClassVar[bool | None] = None

    drop_intermediate: bool = True

    @abstractmethod
    def _curve(self, bins: Bins) -> R_co:
        """Return one column's curve."""

    @abstractmethod
    def _area(self, bins: Bins) -> Estimate:
        """Return the area under it."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(drop_intermediate=parameters.flag("drop_intermediate", self.drop_intermediate))

    def _points(self, bins: Bins, turns: Mask) -> OperatingPoints:
        """Return the points to show. `turns` marks the inner ones that shape the curve."""
        points = OperatingPoints.of(bins, self.thresholds)
        if not self.drop_intermediate or self.thresholds is not None or len(bins.low) <= 2:
            return points
        kept = np.concatenate([[True], turns, [True]])
        return OperatingPoints(*(part[kept] for part in points))

    def _compute(self, states: Bundle) -> Any:
        return self._by_class(states, self._curve)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        return self._named_numbers(states, lambda bins: {"area": self._area(bins).value})


class ROC(NamedTuple):
    """The result of `ROCCurve`."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats


class ROCAUC(SmoothScore[ClassAverage]):
    """ROC-AUC: the chance that a positive row outscores a negative one.

    That is the area under the ROC curve. Exact while the distinct scores fit in `max_bins`;
    after that, `bounds()` says how far off it can be. A bin takes 32 bytes, or 48 with weights.
    NaN with one class. Per-class scores give each class against the rest.

    Parameters
    ----------
    max_fpr : float, optional
        Take the area only up to this false positive rate. As in scikit-learn, it is scaled
        so that chance is still 0.5, and a perfect ranking 1.

    Examples
    --------
    >>> area = ROCAUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> area.result(), area.bounds()
    (0.75, (0.75, 0.75))
    >>> ROCAUC(max_fpr=0.5).update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.666...
    """

    max_fpr: float | None = field(default=None, metadata=ADDED_LATER)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_fpr is not None:
            self._set(max_fpr=parameters.number("max_fpr", self.max_fpr, _LEAST_FPR, 1))

    @property
    def _is_symmetric(self) -> bool:
        return self.max_fpr in (None, 1)

    def _partial(self, bins: Bins) -> PartialArea | None:
        """Return None for the whole area, and where a class has no rows."""
        is_partial = not self._is_symmetric and bins.positives.any() and bins.negatives.any()
        return PartialArea(bins, self.max_fpr) if is_partial and self.max_fpr else None

    def _estimate(self, bins: Bins) -> Estimate:
        return part.estimate() if (part := self._partial(bins)) else roc_area(bins)

    def _sizes(self, bins: Bins) -> tuple[float, float]:
        return bins.positives.sum(), bins.negatives.sum() * (self.max_fpr or 1)

    def _doubt_of_limits(self, columns: Sequence[Bins]) -> str | None:
        if self._is_symmetric:
            return super()._doubt_of_limits(columns)
        parts = [(part, *self._sizes(b)) for b in columns if (part := self._partial(b))]
        return trust.of_partial_area(sum(min(part.recall * p, n) for part, p, n in parts))

    def _influence(self, bins: Bins, value: float) -> tuple[Floats, Floats]:
        """Return DeLong's terms, from the share of the other class below each row."""

        def term(own: Floats, placements: Floats, mean: float) -> Floats:
            size = float(own.sum())
            return np.asarray((placements - mean) / math.sqrt(size * max(1.0, size - 1)))

        def below(other: Floats) -> Floats:
            return np.asarray((np.cumsum(other) - other / 2) / other.sum())

        negatives, positives = bins.negatives, bins.positives
        if part := self._partial(bins):
            of_negative, of_positive = part.placements()
            return (
                term(negatives, of_negative, np.average(of_negative, weights=negatives)),
                term(positives, of_positive, np.average(of_positive, weights=positives)),
            )
        return (
            -term(negatives, below(positives), 1 - value),
            term(positives, below(negatives), value),
        )


class KolmogorovSmirnov(BoundedScore[ClassAverage]):
    """Kolmogorov-Smirnov statistic: the greatest gap between true and false positive rates.

    That is max |TPR - FPR|, how far apart the two classes' distributions of scores lie. Exact
    while the distinct scores fit in `max_bins`. After that it is the greatest gap at the edge
    of a bin, and `bounds()` says how much more can hide inside one. NaN with one class. It
    shares the histogram of `ROCAUC`.

    Examples
    --------
    >>> KolmogorovSmirnov().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.5
    """

    def _estimate(self, bins: Bins) -> Estimate:
        false, true = from_the_top(bins)
        if not false[-1] or not true[-1]:
            return UNDEFINED
        fpr, tpr = false / false[-1], true / true[-1]
        gap = float(np.abs(tpr - fpr).max())
        # Inside a bin, either class may come wholly before the other.
        inside = np.maximum(tpr[1:] - fpr[:-1], fpr[1:] - tpr[:-1])
        most = float(inside[(bins.low != bins.high)[::-1]].max(initial=gap))
        return Estimate.within(gap, gap, most) if most > gap else Estimate(gap, gap, gap)

    def _influence(self, bins: Bins, value: float) -> tuple[Floats, Floats]:
        """Hold the threshold where the gap is greatest."""
        false, true = from_the_top(bins)
        gaps = true / true[-1] - false / false[-1]
        best = int(np.abs(gaps).argmax())
        reaches, sign = np.arange(len(bins.low))[::-1] < best, np.sign(gaps[best])
        of_negative, of_positive = (
            sign * (reaches - t[best] / t[-1]) / t[-1] for t in (false, true)
        )
        return -of_negative, of_positive

    def _limits(
        self, columns: Sequence[Bins], values: Floats, shares: Floats, level: float, pooled: int
    ) -> tuple[float, float]:
        """Return Smirnov's band, which holds at every threshold and so at the one chosen."""
        spreads = np.sqrt([1 / b.positives.sum() + 1 / b.negatives.sum() for b in columns])
        reach = math.sqrt(math.log(2 / (1 - level)) / 2) * float(shares @ spreads)
        return float(shares @ values) - reach, float(shares @ values) + reach


class ROCCurve(Curve[ROC, Classes, Flag]):
    """ROC curve: false and true positive rates at each threshold.

    Every point lies on the exact curve, and there is one for each bin. It shares the histogram
    of `ROCAUC`.

    Parameters
    ----------
    drop_intermediate : bool
        Leave out points between equal steps. Explicit `thresholds=` are all kept.

    Returns
    -------
    ROC or dict
        `result()` is the arrays `fpr, tpr, thresholds`. Per-class scores give {label: curve}.

    Examples
    --------
    >>> fpr, tpr, thresholds = ROCCurve().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    >>> auc(fpr, tpr)
    0.75
    """

    def _area(self, bins: Bins) -> Estimate:
        return roc_area(bins)

    def _curve(self, bins: Bins) -> ROC:
        turns = (np.diff(bins.negatives[-2::-1]) != 0) | (np.diff(bins.positives[-2::-1]) != 0)
        thresholds, *totals = self._points(bins, turns)
        with np.errstate(invalid="ignore"):
            fpr, tpr = (np.append(0.0, total) / total.max(initial=0) for total in totals)
        return ROC(fpr, tpr, np.append(np.inf, thresholds))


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
    if any(missing_values(column).any() for column in curve.columns.values()):
        return math.nan
    for name in sources:
        if (infinite := np.isinf(numbers(curve, name))).any():
            curve.refuse(name, infinite, "values must be finite")
    if curve.size < 2:
        raise InputError("an area needs at least two points")
    steps, heights = np.diff(numbers(curve, "x")), numbers(curve, "y")
    if steps.min() < 0 < steps.max():
        raise InputError("x must only rise or only fall")
    return float((np.abs(steps) * (heights[1:] + heights[:-1])).sum() / 2)
