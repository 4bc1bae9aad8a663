"""Predictions as a distribution, and how far one has moved from another."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streameval.arrays import NO_FLOATS, Floats, Ints
from streameval.inputs.column import Label
from streameval.kernels.histogram import NEGATIVES, PLAIN_WIDTH, POSITIVES, merge_bins
from streameval.monitor.kept.predictions import (
    SQUARED_WEIGHT,
    Output,
    PredictedLabels,
    PredictedNumbers,
)
from streameval.results.text import label_text, number_text
from streameval.states.bundle import Bundle
from streameval.states.histogram import UNLIMITED, Bins

BANDS = 10
_HEAVY = 0.5 / BANDS  # a value or a label with this share of the reference is a band by itself


@dataclass(frozen=True)
class Distribution:
    """Scores or values in bins, or else labels. `size` unweighted rows would be as noisy."""

    size: float
    bins: Bins
    labels: dict[Label, int]

    @staticmethod
    def of(states: Bundle, output: Output) -> "Distribution | None":
        """Read what is kept of some predictions, if anything is."""
        if not output.is_read:
            return None
        for bins in states[PredictedNumbers(output)].columns():
            if total := float(bins.negatives.sum() + bins.positives.sum()):
                squares = float(sum(states[SQUARED_WEIGHT].totals()))
                return Distribution(total**2 / squares if squares else 1.0, bins, {})
        labels = dict(states[PredictedLabels(output)].counts)
        return Distribution(sum(labels.values()), Bins(), labels) if labels else None


def _on_one_side(bins: Bins, side: int) -> Floats:
    table = np.zeros((len(bins.table), PLAIN_WIDTH))
    table[:, :NEGATIVES], table[:, side] = (
        bins.table[:, :NEGATIVES],
        bins.negatives + bins.positives,
    )
    return table


def coarsened(bins: Bins, max_bins: int) -> Bins:
    """Return the same rows in at most so many bins, all of them as negatives."""
    nothing = np.empty((0, PLAIN_WIDTH))
    return Bins(
        *merge_bins(_on_one_side(bins, NEGATIVES), nothing, bins.level, NO_FLOATS, max_bins)
    )


class Band(NamedTuple):
    """A range of values or labels, with its share of the reference and of a window."""

    name: str
    reference: float
    share: float


class Shift:
    """The population stability index of a window, over bands that cut the reference in tenths."""

    def __init__(self, reference: Distribution, window: Distribution) -> None:
        self._ends: list[tuple[Label | float, Label | float]]
        if reference.labels:
            # In an order that owes nothing to their counts, or luck would choose the bands.
            names = sorted({*reference.labels, *window.labels})
            counts = np.array([[d.labels.get(n, 0) for n in names] for d in (reference, window)])
            starts = _band_starts(counts[0])
            self._ends = [(names[a], names[b - 1]) for a, b in _ranges(starts, len(names))]
        else:
            # Merging brings both to the same bins, so no row is split between two bands.
            sides = _on_one_side(reference.bins, NEGATIVES), _on_one_side(window.bins, POSITIVES)
            level = max(reference.bins.level, window.bins.level)
            both = Bins(*merge_bins(*sides, level, NO_FLOATS, UNLIMITED))
            counts = np.array([both.negatives, both.positives])
            starts = _band_starts(counts[0])
            self._ends = [
                (both.low[a], both.high[b - 1]) for a, b in _ranges(starts, len(both.low))
            ]
        self._shares = np.add.reduceat(counts, starts, axis=1) / counts.sum(axis=1, keepdims=True)
        # Half a row in each band keeps the logarithm finite, and alike on both sides adds no bias.
        before, after = self._shares + 0.5 / min(reference.size, window.size)
        self._measured = float(((after - before) * np.log(after / before)).sum())
        # The measured index over this is a noncentral chi-square.
        self._scale = 1 / reference.size + 1 / window.size
        self._freedom = len(starts) - 1

    @property
    def value(self) -> float:
        """The index, less what sampling alone adds to it on average."""
        return max(0.0, self._measured - self._freedom * self._scale)

    def limits(self, deviations: float) -> tuple[float, float]:
        """Return the true indices that are this many standard errors from the measured one."""
        from scipy.special import chdtr, chndtrinc, ndtr

        statistic = self._measured / self._scale

        def index(deviation: float) -> float:
            if abs(deviation) > 7 or statistic > 1e5:  # its root is then as good as normal
                centre = math.sqrt(max(0.0, statistic - self._freedom))
                return max(0.0, centre + deviation) ** 2 * self._scale
            if not self._freedom or chdtr(self._freedom, statistic) <= ndtr(-deviation):
                return 0.0
            return float(chndtrinc(statistic, self._freedom, ndtr(-deviation))) * self._scale

        return min(index(-deviations), self.value), max(index(deviations), self.value)

    @property
    def bands(self) -> list[Band]:
        """The bands in rising order."""
        names = [" to ".join(dict.fromkeys(map(_text, ends))) for ends in self._ends]
        return list(map(Band, names, *self._shares.tolist()))


def _text(end: Label | float) -> str:
    return number_text(end) if isinstance(end, float) else label_text(end)


def _ranges(starts: Ints, size: int) -> list[tuple[int, int]]:
    return list(zip(starts.tolist(), [*starts[1:].tolist(), size], strict=True))


def _band_starts(counts: Floats) -> Ints:
    shares = counts / counts.sum()
    heavy = np.flatnonzero(shares >= _HEAVY)
    tenths = np.searchsorted(np.cumsum(shares), np.arange(1, BANDS) / BANDS - 1e-9) + 1
    starts = np.unique(np.r_[0, heavy, heavy + 1, tenths])
    return starts[starts < len(counts)]
