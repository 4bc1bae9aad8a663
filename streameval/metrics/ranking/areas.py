"""The area under one column's ROC curve, whole or up to a false positive rate."""

import math

import numpy as np

from streameval.arrays import Floats
from streameval.kernels.areas import weigh_pairs
from streameval.metrics.arithmetic import running_total
from streameval.metrics.estimate import UNDEFINED, Estimate
from streameval.states.histogram import Bins


def from_the_top(bins: Bins) -> tuple[Floats, Floats]:
    """Return the negative and the positive weight in the highest 0, 1, 2... bins."""
    return (
        np.append(0.0, running_total(bins.negatives[::-1])),
        np.append(0.0, running_total(bins.positives[::-1])),
    )


def _scale_of(weights: Floats) -> float:
    """Return a power of two that brings weights near 1, so that products do not underflow."""
    return math.ldexp(1.0, min(1000, -math.frexp(weights.max(initial=0))[1]))


def roc_area(bins: Bins) -> Estimate:
    """Return the share of positive-negative pairs that are in order, a tie counting half."""
    pairs, ordered, unresolved = weigh_pairs(
        bins.table, _scale_of(bins.negatives), _scale_of(bins.positives)
    )
    if not pairs:
        return UNDEFINED
    area, doubt = min(1.0, ordered / pairs), unresolved / 2 / pairs
    return (
        Estimate.within(area, area - doubt, area + doubt) if doubt else Estimate(area, area, area)
    )


class PartialArea:
    """The curve of a column with both classes, up to a false positive rate below 1.

    It crosses each bin in a straight line, as it would on average if the rows were shuffled.
    """

    def __init__(self, bins: Bins, max_fpr: float) -> None:
        self._bins, self._limit = bins, max_fpr
        self._fpr, self._tpr = (totals / totals[-1] for totals in from_the_top(bins))
        # The part of each bin's step that lies before the limit, as a share of the limit.
        self._widths = np.diff(self._fpr.clip(max=max_fpr)) / max_fpr
        self._rises = np.diff(self._tpr) * _share_before(max_fpr, self._fpr)
        self.recall = float(self._rises.sum())  # at the limit

    def _standardised(self, mean_recall: float) -> float:
        """McClish's scale, on which chance is 0.5 and a perfect ranking 1."""
        return min(1.0, (1 + mean_recall - self._limit) / (2 - self._limit))

    def estimate(self) -> Estimate:
        """Return the area. At best a bin's positives come first, and at worst last."""
        before, after = self._tpr[:-1], self._tpr[1:]
        likely, is_tie = before + self._rises / 2, (self._bins.low == self._bins.high)[::-1]
        value, low, high = (
            self._standardised(float((self._widths * np.where(is_tie, likely, recalls)).sum()))
            for recalls in (likely, before, after)
        )
        return Estimate.within(value, low, high) if low < high else Estimate(value, value, value)

    def placements(self) -> tuple[Floats, Floats]:
        """Return what a negative and a positive row of each bin add to the area, but a constant."""
        scale = self._limit * (2 - self._limit)
        of_negative = -_mean_shortfall(self.recall, self._tpr)
        return of_negative[::-1] / scale, _mean_shortfall(self._limit, self._fpr)[::-1] / scale


def _share_before(limit: float, rates: Floats) -> Floats:
    """Return how much of each step between rising rates lies below the limit."""
    steps = np.diff(rates)
    whole = (rates[:-1] < limit).astype(np.float64)
    return np.asarray(np.divide(np.diff(rates.clip(max=limit)), steps, out=whole, where=steps > 0))


def _mean_shortfall(limit: float, rates: Floats) -> Floats:
    """Return the mean of max(0, limit - rate) along each step between rising rates."""
    short = (limit - rates).clip(min=0)
    return np.asarray(_share_before(limit, rates) * (short[:-1] + short[1:]) / 2)
