"""Confidence limits from exact moments: the delta method, and a correction for skew."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import combinations_with_replacement, product
from typing import TypeAlias

from streameval.metrics.arithmetic import Score, rounded, square_root
from streameval.metrics.intervals.trust import Tail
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


def joint_powers(*terms: Term) -> list[Sum]:
    """Return the sums that `Moments.of_blend` reads: each product of up to three of the terms."""
    return [_sum_of(some) for n in (1, 2, 3) for some in combinations_with_replacement(terms, n)]


def _product(a: Sum, b: Sum) -> Sum:
    return _sum_of((*a.terms, *b.terms))


def _sum_of(terms: Sequence[Term]) -> Sum:
    # In one order, so that equal products share a state.
    return Sum(tuple(sorted(terms, key=repr)))


class Moments:
    """One output's means of products of terms, over `size` rows, of which there are 2 or more."""

    def __init__(self, means: Mapping[Sum, Fraction], size: Fraction, level: float = 0.95) -> None:
        self.means, self.size, self.level = means, size, level

    @cached_property
    def quantile(self) -> float:
        """How many standard errors the limits reach, by Student's distribution."""
        from scipy.special import stdtrit

        return -float(stdtrit(float(self.size - 1), (1 - self.level) / 2))

    def covariance(self, a: Sum, b: Sum) -> Fraction:
        """Return the covariance of two sums' terms."""
        return self.means[_product(a, b)] - self.means[a] * self.means[b]

    def variance(self, sums: Sequence[Sum], slopes: Sequence[Fraction]) -> Fraction:
        """Return the variance, from row to row, of the sum of slopes × terms."""
        used = [(spec, slope) for spec, slope in zip(sums, slopes, strict=True) if slope]
        variance = sum(g * h * self.covariance(a, b) for a, g in used for b, h in used)
        return max(Fraction(variance), Fraction(0))

    def of_blend(self, name: Term, slopes: Mapping[Term, Fraction]) -> "Moments":
        """Return the powers of the sum of slopes × terms, as if they were those of `name`."""
        means = {
            power: sum(
                math.prod(map(slopes.__getitem__, terms), start=self.means[_sum_of(terms)])
                for terms in product(slopes, repeat=len(power.terms))
            )
            for power in powers(name)
        }
        return Moments({power: Fraction(m) for power, m in means.items()}, self.size, self.level)

    def margin(self, sums: Sequence[Sum], gradient: Sequence[Fraction]) -> float:
        """Return the half-width for a function of the means of `sums` that has this gradient."""
        return self.quantile * rounded(self._standard_error(self.variance(sums, gradient)))

    def _standard_error(self, variance: Fraction) -> Fraction:
        return square_root(max(variance, Fraction(0)) / (self.size - 1))

    def tail(self, term: Term, is_light: bool = False) -> Tail | None:
        """Return how lopsided a term is, or None if it is the same in every row."""
        mean, second, third = (self.means[power] for power in powers(term))
        variance = second - mean**2
        if variance <= 0:
            return None
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance / square_root(variance)
        return Tail(rounded(skewness), rounded(self.size), is_light=is_light)

    def mean_limits(self, term: Term, is_light: bool = False) -> tuple[Fraction, Fraction]:
        """Return limits for a term's mean, by Hall's cubic transformation of the t statistic.

        A sample that lacks the rare large losses has both a low mean and a low variance, so
        symmetric limits fall short too often. The transformation removes that skew.
        """
        mean, second = (self.means[power] for power in powers(term)[:2])
        if (tail := self.tail(term, is_light)) is None:
            return mean, mean
        error, bend = self._standard_error(second - mean**2), tail.bend / 3
        bend = math.copysign(bend, tail.skewness)

        def limit(quantile: float) -> Fraction:
            shifted = quantile - bend / 2
            root = math.cbrt(1 + 3 * bend * shifted)
            statistic = 3 * shifted / (root**2 + root + 1)  # (root - 1) / bend, also at 0
            if quantile * bend < 0 and tail.stretch > 1:
                statistic = max(statistic, quantile * tail.stretch, key=abs)
            value = mean - Fraction(statistic) * error
            return value if term.is_signed else max(value, Fraction(0))

        return min(limit(self.quantile), mean), max(limit(-self.quantile), mean)
