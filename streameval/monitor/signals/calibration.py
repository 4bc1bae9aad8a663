"""The chance that a row with a given score is positive, fitted on labelled rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.kernels.histogram import NEGATIVES
from streameval.states.histogram import Bins

MIN_ROWS_OF_A_CLASS = 20


@dataclass(frozen=True)
class Calibration:
    """An isotonic regression: ranges of scores, each with a higher share of positives.

    The blocks' negatives and positives are in rows, however the rows were weighted.
    """

    blocks: Bins

    @staticmethod
    def fit(bins: Bins, rows: int) -> "Calibration | None":
        """Fit a histogram of so many rows, unless either class has too few."""
        from scipy.optimize import isotonic_regression

        totals = bins.negatives + bins.positives
        if not len(totals):
            return None
        cuts = isotonic_regression(bins.positives / totals, weights=totals).blocks
        sides = np.add.reduceat(bins.table[:, NEGATIVES : NEGATIVES + 2], cuts[:-1], axis=0)
        sides *= rows / totals.sum()
        if sides.sum(axis=0).round().min() < MIN_ROWS_OF_A_CLASS:
            return None
        low, high = bins.low[cuts[:-1]], bins.high[cuts[1:] - 1]
        return Calibration(Bins(np.column_stack([low, high, sides]).clip(min=-1e300)))

    @cached_property
    def _ends(self) -> Floats:
        return self.blocks.table[:, :NEGATIVES].ravel()

    @cached_property
    def rows(self) -> Floats:
        """How many rows each block was fitted on."""
        return self.blocks.negatives + self.blocks.positives

    def chances(self, scores: Floats) -> Floats:
        """Return the chance for each score. Between two blocks, it rises in a straight line."""
        # A block in which one class never came has half a row of it, so that nothing is certain.
        least = np.minimum(0.5, self.rows / 4)
        positives = self.blocks.positives.clip(least, self.rows - least)
        return np.asarray(np.interp(scores, self._ends, (positives / self.rows).repeat(2)))

    def block_of(self, scores: Floats) -> Ints:
        """Return the position of each score's block, or of the one below it."""
        return np.asarray((np.searchsorted(self.blocks.low, scores, "right") - 1).clip(min=0))

    def covers(self, scores: Floats) -> Mask:
        """Mark the scores within the range of those that it was fitted on."""
        return np.asarray((scores >= self._ends[0]) & (scores <= self._ends[-1]))
