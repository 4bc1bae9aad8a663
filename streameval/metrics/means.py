"""The bases of the metrics on exact sums, whose formulas run in rational arithmetic."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from streameval.arrays import Array, Floats
from streameval.errors import InputError, NoInterval
from streameval.metrics.arithmetic import Score, rounded, rounded_root, square_root
from streameval.metrics.base import Interval, Metric
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.delta import Limits, Moments, powers
from streameval.metrics.paired.sums import PairedSums
from streameval.metrics.shapes import Choice, ShapedMetric
from streameval.results.spread import Pairing
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sums.custom import CustomTerm
from streameval.states.sums.exact import WEIGHT, Sum
from streameval.states.tally import ROWS


class SumMetric(ShapedMetric[Choice]):
    """A formula over weighted means of per-row terms."""

    _fewest_rows: ClassVar[int] = 1
    _highest_term: ClassVar[float] = math.inf
    _has_light_tail: ClassVar[bool] = False
    _is_root: ClassVar[bool] = False  # whether the score is the square root of `_ratio`

    @abstractmethod
    def _sums(self) -> Sequence[Sum]:
        """Declare the sums whose means `_formula` takes."""

    def _ratio(self, weight: Any, *totals: Any) -> tuple[Any, Any]:
        """Return the top and the bottom of one output's score, from exact sums of any type."""
        return totals[0], weight

    def _formula(self, *means: Fraction) -> Score:
        """Return one output's score."""
        ratio = Fraction(*self._ratio(1, *means))
        return square_root(ratio) if self._is_root else ratio

    @property
    def _is_plain_ratio(self) -> bool:
        """Whether one output's result is `_ratio`, or its root, wherever the bottom is positive."""
        return True

    def _rescaled(self, score: Score, states: Bundle) -> Score:
        """Apply a rising map that depends on the size or the shape of the data."""
        return score

    def _moments(self) -> Sequence[Sum]:
        """Declare the sums that `_limits` reads. By default the formula is of one mean."""
        return powers(self._sums()[0].terms[0])

    def _limits(self, moments: Moments) -> Limits:
        """Return the two ends of one output's confidence interval, in either order."""
        first = self._moments()[0]
        low, high = self._mean_limits(moments)
        if moments.means[first] <= self._highest_term < high:
            high = Fraction(self._highest_term)
        return self._formula(low), self._formula(high)

    def _mean_limits(self, moments: Moments) -> tuple[Fraction, Fraction]:
        return moments.mean_limits(self._moments()[0].terms[0], self._has_light_tail)

    def _doubt_of_limits(self, moments: Moments) -> str | None:
        """Return why one output's `_limits` cannot be trusted, if that is so."""
        tail = moments.tail(self._moments()[0].terms[0], self._has_light_tail)
        return tail.doubt if tail else trust.NO_SPREAD

    def _interval(self, states: Bundle, level: float) -> Any:
        raise NoInterval(
            f"an interval for {type(self).__name__} needs more sums than it keeps; "
            f"use WithInterval({self._signature()})"
        )

    @property
    def _range(self) -> Interval:  # type: ignore[override]
        """A mean of terms that are never negative, or its root, is not negative either."""
        is_mean = type(self)._formula is SumMetric._formula and len(sums := self._sums()) == 1
        return (0.0, math.inf) if is_mean and not sums[0].terms[0].is_signed else Metric._range

    def _pairing(self, old: str, new: str) -> Pairing:
        return PairedSums(self, old, new)

    def _specs(self) -> Iterable[Spec[Any]]:
        return WEIGHT, *self._sums()

    def _means(self, states: Bundle) -> list[tuple[Fraction, ...]]:
        """Return the declared means for each output, or nothing if they are undefined."""
        weight = total_weight(states)
        if not weight or self._count(states) < self._fewest_rows:
            return []
        means = ([total / weight for total in states[spec].totals()] for spec in self._sums())
        return list(zip(*means, strict=True))

    def _scores(self, states: Bundle) -> list[Score]:
        return [self._rescaled(self._formula(*means), states) for means in self._means(states)]

    def _compute(self, states: Bundle) -> Any:
        return self._reader(states)()

    def _reader(self, states: Bundle) -> Callable[[], Any]:
        """Divide integers where that is all there is to it, which fractions do ten times slower."""
        tally, weight = states[ROWS], states[WEIGHT]
        sums = [weight, *map(states.__getitem__, self._declared_sums)]
        if (
            not (self._is_plain_ratio and len(sums[1].values) == 1)
            or tally.count < self._fewest_rows
        ):
            return lambda: self._in_fractions(states)
        lowest = min(each.exponent for each in sums)
        (weights, weight_shift), (first, first_shift), *others = (
            (each.values, each.exponent - lowest) for each in sums
        )
        ratio, divide = self._ratio, rounded_root if self._is_root else operator.truediv

        def read() -> Any:
            if others:
                rest = [values[0] << shift for values, shift in others]
                top, bottom = ratio(weights[0] << weight_shift, first[0] << first_shift, *rest)
            else:
                top, bottom = ratio(weights[0] << weight_shift, first[0] << first_shift)
            try:
                if bottom > 0:
                    return divide(top, bottom)
            except OverflowError:
                pass
            return self._in_fractions(states)

        return read

    @cached_property
    def _declared_sums(self) -> Sequence[Sum]:
        return self._sums()

    def _in_fractions(self, states: Bundle) -> Any:
        scores = self._scores(states)
        return rounded(scores[0]) if scores else math.nan


def total_weight(states: Bundle) -> Fraction:
    """Return the weight of all rows."""
    return sum(states[WEIGHT].totals(), Fraction(0))


class MeanMetric(SumMetric):
    """Base class for a metric that is the weighted mean of a term for each row.

    Write `term`, and declare any parameters as annotated attributes. The terms are added
    without rounding, in constant memory.

    Attributes
    ----------
    reads_scores : bool
        Set it to True for a term of labels and scores, in place of true and predicted values.

    Examples
    --------
    >>> class Within(MeanMetric):
    ...     higher_is_better = True
    ...     tolerance: float = 1.0
    ...
    ...     def term(self, y_true, y_pred):
    ...         return abs(y_true - y_pred) <= self.tolerance
    >>> Within(tolerance=0.5).update([3, -0.5, 2, 7], [2.5, 0, 2, 8]).result()
    0.75
    """

    higher_is_better: ClassVar[bool | None] = None
    reads_scores: ClassVar[bool] = False
    _is_plain_ratio = False

    @abstractmethod
    def term(self, y_true: Array, y_pred: Floats) -> Any:
        """Return a finite number for each row, computed from that row alone.

        The arguments are read-only float64 arrays of shape (n,) or (n, k), with no missing
        values. The prediction may have more columns than the truth, such as a lower and an
        upper limit. With `reads_scores`, they are n labels and their scores, (n,) or
        (n, k). A result of shape (n, k) is averaged over its columns.
        """

    def finish(self, mean: float) -> float:
        """Turn the mean into the result, by a function that only rises or only falls."""
        return mean

    @cached_property
    def _term(self) -> CustomTerm:
        # A twin without a store, or every copy of this metric would keep its rows alive.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        identity = type(self), _hashable(self._config())
        return CustomTerm(identity, self.reads_scores, twin.term)

    def _sums(self) -> Sequence[Sum]:
        return [Sum((self._term,))]

    def _formula(self, *means: Fraction) -> Score:
        return float(self.finish(rounded(means[0])))

    def _limits(self, moments: Moments) -> Limits:
        low, high = self._mean_limits(moments)
        return self._finished_limit(low), self._finished_limit(high)

    def _finished_limit(self, mean: Fraction) -> Score:
        """A limit may lie outside the domain of `finish`, as one below 0 does for a root."""
        try:
            with np.errstate(all="ignore"):
                return self._formula(mean)
        except (ArithmeticError, TypeError, ValueError):
            return math.nan


def _hashable(value: Any) -> Hashable:
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if not isinstance(value, Hashable):
        raise InputError(
            f"a parameter cannot be a {type(value).__name__}; pass a list, an array or a dict"
        )
    return tuple(map(_hashable, value)) if isinstance(value, tuple) else value
