"""Scores of the whole confusion table that a common class cannot carry alone."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, Literal, cast

import numpy as np

from streameval.arrays import Floats
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.arithmetic import added
from streameval.metrics.classification.confusion import (
    ConfusionMetric,
    ConfusionTable,
    all_but_each,
    restricted,
    table_limits,
)
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import as_pair
from streameval.states.bundle import Bundle
from streameval.states.stand_ins import LivePairs


class _TableScore(ConfusionMetric):
    """A formula along the last axis, so that it serves one table or many resampled ones.

    Returns
    -------
    float
        `result()` is one number, which is NaN with no rows.
    """

    _range = (-math.inf, 1.0)

    @abstractmethod
    def _score(self, table: ConfusionTable) -> Floats:
        """Return the score, or NaN where it is undefined."""

    def formula(self, table: ConfusionTable) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self._score(table))

    def _limits(self, table: ConfusionTable, level: float) -> Any:
        return as_pair(table_limits(table, self._score, level))


class BalancedAccuracy(_TableScore):
    """Balanced accuracy: the mean recall of the labels that were true at least once.

    Exact, in memory proportional to the occupied cells of the confusion table.

    Parameters
    ----------
    adjusted : bool
        Rescale so that chance scores 0. With one class that is NaN.

    Examples
    --------
    >>> BalancedAccuracy().update([0, 0, 0, 0, 1], [0, 0, 0, 0, 0]).result()
    0.5
    """

    adjusted: bool = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(adjusted=parameters.flag("adjusted", self.adjusted))

    def _score(self, table: ConfusionTable) -> Floats:
        support = table.tp + table.fn
        recalls = (table.tp / np.where(support > 0, support, 1.0)).sum(axis=-1)
        classes = np.count_nonzero(support, axis=-1)
        if self.adjusted:
            return np.where(classes > 1, (recalls - 1) / (classes - 1), np.nan)
        return np.asarray(recalls / classes)

    def _limits(self, table: ConfusionTable, level: float) -> Any:
        return trust.with_unseen_classes(super()._limits(table, level), table.tp + table.fn)

    def _reader(self, states: Bundle) -> Callable[[], float]:
        pairs = cast(LivePairs, states[self._pairs])

        def read() -> float:
            recalls = [tp / (tp + fn or 1) for tp, _, fn in pairs.outcomes()]
            return added(recalls) / len(pairs.true_sizes)

        return super()._reader(states) if self.adjusted else read


class GeometricMean(_TableScore):
    """Geometric mean: that of the labels' recalls; for two, √(sensitivity × specificity).

    It is 0 if any label that came, true or predicted, was never predicted rightly. Exact,
    in memory proportional to the occupied cells of the confusion table.

    Examples
    --------
    >>> GeometricMean().update([0, 0, 0, 0, 1], [0, 1, 1, 1, 1]).result()
    0.5
    """

    def _score(self, table: ConfusionTable) -> Floats:
        support = table.tp + table.fn
        came = support + table.fp > 0
        logs = np.log(np.where(came, table.tp / np.where(support > 0, support, 1.0), 1.0))
        return np.asarray(np.exp(logs.sum(axis=-1) / came.sum(axis=-1)))

    def _doubt_of_limits(self, table: ConfusionTable) -> str | None:
        # The logarithm of a recall rests on the rows that were found.
        return trust.of_classes(table.tp[table.tp + table.fn + table.fp > 0])


class CohenKappa(_TableScore):
    """Cohen's kappa: agreement beyond chance, where 0 is chance and 1 is perfect.

    That is 1 - observed disagreement / that of independent sides. Exact, in memory proportional
    to the occupied cells of the confusion table.

    Parameters
    ----------
    weights : {"linear", "quadratic"}, optional
        Count a disagreement by how many places apart its labels are, or by the square.
    labels : sequence, optional
        The labels in their order; rows with any other are left out of the score. Unless
        given, all that came, sorted. Give it with `weights` if a grade may be absent.
    replace_undefined_by : float, optional
        The result when chance could not disagree, as with a single label. NaN unless given.

    Examples
    --------
    >>> CohenKappa().update([0, 0, 1, 1], [0, 0, 1, 0]).result()
    0.5
    """

    weights: Literal["linear", "quadratic"] | None = None
    labels: Sequence[Label] | None = None
    replace_undefined_by: float | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        fallback = self.replace_undefined_by
        self._set(
            weights=parameters.choice("weights", self.weights, "linear", "quadratic", None),
            labels=parameters.optional_labels("labels", self.labels),
            replace_undefined_by=None
            if fallback is None or (isinstance(fallback, float) and math.isnan(fallback))
            else parameters.number("replace_undefined_by", fallback, -1, 1),
        )

    def _doubt_of_limits(self, table: ConfusionTable) -> str | None:
        return None  # it pools the rows of all classes

    def _by_chance(self, true: Floats, predicted: Floats) -> Floats:
        """Return the disagreement of independent sides with these shares, without a k × k table."""
        if self.weights is None:
            return np.asarray((true * all_but_each(predicted)).sum(axis=-1))

        def crossings(below: Floats, above: Floats) -> Floats:
            # Labels d places apart straddle d gaps, and d² ordered pairs of gaps.
            left = below[..., :-1].cumsum(axis=-1)
            if self.weights == "quadratic":
                left = 2 * left.cumsum(axis=-1) - left
            return np.asarray((left * above[..., :0:-1].cumsum(axis=-1)[..., ::-1]).sum(axis=-1))

        return crossings(true, predicted) + crossings(predicted, true)

    def _score(self, table: ConfusionTable) -> Floats:
        table = restricted(table, self.labels) if self.labels else table
        total = table.weights.sum(axis=-1, keepdims=True)
        apart = np.abs(table.true - table.predicted)
        cost = {None: apart > 0, "linear": apart, "quadratic": apart * apart}[self.weights]
        observed = (table.weights * cost / total).sum(axis=-1)
        true, predicted = (table.tp + table.fn) / total, (table.tp + table.fp) / total
        return np.asarray(1 - observed / self._by_chance(true, predicted))

    def _reader(self, states: Bundle) -> Callable[[], float]:
        pairs = cast(LivePairs, states[self._pairs])

        def read() -> float:
            total, outcomes = pairs.total, pairs.outcomes()
            observed = added([n / total if t != p else 0 for (t, p), n in pairs.in_order().items()])
            shares = [(tp + fp) / total for tp, fp, _ in outcomes]
            before = [0.0, *accumulate(shares)]
            after = [0.0, *accumulate(shares[:0:-1])]
            by_chance = added(
                [
                    (tp + fn) / total * (low + after.pop())
                    for (tp, _, fn), low in zip(outcomes, before, strict=False)
                ]
            )
            return 1 - observed / by_chance if by_chance else self._compute(states)

        return super()._reader(states) if self.weights or self.labels else read

    def formula(self, table: ConfusionTable) -> float:
        kappa = super().formula(table)
        fallback = self.replace_undefined_by
        return fallback if math.isnan(kappa) and fallback is not None else kappa
