"""Order statistics of the absolute error."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any, overload

import numpy as np

from streameval.inputs import parameters
from streameval.metrics.arithmetic import running_total
from streameval.metrics.base import Interval
from streameval.metrics.estimate import UNDEFINED, Estimate
from streameval.metrics.outputs import OutputMetric
from streameval.metrics.paired.scores import Influence, Influences, PairedScores
from streameval.metrics.shapes import Multioutput, OneNumber, Raw, ShapedMetric
from streameval.results.spread import Pairing
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.error_sizes import ErrorBins, LargestError
from streameval.states.histogram import MAX_BINS, UNLIMITED, Bins
from streameval.states.tally import ROWS

DEFAULT_BINS = 65_536
_TIE = 1e-15  # totals of fractional weights that differ by this share count as equal
_MOST_ROWS = 1e15  # soon after, floats skip ranks, and SciPy's binomial quantile never returns


class MaxError(OutputMetric[Multioutput]):
    """Maximum error: the largest distance of a prediction from the truth, |y - ŷ|.

    Weights do not scale it, but a row of weight 0 does not count. Exact, in constant memory.

    Examples
    --------
    >>> MaxError().update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    1.0
    """

    def _specs(self) -> Iterable[Spec[Any]]:
        return [LargestError()]

    def _compute(self, states: Bundle) -> Any:
        maxima = states[LargestError()].values.tolist()
        return self._combined([value if value >= 0 else math.nan for value in maxima])


class RankedErrors:
    """One output's errors from small to large, each known to lie within its bin."""

    def __init__(self, bins: Bins) -> None:
        self.lows, self.highs = np.abs(bins.high[::-1]), np.abs(bins.low[::-1])
        self.reached = running_total(bins.negatives[::-1])
        self.total = float(self.reached[-1])

    def _in_bin(self, position: int) -> Estimate:
        low, high = float(self.lows[position]), float(self.highs[position])
        return Estimate(low + (high - low) / 2, low, high)

    def _position(self, weight: float) -> int:
        return min(int(np.searchsorted(self.reached, weight)), len(self.reached) - 1)

    def at_rank(self, rank: int) -> Estimate:
        """Return the error of this rank, from 1, where a weight counts as that many rows."""
        position = self._position(rank)
        if rank == (self.reached[position - 1] if position else 0) + 1:
            return _exactly(self.lows[position])
        if rank >= self.reached[position]:
            return _exactly(self.highs[position])
        return self._in_bin(position)

    def interpolated(self, q: float) -> Estimate:
        """Return NumPy's default quantile of the rows, repeated by their weights."""
        if self.total > _MOST_ROWS:
            return self.by_weight(q)
        below, share = divmod(q * (self.total - 1), 1)
        return _between(self.at_rank(int(below) + 1), self.at_rank(int(below) + 2), share)

    def by_weight(self, q: float) -> Estimate:
        """Return the error at which the share q of the weight is reached, or a tie's middle."""
        if q in (0, 1):
            return _exactly(self.highs[-1] if q else self.lows[0])
        first, last = (self._position(q * self.total * (1 + side * _TIE)) for side in (-1, 1))
        if first == last:
            return self._in_bin(first)
        return _between(_exactly(self.highs[first]), _exactly(self.lows[last]), 0.5)

    def interval(self, q: float, level: float) -> tuple[float, float]:
        """Return two errors that enclose the population's quantile, whatever its distribution.

        The number of rows below that quantile is binomial. Too few rows leave an end open.
        """
        from scipy.stats import binom

        size, tail = min(self.total, _MOST_ROWS), (1 - level) / 2
        first, last = binom.ppf(tail, size, q), size + 1 - binom.ppf(tail, size, 1 - q)
        scale = self.total / size
        return (
            self.at_rank(int(first * scale)).low if first >= 1 else 0.0,
            self.at_rank(int(last * scale)).high if last <= size else math.inf,
        )


def _exactly(value: float) -> Estimate:
    return Estimate(*[float(value)] * 3)


def _between(first: Estimate, second: Estimate, share: float) -> Estimate:
    """Interpolate from the nearer end, which rounds as NumPy does."""
    if share >= 0.5:
        first, second, share = second, first, 1 - share
    value, low, high = (a + (b - a) * share for a, b in zip(first, second, strict=True))
    if low == high:
        return _exactly(low)
    return Estimate(value, low * (1 - _TIE), high * (1 + _TIE))


class QuantileMetric(OutputMetric[Multioutput]):
    """A quantile of each output's absolute errors, from their histogram.

    Parameters
    ----------
    max_bins : int or None
        The most bins to keep for an output, of 32 bytes each, or 48 with weights. None
        keeps every distinct error.
    """

    _range = (0.0, math.inf)

    max_bins: int | None = DEFAULT_BINS

    def _share(self) -> float:
        return 0.5

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.max_bins is not None:
            self._set(max_bins=parameters.integer("max_bins", self.max_bins, 2, MAX_BINS))

    def _histogram(self) -> ErrorBins:
        return ErrorBins(self.max_bins or UNLIMITED)

    def _specs(self) -> Iterable[Spec[Any]]:
        return [self._histogram()]

    def _ranked(self, states: Bundle) -> list[RankedErrors | None]:
        columns = states[self._histogram()].columns()
        return [RankedErrors(bins) if len(bins.table) else None for bins in columns]

    def _estimates(self, states: Bundle) -> list[Estimate]:
        quantile = RankedErrors.by_weight if states[ROWS].fractional else RankedErrors.interpolated
        return [
            quantile(errors, self._share()) if errors else UNDEFINED
            for errors in self._ranked(states)
        ]

    def _compute(self, states: Bundle) -> Any:
        return self._combined([estimate.value for estimate in self._estimates(states)])

    @overload
    def bounds(self: ShapedMetric[OneNumber]) -> Interval: ...
    @overload
    def bounds(self: ShapedMetric[Raw]) -> dict[int, Interval]: ...
    @overload
    def bounds(self) -> Any: ...
    def bounds(self) -> Any:
        """Return (low, high), between which the exact value certainly lies.

        They are equal while the distinct errors fit in `max_bins`. With
        `multioutput="raw_values"`, the result is {output: (low, high)}.
        """
        estimates = self._read(self._estimates) or [UNDEFINED]
        if self.multioutput == "raw_values" or estimates == [UNDEFINED]:
            return self._interval_by_output([(low, high) for _, low, high in estimates])
        _, lows, highs = zip(*estimates, strict=True)
        return self._combined(lows), self._combined(highs)

    def _influences(self, states: Bundle) -> Influences:
        """A row counts by which side of the quantile it lies on."""
        found = []
        for place, bins in enumerate(states[self._histogram()].columns()):
            if len(bins.table):
                is_above = -bins.low > RankedErrors(bins).by_weight(self._share()).value
                side = is_above - np.average(is_above, weights=bins.negatives)
                found.append(Influence(place, bins, side, side))
        if self.multioutput == "raw_values":
            return {one.column: [one] for one in found}
        return {None: found}

    def _pairing(self, old: str, new: str) -> Pairing:
        return PairedScores(self, self._histogram(), old, new, size=0, is_smooth=False)

    def _interval(self, states: Bundle, level: float) -> Any:
        return self._interval_by_output(
            [
                errors.interval(self._share(), level) if errors else (math.nan, math.nan)
                for errors in self._ranked(states)
            ]
        )


class MedianAbsoluteError(QuantileMetric[Multioutput]):
    """Median absolute error: the distance from the truth that half of the rows stay within.

    That is the weighted median of |y - ŷ|. Exact while the distinct errors fit in `max_bins`.
    After that it is within 0.1% at the default size, and `bounds()` says how far off it can be.

    Examples
    --------
    >>> median = MedianAbsoluteError().update([3, -0.5, 2, 7], [2.5, 0, 2, 8])
    >>> median.result(), median.bounds()
    (0.5, (0.5, 0.5))
    """


class ErrorQuantile(QuantileMetric[Multioutput]):
    """Error quantile: the distance from the truth that the share q of the rows stay within.

    That is the q-quantile of |y - ŷ|, interpolated between rows as `numpy.quantile` does. An
    integer weight counts as that many rows. Once a weight is fractional, the result is the
    error at which the share q of the weight is reached. It is as exact as
    `MedianAbsoluteError`, and has `bounds()` too.

    Parameters
    ----------
    q : float
        The share of the rows, from 0 to 1.

    Examples
    --------
    >>> ErrorQuantile(0.75).update([0, 0, 0, 0, 0], [1, -2, 3, -4, 5]).result()
    4.0
    """

    q: float = dataclasses.field(kw_only=False)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(q=parameters.number("q", self.q, 0, 1))

    def _share(self) -> float:
        return self.q
