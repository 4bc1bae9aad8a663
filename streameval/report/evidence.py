"""How strongly the rows say that a group or a window is worse than the others.

A shortfall counts for more the more rows it rests on, and only the rows that can move the metric
count: for recall, the positive ones. Errors are skewed, so that two wrong rows of two would pass
for strong evidence on a normal scale. A shortfall is therefore measured by the deviance of a gamma
distribution, whose tail is heavier than that of a share of errors.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from streameval.arrays import Floats, Mask
from streameval.metrics.classification.accuracy import Accuracy, HammingLoss
from streameval.metrics.classification.agreement import BalancedAccuracy
from streameval.metrics.classification.averaged import AveragedScore
from streameval.metrics.classification.confusion import LabelMetric
from streameval.metrics.classification.mcc import MCC
from streameval.metrics.classification.outcomes import Outcomes
from streameval.metrics.classification.scores import F1, FBeta, Precision, Recall
from streameval.metrics.intervals.counts import normal_quantile
from streameval.metrics.ranking.base import ScoreMetric
from streameval.metrics.ranking.roc import ROCAUC
from streameval.metrics.regression.explained import R2
from streameval.report.known import Known
from streameval.report.naming import formula_of
from streameval.results.breakdown import Breakdown, Slice
from streameval.results.reading import LEVEL, Number, Reading

# With two classes these hardly notice that the rarer one is missed, and the others do.
_BLIND = (Accuracy, HammingLoss)
_IN_THEIR_PLACE = (F1, FBeta, MCC, BalancedAccuracy, ROCAUC, Recall)
_FEWEST_TO_JUDGE = 10  # rows that can move the metric


def by_suitability(names: list[str], metrics: Mapping[str, Reading]) -> list[str]:
    """Order the metrics: the first one that suits the task, those that add most, then the rest."""
    known = Known(metrics.values())
    single = {n: formula_of(metrics[n]) for n in names if list(metrics[n].values) == [None]}

    def of_kind(*kinds: type) -> list[str]:
        return [name for kind in kinds for name in single if isinstance(single[name], kind)]

    lead = names[:1]
    if lead and lead[0] in of_kind(*_BLIND) and known.table and len(known.table.labels) <= 2:
        defined = (n for n in of_kind(*_IN_THEIR_PLACE) if metrics[n].number().is_defined)
        lead = [next(defined, lead[0])]
    return list(dict.fromkeys([*lead, *of_kind(ROCAUC, Recall, Precision, R2), *names]))


def lags(values: Floats, sizes: Floats, is_score: bool) -> Floats:
    """Return how far each value is behind the others, on the scale of the whole's standard error.

    A score is better when higher. The result is NaN for a value that is not defined.
    """
    is_counted = np.isfinite(values) & (sizes > 0)
    losses = 1 - values if is_score else values
    if np.count_nonzero(is_counted) < 2:
        return np.where(is_counted, 0.0, np.where(np.isinf(losses), losses, math.nan))
    if is_score:  # R² has no floor, and on a few rows it falls as far as chance has it
        losses = np.minimum(losses, max(2, 2 * np.median(losses[is_counted])))
    shares = np.where(is_counted, sizes, 0.0) / sizes[is_counted].sum()
    mean = float(shares[is_counted] @ losses[is_counted])
    with np.errstate(all="ignore"):
        gaps = losses - mean
        if mean > 0 and losses[is_counted].min() >= 0:
            excess = np.maximum(gaps / mean, 0)
            gaps = np.where(gaps > 0, mean * np.sqrt(2 * (excess - np.log1p(excess))), gaps)
        found = gaps * np.sqrt(shares / (1 - shares))
    return np.where(is_counted, found, np.where(np.isinf(losses), losses, math.nan))


class Evidence:
    """One metric in each slice, with the rows that it rests on.

    Attributes
    ----------
    values, sizes : ndarray
        For each slice, its number, or the mean over its classes, and the rows that can move it.
    """

    def __init__(
        self, breakdown: Breakdown, name: str, part: Any = None, slices: list[Slice] | None = None
    ) -> None:
        self.breakdown, self.name, self.part = breakdown, name, part
        self.slices = breakdown.slices if slices is None else slices
        self.direction = breakdown.metrics[name].higher_is_better
        self.title = breakdown.metrics[name].title(part)
        self._known = Known(breakdown.overall.metrics.values())
        self.values = np.array([self.value(each) for each in self.slices], float)
        self.sizes = np.array([each.rows * self._telling(each) for each in self.slices], float)

    def value(self, piece: Slice) -> float:
        """Return the number that a slice is ranked by."""
        if self.part is None:
            return piece.level(self.name)
        return piece.number(self.name, self.part).value

    def number(self, piece: Slice) -> Number:
        """Return a slice's number, which is NaN for the mean over classes."""
        return piece.number(self.name, self.part)

    def _telling(self, piece: Slice) -> float:
        """Return the share of a slice's rows that can move the metric."""
        metric = piece.metrics[self.name]
        formula, known = formula_of(metric), Known([metric], self._known)
        if math.isnan(self.value(piece)) or isinstance(formula, _BLIND):
            return 1.0
        if isinstance(formula, AveragedScore) and (table := known.table):
            is_binary = formula.average == "binary"
            label = formula._positive(table) if is_binary else self.part
            if label is not None:
                return float(formula._ratio(Outcomes.of(table, [label]))[1][0]) / table.total
        if isinstance(formula, LabelMetric | ScoreMetric) and (sides := known.sides) and any(sides):
            return math.prod(sides) / sum(sides) ** 2
        return 1.0

    @cached_property
    def lags(self) -> Floats:
        """How far each slice is behind the others. Without a better direction, how low it is."""
        if self.direction is None:
            return -self.values
        return lags(self.values, self.sizes, self.direction)

    @cached_property
    def order(self) -> list[int]:
        """The slices' places, worst first, and last those in which the metric is undefined.

        Once chance is ruled out, it is the size of a shortfall that matters.
        """
        rows, is_behind = np.array([piece.rows for piece in self.slices], int), self._is_behind
        # A slice that is most of the rows should not lead for a hair's breadth from their mean.
        others = 1 - self.sizes / (self.sizes.sum() or 1) if self.direction is not None else 1
        with np.errstate(invalid="ignore"):
            doubtful = -self.lags * np.sqrt(others)
        scores = np.where(is_behind, self.values if self.direction else -self.values, doubtful)
        keys = [-rows, np.nan_to_num(scores), ~is_behind, np.isnan(self.values)]
        places: list[int] = np.lexsort(keys).tolist()
        return places

    @cached_property
    def _least(self) -> float | None:
        return self.least_lag(int(np.count_nonzero(~np.isnan(self.lags))))

    @property
    def _is_behind(self) -> Mask:
        least = math.inf if self._least is None else self._least
        return (self.lags > least) & (self.sizes >= _FEWEST_TO_JUDGE)

    @property
    def worst_first(self) -> list[Slice]:
        """The slices in that order."""
        return [self.slices[place] for place in self.order]

    @property
    def low_end(self) -> str:
        """The name of the end that the order starts from."""
        return "lowest" if self.direction is None else "worst"

    def least_lag(self, tests: int) -> float | None:
        """Return the lag that chance seldom reaches in so many tests, given a sound interval."""
        overall = self.number(self.breakdown.overall)
        if (ends := overall.interval()) is None or overall.doubt or self.direction is None:
            return None
        error = (ends[1] - ends[0]) / (2 * normal_quantile(LEVEL))
        return error * normal_quantile(1 - (1 - LEVEL) / max(tests, 1))

    @property
    def has_suspect(self) -> bool:
        """Whether the worst slice is far behind, whatever its own interval says."""
        return bool(self._is_behind.any())

    @cached_property
    def clearly_worse(self) -> list[Slice] | None:
        """The slices that are behind by more than chance explains; None if nothing tells.

        Since groups may differ in spread too, a slice's own interval has to agree.
        """
        if self._least is None:
            return None
        overall = self.value(self.breakdown.overall)

        def agrees(number: Number) -> bool:
            if (ends := number.interval()) is None or number.doubt:
                return False
            return ends[1] < overall if self.direction else ends[0] > overall

        behind = self.worst_first[: np.count_nonzero(self._is_behind)]
        return [piece for piece in behind if agrees(self.number(piece))]
