"""Exact sums of weight and probability, in equal bins of the probability."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from streameval.inputs.batch import Batch, weights
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.inputs.scores import ScoreMeaning
from streameval.kernels import exact
from streameval.kernels.forecasts import calibration_cells
from streameval.kernels.grouping import deal_words, run_bounds
from streameval.states.base import Range, Rows, Spec
from streameval.states.sums.exact import ExactSums, on_one_scale, sum_products
from streameval.states.sums.forecasts import confidences, safe_range
from streameval.storage import fields
from streameval.storage.fields import Tree

MAX_BINS = 10_000


class Bin(NamedTuple):
    """A bin's weight, the share of it that came true, and its mean probability."""

    weight: Fraction
    observed: Fraction
    predicted: Fraction


class BinSums(ExactSums):
    """Two cells a bin, for its misses and its hits: their weights, then their probabilities.

    Its rows are the cells, the probabilities and the weights.
    """

    __slots__ = ("cells",)

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.cells = 2 * bins

    def _sum(self, rows: Rows) -> tuple[list[int], int]:
        cells, scores, weight = rows
        cells = np.ascontiguousarray(cells)
        runs = run_bounds(cells, self.cells)
        counts = runs[1:] - runs[:-1]
        occupied = counts.nonzero()[0]
        bounds = np.append(runs[occupied], len(cells))
        scores, *factors = (
            deal_words(np.ascontiguousarray(part).view(np.int64), cells, runs).view(np.float64)
            for part in (scores, weight)
            if part is not None
        )
        if factors:
            amounts = sum_products(exact.PLAIN, factors[0], None, [], bounds)
        else:
            amounts = [([count], 0) for count in counts[occupied].tolist()]
        amounts += sum_products(exact.PLAIN, scores, None, factors, bounds)
        sums = [(0, 0)] * (2 * self.cells)
        places = np.append(occupied, self.cells + occupied).tolist()
        for place, (values, exponent) in zip(places, amounts, strict=True):
            sums[place] = values[0], exponent
        return on_one_scale(sums)

    def occupied(self) -> list[Bin]:
        """Return the bins that have weight, in rising order."""
        totals, bins = self.totals(), []
        for cell in range(0, len(totals) // 2, 2):
            misses, hits = totals[cell : cell + 2]
            if weight := misses + hits:
                expected = totals[self.cells + cell] + totals[self.cells + cell + 1]
                bins.append(Bin(weight, hits / weight, expected / weight))
        return bins


@dataclass(frozen=True)
class CalibrationBins(Spec[BinSums]):
    """Bins of equal width over [0, 1]. A probability on an edge is in the lower bin."""

    kind = "calibration"
    reading: ScoreMeaning
    bins: int

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.SCORES})

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [self.reading]

    def safe_range(self, argument: str) -> Range:
        return safe_range(self.reading, argument)

    def read(self, batch: Batch) -> Rows:
        scores, hits = confidences(batch, self.reading)
        return calibration_cells(scores, hits, self.bins), scores, weights(batch)

    def empty(self) -> BinSums:
        return BinSums(self.bins)

    def load(self, tree: Tree, form: Form) -> BinSums:
        state = self.empty()
        state.restore(tree, 2 * state.cells)
        cells = zip(state.values[: state.cells], state.values[state.cells :], strict=True)
        fields.require(
            all(0 <= expected <= weight for weight, expected in cells),
            "a bin's mean probability is not in [0, 1]",
        )
        return state
