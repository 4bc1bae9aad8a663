"""Precision against recall: the curve, and the area under it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.errors import warn
from streameval.metrics.estimate import UNDEFINED, Estimate
from streameval.metrics.intervals import trust
from streameval.metrics.ranking.areas import from_the_top
from streameval.metrics.ranking.bounded import SmoothScore
from streameval.metrics.ranking.roc import Curve
from streameval.metrics.shapes import ClassAverage, Classes, Flag
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins


def average_precision(bins: Bins) -> Estimate:
    """Return the mean, over the positive rows, of the precision at each one's score."""
    if not len(bins.low):
        return UNDEFINED
    false, true = from_the_top(bins)
    if not true[-1]:
        return Estimate(0.0, 0.0, 0.0)
    positives, negatives = bins.positives[::-1], bins.negatives[::-1]
    precision = true[1:] / (true[1:] + false[1:])
    shares = positives / true[-1]
    unresolved = np.flatnonzero((bins.low != bins.high)[::-1] & (positives > 0) & (false[1:] > 0))
    if not len(unresolved):
        area = min(1.0, float((shares * precision).sum()))
        return Estimate(area, area, area)
    row = min(1.0, positives[positives > 0].min(), negatives[negatives > 0].min())
    precisions = np.tile(precision, (3, 1))
    precisions[:, unresolved] = _within_bins(
        true[unresolved], false[unresolved], positives[unresolved], negatives[unresolved], row
    )
    value, low, high = (min(1.0, float((shares * part).sum())) for part in precisions)
    return Estimate.within(value, low, high)


def _within_bins(
    true: Floats, false: Floats, positives: Floats, negatives: Floats, row: float
) -> tuple[Floats, Floats, Floats]:
    """Return the likely, least and greatest mean precision of positives in an unknown order.

    `true` and `false` are the weights above each bin, and `row` is that of a single row.
    """
    above, size = true + false, positives + negatives
    # At best the positives come first, all tied. At worst they come last, in tiny steps.
    high = (true + positives) / (above + positives)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        growth = positives / (above + negatives)
        low = 1 - (false + negatives) / (above + negatives) * np.log1p(growth) / growth
        # In a random order, a positive is preceded by the bin's other rows in proportion.
        others = (positives - row) / (size - row)
        harmonic = row / (above + row) + np.log1p((size - row) / (above + 1.5 * row))
        likely = others + (true + row - others * (above + row)) * harmonic / size
    low = np.fmin(np.fmax(low, true / (above + negatives)), high)
    return np.fmin(np.fmax(likely, low), high), low, high


class AveragePrecision(SmoothScore[ClassAverage]):
    """Average precision: the area under the precision-recall curve, taken in steps.

    That is Σ (Rₙ - Rₙ₋₁) Pₙ. Exact while the distinct scores fit in `max_bins`; after that,
    `bounds()` says how far off it can be. It shares the histogram of `ROCAUC`. With no positive
    row it is 0 and warns, as in scikit-learn.

    Examples
    --------
    >>> AveragePrecision().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.833...
    """

    def _estimate(self, bins: Bins) -> Estimate:
        return average_precision(bins)

    @property
    def _is_symmetric(self) -> bool:
        return False

    def _compute(self, states: Bundle) -> Any:
        columns = self._columns(states)
        is_counted = self.average != "weighted" or len(columns) == 1
        if is_counted and any(len(bins.low) and not bins.positives.any() for bins in columns):
            warn("AveragePrecision is undefined for a class with no positive row, and counts as 0")
        return super()._compute(states)

    def _defined_numbers(self, states: Bundle) -> Mapping[Any, float] | float:
        found: Any = super()._compute(states)  # it is 0 only where no row is positive
        if isinstance(found, dict):
            return {label: value or math.nan for label, value in found.items()}
        return found or math.nan

    def _doubt_of_limits(self, columns: Sequence[Bins]) -> str | None:
        # The score is the positives' mean precision, so those far down add next to nothing.
        hits = (self._estimate(b).value * b.positives.sum() for b in columns if b.positives.any())
        return super()._doubt_of_limits(columns) or trust.of_hits(sum(hits))

    def _influence(self, bins: Bins, value: float) -> tuple[Floats, Floats]:
        false, true = (totals[:0:-1] for totals in from_the_top(bins))
        precision = true / (true + false)
        # A row changes the precision of every positive at or below its own score.
        pull = bins.positives / (true + false)
        of_positive = (precision - value + np.cumsum(pull * (1 - precision))) / true[0]
        return -np.cumsum(pull * precision) / true[0], of_positive


class PrecisionRecall(NamedTuple):
    """The result of `PrecisionRecallCurve`."""

    precision: Floats
    recall: Floats
    thresholds: Floats


class PrecisionRecallCurve(Curve[PrecisionRecall, Classes, Flag]):
    """Precision-recall curve: precision and recall at each threshold.

    Thresholds rise, and a last point of precision 1 and recall 0 has none, as in scikit-learn.
    Every point lies on the exact curve, and there is one for each bin. It shares the histogram
    of `ROCAUC`.

    Parameters
    ----------
    drop_intermediate : bool
        Leave out points between others of the same recall. Explicit `thresholds=` are all kept.

    Returns
    -------
    PrecisionRecall or dict
        `result()` is the arrays `precision, recall, thresholds`. Per-class scores give
        {label: curve}.

    Examples
    --------
    >>> curve = PrecisionRecallCurve().update([0, 1, 1], [0.4, 0.35, 0.8]).result()
    >>> curve.recall.tolist(), curve.thresholds.tolist()
    ([1.0, 0.5, 0.5, 0.0], [0.35, 0.4, 0.8])
    """

    drop_intermediate: bool = False

    def _area(self, bins: Bins) -> Estimate:
        return average_precision(bins)

    def _curve(self, bins: Bins) -> PrecisionRecall:
        if not len(bins.low):
            return PrecisionRecall(np.full(1, np.nan), np.full(1, np.nan), np.empty(0))
        gains = bins.positives[-2::-1] > 0
        thresholds, false, true = self._points(bins, gains[:-1] | gains[1:])
        # Nothing reaches an edge above every score, which is the curve's last point again.
        precision = np.divide(true, true + false, out=np.ones(len(true)), where=true + false > 0)
        recall = true / true[-1] if true[-1] else np.ones(len(true))
        return PrecisionRecall(
            np.append(precision[::-1], 1.0), np.append(recall[::-1], 0.0), thresholds[::-1].copy()
        )
