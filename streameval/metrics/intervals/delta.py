"""Confidence limits from exact moments: the delta method, and a correction for skew."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import TypeAlias

from streameval.metrics.arithmetic import Score, rounded, square_root
from streameval.states.sums.exact import Sum
from streameval.states.sums.terms import Term

Limits: TypeAlias = tuple[Score, Score]

UNDEFINED_LIMITS = (math.nan, math.nan)


def powers(term: Term) -> list[Sum]:
    """Return the sums that `Moments.mean_limits` reads."""
    return [Sum((term,) * power) for power in (1, 2, 3)]


def with_products(sums: Sequence[Sum]) -> list[Sum]:
    """Return the sums that `Moments.margin` reads: these, and the product of each two."""
    return [*sums, *(_product(a, b) for a, b in combinations_with_replacement(sums, 2))]


def _product(a: Sum, b: Sum) -> Sum:
    # In one order, so that equal products share a state.
    return Sum(tuple(sorted((*a.terms, *b.terms), key=repr)))


class Moments:
    """One output's means of products of terms, over `size` rows, of which there are 2 or more."""

    def __init__(self, means: Mapping[Sum, Fraction], size: Fraction, level: float) -> None:
        from scipy.special import stdtrit

        self.means = means
        self.size = size
        self.quantile = -float(stdtrit(float(size - 1), (1 - level) / 2))

    def margin(self, sums: Sequence[Sum], gradient: Sequence[Fraction]) -> float:
        """Return the half-width for a function of the means of `sums` that has this gradient."""
        slopes, means = list(zip(sums, gradient, strict=True)), self.means
        variance = sum(
            g * h * (means[_product(a, b)] - means[a] * means[b])
            for a, g in slopes
            for b, h in slopes
        )
        return self.quantile * rounded(self._standard_error(Fraction(variance)))

    def _standard_error(self, variance: Fraction) -> Fraction:
        return square_root(max(variance, Fraction(0)) / (self.size - 1))

    def mean_limits(self, term: Term) -> tuple[Fraction, Fraction]:
        """Return limits for a term's mean, by Hall's cubic transformation of the t statistic.

        A sample that lacks the rare large losses has both a low mean and a low variance, so
        symmetric limits fall short too often. The transformation removes that skew.
        """
        mean, second, third = (self.means[power] for power in powers(term))
        variance = second - mean**2
        if variance <= 0:
            return mean, mean
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance / square_root(variance)
        # No sample is more skewed than this, though squares that underflow can make it seem so.
        bend = max(-1.0, min(1.0, rounded(skewness / square_root(self.size)))) / 3

        def limit(quantile: float) -> Fraction:
            shifted = quantile - bend / 2
            root = math.cbrt(1 + 3 * bend * shifted)
            statistic = 3 * shifted / (root**2 + root + 1)  # (root - 1) / bend, also at 0
            value = mean - Fraction(statistic) * self._standard_error(variance)
            return value if term.is_signed else max(value, Fraction(0))

        return min(limit(self.quantile), mean), max(limit(-self.quantile), mean)
