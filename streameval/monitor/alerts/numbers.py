"""A metric's number in one window, as a rule sees it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, cast

import numpy as np

from streameval.metrics.arithmetic import rounded
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.means import MeanMetric, SumMetric, total_weight
from streameval.metrics.outputs import OutputMetric
from streameval.metrics.regression.explained import R2
from streameval.monitor.alerts import bounds
from streameval.monitor.kept.losses import LossPoints, losses_of
from streameval.monitor.kept.metrics import plain
from streameval.monitor.measures import Z_95, Measure
from streameval.results.changes import Change
from streameval.results.reading import Number
from streameval.states.bundle import Bundle, Layout
from streameval.states.sums.exact import WEIGHT, Sum
from streameval.states.sums.terms import TRUTH
from streameval.states.tally import ROWS
from streameval.states.units import UnitStates

# A class of one row scores its Jaccard index on average, whose odds are half of F1's.
_RARE_CLASS_ODDS = 2.5


@dataclass(frozen=True)
class MetricMeasure(Measure):
    """A number whose noise its own interval tells."""

    number: Number

    @property
    def states(self) -> Bundle:
        """The metric's own."""
        return self.number.metric.states

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.number.interval()

    @property
    def bounds(self) -> tuple[float, float] | None:
        return self.number.bounds

    def doubt(self, direction: float = 0) -> str | None:
        return self.number.doubt

    def plausible(self, deviations: float) -> float:
        metric = self.number.metric.source
        is_average = isinstance(metric, AveragedScore) and metric.average in ("macro", "weighted")
        if not (is_average and deviations > 0 and self.doubt(deviations)):
            return super().plausible(deviations)
        # Rare classes bias an average downwards. That widens one side, which is not stretched.
        low, high = self.interval or (self.value, self.value)
        error = min(self.value - low, high - self.value) / Z_95
        unbiased = _RARE_CLASS_ODDS * self.value / (1 + (_RARE_CLASS_ODDS - 1) * self.value)
        reach = max(high, unbiased) + max(0.0, deviations - Z_95) * error
        if metric.average == "weighted" or metric.multilabel or isinstance(self.states, UnitStates):
            return reach
        # No class's score has a deviation above 1/2, which says much of a mean of many.
        classes = len(metric._counts(self.states)[0])
        return min(reach, unbiased + deviations / 2 / math.sqrt(classes))


@dataclass(frozen=True)
class LossMeasure(MetricMeasure, ABC):
    """A function of a mean loss. That the mean is high is tested without its interval."""

    summed: Sum

    @cached_property
    def _metric(self) -> Any:
        return plain(self.number.metric.source)

    def _lowers_the_loss(self, direction: float) -> bool:
        if isinstance(self._metric, MeanMetric):
            [[mean], *_] = self._metric._means(self.states)
            falls = self._metric._finished_limit(mean * Fraction(999, 1000)) > self.value
        else:
            falls = bool(self._metric.higher_is_better)
        return bool(falls == (direction > 0))

    def doubt(self, direction: float = 0) -> str | None:
        return None if self._lowers_the_loss(direction) else super().doubt(direction)

    def plausible(self, deviations: float) -> float:
        if not self._lowers_the_loss(deviations):
            return super().plausible(deviations)
        metric, states, scores = self._metric, self.states, []
        # A row has one loss where those of its outputs are averaged.
        outputs = len(states[self.summed].values)
        for output, (*others, _) in enumerate(metric._means(states)[:outputs]):
            lowest = self._lowest_loss(output, abs(deviations))
            formula = getattr(metric, "_finished_limit", metric._formula)
            scores.append(metric._rescaled(formula(*others, Fraction(lowest)), states))
        if not isinstance(metric, OutputMetric):
            return rounded(scores[0])
        if self.number.part is not None:
            return rounded(scores[self.number.part])
        return float(metric._combined(scores, 1, self._metric._output_weights(states)))

    @abstractmethod
    def _lowest_loss(self, output: int, margin: float) -> float:
        """Bound one output's mean loss."""


@dataclass(frozen=True)
class RowLosses(LossMeasure):
    """Independent rows, whose losses are kept as a distribution."""

    losses: LossPoints

    def _lowest_loss(self, output: int, margin: float) -> float:
        losses, weights = self.losses.points(output)
        if not isinstance(self._metric, R2):
            return bounds.lowest_mean(losses, weights, margin)
        return bounds.lowest_share(losses, weights, margin, self._noise_of_variance(output))

    def _noise_of_variance(self, output: int) -> float:
        """Return the standard error of the logarithm of the truth's variance."""
        size = total_weight(self.states)
        a, b, c, d = (self.states[Sum((TRUTH,) * n)].totals()[output] / size for n in (1, 2, 3, 4))
        if (variance := b - a * a) <= 0:
            return 0.0
        kurtosis = (d - 4 * a * c + 6 * a * a * b - 3 * a**4) / variance**2
        return math.sqrt(min(1.0, max(0.0, rounded((kurtosis - 1) / size))))


@dataclass(frozen=True)
class UnitLosses(LossMeasure):
    """Rows that belong together, whose losses are summed in each bucket of units."""

    units: UnitStates

    def _lowest_loss(self, output: int, margin: float) -> float:
        is_share = isinstance(self._metric, R2)
        specs = [WEIGHT, self.summed, *[Sum((TRUTH,)), Sum((TRUTH, TRUTH))] * is_share]

        def totals(states: Bundle) -> list[Fraction]:
            found = (states[spec].totals() or [Fraction(0)] * (output + 1) for spec in specs)
            return [each[min(output, len(each) - 1)] for each in found]

        whole, others = totals(self.units), self.units.without_each(Layout.of(specs))
        buckets = [list(map(Fraction.__sub__, whole, totals(each))) for each in others]
        sizes = [bucket[0] for bucket in buckets]
        if is_share:  # a bucket's size is then its part of the truth's variance
            mean = whole[2] / whole[0]
            if (variance := whole[3] / whole[0] - mean**2) > 0:
                sizes = [(yy - 2 * mean * y + mean**2 * w) / variance for w, _, y, yy in buckets]
        losses = np.array([rounded(bucket[1]) for bucket in buckets])
        return bounds.lowest_ratio(losses, np.array(list(map(rounded, sizes))), margin)


@dataclass(frozen=True)
class DifferenceMeasure(Measure):
    """A challenger's number less the baseline's, with each as it would be judged alone."""

    change: Change
    old: Measure
    new: Measure

    @property
    def interval(self) -> tuple[float, float] | None:
        return self.change.interval()

    def doubt(self, direction: float = 0) -> str | None:
        return self.change.doubt

    def plausible(self, deviations: float) -> float:
        paired = super().plausible(deviations)
        if not (isinstance(self.old, LossMeasure) and isinstance(self.new, LossMeasure)):
            return paired
        # Outliers widen the paired interval, but not the bound on one model's own losses.
        apart = self.new.plausible(deviations) - self.old.plausible(-deviations)
        return min(paired, apart) if deviations > 0 else max(paired, apart)


def measure_of(number: Number, evidence: Bundle) -> Measure:
    """Choose how to allow for a number's noise, given what else is kept of its rows."""
    metric, states = plain(number.metric.source), number.metric.states
    spec = losses_of(metric)
    # Panes that an earlier release filled have no losses, and neither have negative terms.
    if spec and evidence[spec].count == states[ROWS].count:
        if isinstance(states, UnitStates):
            return UnitLosses(number.value, number, cast(SumMetric, metric)._sums()[-1], states)
        if not states[ROWS].fractional:
            return RowLosses(number.value, number, Sum((spec.term,)), evidence[spec])
    return MetricMeasure(number.value, number)
