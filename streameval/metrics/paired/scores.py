"""The spread of a difference between formulas over histograms, from a sample of both scores."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.arrays import Floats
from streameval.metrics.estimate import WIDE_BOUNDS
from streameval.metrics.intervals.jackknife import freedom_of
from streameval.metrics.paired.apart import combined, own_errors, with_own_doubts
from streameval.results.reading import Reading
from streameval.results.spread import Spread
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins
from streameval.states.joint.scores import SampledScores
from streameval.states.sample import Kept

FEWEST_SAMPLED = 16_384
_UNSEEN_ROWS = 0.25  # the least that kept the coverage, beside Student's t
_CHANCE = 3.0  # standard errors by which a sample may be off


class Influence(NamedTuple):
    """How far one row of each bin of a column moves a number. Over all rows, that adds up to 0."""

    column: int
    bins: Bins
    of_negative: Floats
    of_positive: Floats

    @property
    def reach(self) -> float:
        """The range of the influence within a class, if it were spread evenly, at its widest."""
        sides = (self.of_negative, self.bins.negatives), (self.of_positive, self.bins.positives)
        variances = (np.cov(x, aweights=rows, ddof=0) for x, rows in sides if rows.any())
        return math.sqrt(12 * max(variances))


# By part of a result, the influence of each column that it depends on.
Influences: TypeAlias = dict[Any, list[Influence]]


class _Sample:
    """The sampled rows, and how many each stands for."""

    def __init__(self, kept: Kept) -> None:
        self.old, self.new, truth = np.hsplit(kept.values, 3)
        self.truth, self.strata, self.counts = truth > 0, kept.strata, kept.counts
        self.sampled = np.bincount(kept.strata, kept.counts, len(kept.sizes))
        self.expansion = (kept.sizes / self.sampled.clip(1))[kept.strata]
        self.weights, self.size = kept.counts * self.expansion, float(kept.sizes.sum())

    def effects(self, scores: Floats, influences: list[Influence]) -> tuple[Floats, Floats]:
        """Return each row's influence, and in each column, the share of all rows below it."""
        total, ranks = np.zeros(len(scores)), []
        for column, bins, of_negative, of_positive in influences:
            at = (bins.low.searchsorted(scores[:, column], "right") - 1).clip(0)
            total += np.where(self.truth[:, column], of_positive[at], of_negative[at])
            sizes = bins.negatives + bins.positives
            ranks.append(((sizes.cumsum() - sizes / 2) / sizes.sum())[at])
        return total, np.array(ranks)

    def unseen(self, gaps: Floats) -> float:
        """Return how much of a total of 0 the sample misses, beyond what chance explains."""
        means = np.bincount(self.strata, self.counts * gaps, len(self.sampled)) / self.sampled.clip(
            1
        )
        scatter = self.counts * (gaps - means[self.strata])
        noise = math.sqrt((self.expansion * (self.expansion - 1)) @ scatter**2)
        return max(0.0, abs(self.weights @ gaps) - _CHANCE * noise)


class PairedScores:
    """DeLong's method, for any number whose rows' influences are known.

    One that jumps from row to row, as a quantile does, takes only their correlation from them.
    """

    def __init__(
        self, metric: Any, spec: Spec[Any], old: str, new: str, size: int, is_smooth: bool
    ) -> None:
        self._metric, self._is_smooth = metric, is_smooth
        self._sample = SampledScores(spec, old, new, max(size, FEWEST_SAMPLED))

    def specs(self) -> Iterable[Spec[Any]]:
        """Declare the sample."""
        return [self._sample]

    def spreads(self, old: Bundle, new: Bundle, joint: Bundle) -> dict[Any, Spread]:
        """Return the errors, with room for a few more rows on which the models differ."""
        metric, kept = self._metric, joint[self._sample].kept()
        errors = [own_errors(metric, states) for states in (old, new)]
        if kept is None or not len(kept.values):
            return {}
        sample, before, after = _Sample(kept), metric._influences(old), metric._influences(new)
        bounds = [Reading(metric, [states]).bounds for states in (old, new)]
        found = {}
        for part in before.keys() & after.keys():
            own = [each.get(part, math.nan) for each in errors]
            spread = self._spread(sample, before[part], after[part], own)
            gaps = [high - low for each in bounds for low, high in [each.get(part, (0, 0))]]
            if self._is_smooth and max(gaps) > WIDE_BOUNDS:  # the bins leave the order open
                spread = Spread(spread.error + sum(gaps) / 4, spread.freedom)
            found[part] = spread
        return with_own_doubts(found, metric, old, new)

    def _spread(
        self, sample: _Sample, old: list[Influence], new: list[Influence], own: list[float]
    ) -> Spread:
        (before, old_ranks), (after, ranks) = map(
            sample.effects, (sample.old, sample.new), (old, new)
        )
        if not (furthest := max(one.reach for one in (*old, *new))):
            return Spread(sum(own))
        gaps, weights = after - before, sample.weights
        gaps[np.abs(gaps) < 1e-12 * furthest] = 0.0  # mere rounding
        variance, is_whole = float(weights @ gaps**2), bool((sample.expansion == 1).all())
        if not is_whole:
            variance += sample.unseen(gaps) * furthest
        # A row of the class that counts most might move as far as those that were seen to move.
        moves = ((ranks - old_ranks) ** 2).max(axis=0)
        typical = weights @ moves**2 / (weights @ moves) if moves.any() else 1.0
        widened = variance + _UNSEEN_ROWS * float(typical) * furthest**2
        if not self._is_smooth:
            apart = math.sqrt((weights @ before**2) * (weights @ after**2))
            return Spread(combined(own[0], own[1], 1 - widened / 2 / apart if apart else -1.0))
        fourth_powers = float(weights * sample.expansion @ (gaps / furthest) ** 4)
        freedom = freedom_of(widened / furthest**2, fourth_powers, sample.size)
        return Spread(math.sqrt(widened), freedom, test_error=math.sqrt(variance) * is_whole)
