"""The bases of the numbers from a score histogram, which have bounds and intervals."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, overload

import numpy as np

from streameval.arrays import Floats
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.messages import keyword, remedy
from streameval.metrics.base import Interval
from streameval.metrics.estimate import UNDEFINED, WIDE_BOUNDS, Estimate
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import as_pair, normal_quantile, wilson
from streameval.metrics.paired.scores import Influence, Influences, PairedScores
from streameval.metrics.ranking.base import ScoreMetric, widest
from streameval.metrics.shapes import ClassAverage, ClassAverages
from streameval.results.spread import Pairing
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins


class BoundedScore(ScoreMetric[Any], Generic[ClassAverage]):
    """A number from the histogram, with bounds on the exact value.

    Parameters
    ----------
    average : {"macro", "weighted"} or None
        For per-class scores: the mean over the classes, the mean weighted by their
        support, or {label: score}.

    Returns
    -------
    float or dict
        `result()` is one number, which is NaN with no rows, or with `average=None` and
        per-class scores, {label: score}.
    """

    _range = (0.0, 1.0)
    _averages: ClassVar[tuple[str, ...]] = ("macro", "weighted")

    average: ClassAverage = "macro"  # type: ignore[assignment]

    if TYPE_CHECKING:  # with average=None, it is the scores that decide between number and dict

        @overload
        def result(self: "BoundedScore[ClassAverages]") -> float: ...
        @overload
        def result(self) -> Any: ...
        def result(self) -> Any: ...

        @overload
        def interval(self: "BoundedScore[ClassAverages]", level: float = ...) -> Interval: ...
        @overload
        def interval(self, level: float = ...) -> Any: ...
        def interval(self, level: float = ...) -> Any: ...

    @abstractmethod
    def _estimate(self, bins: Bins) -> Estimate:
        """Score one column."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("average", self.average, *self._averages, None)

    @property
    def _is_symmetric(self) -> bool:
        """Whether two classes give the same number, whichever of them is the positive one."""
        return True

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        yield from super()._doubts(form, pieces)
        how = {"macro": "is the mean of", "micro": "pools"}.get(str(self.average))
        is_of_both = self.average == "micro" or not self._is_symmetric
        if form.get("scores") == 2 and how and is_of_both and self.pos_label is None:
            positive = keyword("pos_label=", repr((self.classes or (0, 1))[1]))
            advice = "for the positive class alone, pass " + positive + "; for each, average=None"
            yield f"{type(self).__name__} of two columns {how} both classes" + remedy(advice)

    def _columns(self, states: Bundle) -> list[Bins]:
        """Return the columns to average. A micro average has one, which pools them all."""
        histogram = states[self._histogram]
        return histogram.pooled() if self.average == "micro" else histogram.columns()

    def _class_weights(self, columns: Sequence[Bins]) -> Floats:
        return np.array(
            [bins.positives.sum() if self.average == "weighted" else 1.0 for bins in columns]
        )

    def _estimates(self, states: Bundle) -> Estimate | dict[Label, Estimate]:
        if self.average == "micro":
            return self._estimate(next(iter(self._columns(states)), Bins()))
        found = self._by_class(states, self._estimate)
        if isinstance(found, Estimate) or self.average is None:
            return found
        weights = self._class_weights(states[self._histogram].columns())
        if not weights.any():
            return UNDEFINED
        # An undefined class makes the macro average undefined, as in scikit-learn.
        table = np.array(list(found.values()))[weights > 0] * weights[weights > 0, None]
        return Estimate(*(float(column.sum() / weights[weights > 0].sum()) for column in table.T))

    @abstractmethod
    def _limits(
        self, columns: Sequence[Bins], values: Floats, shares: Floats, level: float, pooled: int
    ) -> tuple[float, float]:
        """Return the interval of the sum of shares × values, for columns with both classes.

        Each row has put `pooled` scores into a column.
        """

    def _average_limits(
        self, columns: Sequence[Bins], weights: Floats, level: float, pooled: int = 1
    ) -> tuple[float, float]:
        columns = [bins for bins, weight in zip(columns, weights, strict=True) if weight]
        if not columns or not all(b.positives.any() and b.negatives.any() for b in columns):
            return math.nan, math.nan
        shares = weights[weights > 0] / weights.sum()
        estimates = np.array([self._estimate(bins) for bins in columns])
        low, high = self._limits(columns, estimates[:, 0], shares, level, pooled)
        # What the bins leave unresolved adds to the uncertainty.
        value, least, most = (shares @ estimates).tolist()
        return max(0.0, low - (value - least)), min(1.0, high + (most - value))

    def _interval(self, states: Bundle, level: float) -> Any:
        columns = self._columns(states)
        if self.average is not None:
            pooled = len(states[self._histogram].columns()) if self.average == "micro" else 1
            return self._average_limits(columns, self._class_weights(columns), level, pooled)
        return self._by_class(states, lambda bins: self._average_limits([bins], np.ones(1), level))

    @abstractmethod
    def _influence(self, bins: Bins, value: float) -> tuple[Floats, Floats]:
        """Return how far a negative and a positive row in each bin move one column's score."""

    def _influences(self, states: Bundle) -> Influences:
        """Return those of each number of the result for which both classes have rows."""
        columns = self._columns(states)
        values = [self._estimate(bins).value for bins in columns]
        each = [
            Influence(place, bins, *self._influence(bins, values[place]))
            for place, bins in enumerate(columns)
            if bins.positives.any() and bins.negatives.any()
        ]
        if self.average is None and (len(columns) > 1 or self.multilabel):
            return {(self.classes or range(len(columns)))[one.column]: [one] for one in each}
        weights = self._class_weights(columns)
        if not each or len(each) < np.count_nonzero(weights):
            return {}
        if self.average == "micro":  # each of a row's scores moves the one pooled column
            places = range(len(states[self._histogram].columns()))
            return {None: [each[0]._replace(column=place) for place in places]}
        total = weights.sum()
        mean = sum(weights[one.column] * values[one.column] for one in each) / total
        # The shares of a weighted average are estimates too.
        shifts = (np.array(values) - mean) / total * (self.average == "weighted")
        shares = weights / total
        return {
            None: [
                Influence(at, bins, negative * shares[at], positive * shares[at] + shifts[at])
                for at, bins, negative, positive in each
            ]
        }

    def _pairing(self, old: str, new: str) -> Pairing:
        is_smooth = isinstance(self, SmoothScore)
        return PairedScores(self, self._histogram, old, new, self._histogram.max_bins, is_smooth)

    def _gap(self, states: Bundle) -> float:
        found = self._estimates(states)
        return widest([found] if isinstance(found, Estimate) else found.values())

    def _compute(self, states: Bundle) -> Any:
        found = self._estimates(states)
        gap = widest([found] if isinstance(found, Estimate) else found.values())
        if gap > WIDE_BOUNDS:
            self._warn_of_bins(gap, "see bounds()")
        if isinstance(found, Estimate):
            return found.value
        return {label: estimate.value for label, estimate in found.items()}

    @overload
    def bounds(self: "BoundedScore[ClassAverages]") -> Interval: ...
    @overload
    def bounds(self) -> Any: ...
    def bounds(self) -> Any:
        """Return (low, high), between which the exact value certainly lies.

        They are equal while every bin holds a single score. With
        `average=None` and per-class scores, the result is {label: (low, high)}.
        """
        found = self._read(self._estimates)
        if isinstance(found, Estimate):
            return found.low, found.high
        return {label: (low, high) for label, (_, low, high) in found.items()}


class SmoothScore(BoundedScore[ClassAverage]):
    """A score that no single row moves far, so that its variance gives an interval.

    Parameters
    ----------
    average : {"micro", "macro", "weighted"} or None
        For per-class scores: the score of all classes' columns pooled into one, the mean over
        the classes, the mean weighted by their support, or {label: score}.
    """

    _averages: ClassVar[tuple[str, ...]] = ("micro", "macro", "weighted")

    def _sizes(self, bins: Bins) -> tuple[float, float]:
        """Return how many positives and negatives one column's score rests on."""
        return bins.positives.sum(), bins.negatives.sum()

    def _variances(self, bins: Bins, value: float) -> tuple[float, float]:
        """Return the parts of one column's variance that are due to positives and to negatives."""
        of_negative, of_positive = self._influence(bins, value)
        return (bins.positives * of_positive**2).sum(), (bins.negatives * of_negative**2).sum()

    def _doubt_of_limits(self, columns: Sequence[Bins]) -> str | None:
        """Return why the interval of these columns' average cannot be trusted, if that is so."""
        return trust.of_ranking(sum(min(self._sizes(bins)) for bins in columns))

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        if self.average is not None:
            return trust.of_whole(self._doubt_of_limits(self._columns(states)))
        found = self._by_class(states, lambda bins: self._doubt_of_limits([bins]))
        return trust.by_part(found.items()) if isinstance(found, dict) else trust.of_whole(found)

    def _error(self, variances: Floats, shares: Floats, pooled: int) -> float:
        """Bound the standard error of an average, however its columns depend on each other."""
        # At worst, all the scores that one row has put into a column move together.
        variances = variances * ((pooled, pooled) if self.multilabel else (1, max(1, pooled - 1)))
        if pooled > 1 and not self.multilabel:
            return float(np.sqrt(variances).sum())
        error = shares @ np.sqrt(variances.sum(axis=1))
        if not self.multilabel:
            # No row is positive in two columns, so those parts are independent.
            of_positives = math.sqrt(shares**2 @ variances[:, 0])
            error = min(error, of_positives + shares @ np.sqrt(variances[:, 1]))
        return float(error)

    def _limits(
        self, columns: Sequence[Bins], values: Floats, shares: Floats, level: float, pooled: int
    ) -> tuple[float, float]:
        """Return Wilson's interval for a proportion with the same value and variance."""
        from scipy.special import stdtrit

        value = min(1.0, float(shares @ values))
        sizes = np.array(list(map(self._sizes, columns)))
        variances = np.array(list(map(self._variances, columns, values.tolist())))
        variance = self._error(variances, shares, pooled) ** 2
        if self.average == "weighted":  # the shares are estimates too
            variance += float(shares @ (values - value) ** 2 / sizes[:, 0].sum())
        fewest = self._error(1 / sizes, shares, pooled) ** -2
        rows = fewest
        if variance > 1e-28 and 0 < value < 1:
            # The variance is itself uncertain, as it rests on the rows of the rarer class.
            student = -float(stdtrit(max(1.0, sizes.min(axis=1).sum() - 1), (1 - level) / 2))
            rows = value * (1 - value) / variance
            doubt = (normal_quantile(level) / student) ** 2 if student else 1.0
            rows = max(rows * doubt, min(rows, fewest))
        low, high = as_pair(wilson(value * rows, (1 - value) * rows, level))
        # A nearly perfect ranking has almost no variance, yet is no surer than a perfect one.
        perfect = as_pair(wilson(fewest, 0.0, level))[0]
        return min(low, perfect, value), max(high, 1 - perfect, value)
