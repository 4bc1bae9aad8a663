"""How much each row drags a metric down, to first order: its influence function.

Such effects add up, so one tally serves every segment. They average zero over random rows,
however few, so no bias of the metric on few rows can pass for a weakness.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import InputError
from streameval.inputs.batch import Batch, weights
from streameval.inputs.labels import Labels
from streameval.kernels.segments import count_edges
from streameval.messages import remedy
from streameval.metrics.means import SumMetric
from streameval.metrics.ranking.base import ScoreMetric
from streameval.metrics.regression.quantiles import QuantileMetric
from streameval.sources.segments.subject import Subject
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins
from streameval.states.multilabel import ColumnCounts
from streameval.states.pairs import Cells, PairCounts
from streameval.states.sums.terms import ABSOLUTE_ERROR, term_values

_MAX_PROBES = 1024  # each takes one call of the metric's formula
_SCORE_STEPS = 256


class Effect(ABC):
    """The effects of one model's rows.

    Attributes
    ----------
    loss : float
        What they stand for over all rows, with the worse direction upward.
    is_exact : bool
        Whether the metric of any rows rises and falls with their mean effect.
    """

    is_exact = False

    def __init__(self, subject: Subject, states: Bundle) -> None:
        self._subject = subject
        self.loss = subject.worse * subject.value_of(states)

    @abstractmethod
    def of(self, batch: Batch) -> tuple[Floats, Floats | float]:
        """Return each row's effect and its exposure, which averages 1, before any weight."""


class _OfSums(Effect):
    def __init__(self, subject: Subject, states: Bundle) -> None:
        super().__init__(subject, states)
        metric: Any = subject.metric
        outputs = metric._means(states)
        self.is_exact = len(outputs) == len(outputs[0]) == 1
        # A formula of several means may cancel digits, and is exact. One of a user's is in floats.
        step = Fraction(1, 2**20 if len(outputs[0]) == 1 else 2**60)

        def slope(means: Sequence[Fraction], place: int) -> float:
            change = step * (abs(means[place]) or 1)
            moved = [mean + change * (at == place) for at, mean in enumerate(means)]
            old, new = (metric._rescaled(metric._formula(*m), states) for m in (means, moved))
            return subject.worse * float((new - old) / change) / len(outputs)

        self._means = np.array(outputs, np.float64).T
        slopes = [[slope(means, place) for means in outputs] for place in range(len(outputs[0]))]
        self._slopes = np.nan_to_num(np.array(slopes), posinf=0, neginf=0)

    def of(self, batch: Batch) -> tuple[Floats, float]:
        metric: Any = self._subject.metric
        total: Any = 0.0
        for spec, means, slopes in zip(metric._sums(), self._means, self._slopes, strict=True):
            first, *others = (term_values(batch, t).reshape(batch.size, -1) for t in spec.terms)
            total = total + (math.prod(others, start=first) - means) * slopes
        return (total[:, 0] if total.shape[1] == 1 else total.sum(axis=1)), 1.0


def labels_of(cells: Cells, chosen: Ints) -> tuple[Labels, Labels]:
    """Return some cells of a table as rows."""
    return (
        Labels.chosen(cells.true_labels, cells.true[chosen]),
        Labels.chosen(cells.predicted_labels, cells.predicted[chosen]),
    )


def _alike(cells: Cells) -> Ints:
    """Number the cells that are probed together: each alone, unless they are too many."""
    if len(cells.rows) <= _MAX_PROBES:
        return np.arange(len(cells.rows))
    truth = Labels.chosen(cells.true_labels, cells.true)
    is_right = truth.positions_in(cells.predicted_labels) == cells.predicted
    return np.asarray(is_right + 2 * cells.true * (2 * len(cells.true_labels) <= _MAX_PROBES))


class _OfCounts(Effect):
    """Nudges each cell of the metric's tables, and watches the result."""

    def __init__(self, subject: Subject, states: Bundle) -> None:
        super().__init__(subject, states)
        self._tables: dict[int, tuple[Cells, Floats, Floats]] = {}
        probe, last = subject.metric._layout.copy(states), self.loss
        tables = {n: s.cells() for n, s in enumerate(states.states) if isinstance(s, PairCounts)}
        for place, cells in tables.items():
            kinds, slopes = _alike(cells), np.zeros(len(cells.rows))
            for kind in np.unique(kinds[cells.weights > 0]):
                chosen = np.flatnonzero(kinds == kind)
                nudge = 1e-4 * cells.weights[chosen]
                PairCounts.add(probe.states[place], (*labels_of(cells, chosen), nudge))
                before, last = last, subject.worse * subject.value_of(probe)
                if abs(last - before) > 1e-14 * abs(last):
                    slopes[chosen] = (last - before) / nudge.sum()
            pairs_a_row = cells.rows.sum() / subject.count([states])
            weight = cells.weights.sum() / pairs_a_row
            # Rows that cannot move the metric, as negatives for recall, are no evidence.
            exposed = (slopes != 0) * weight / (cells.weights @ (slopes != 0) or 1)
            self._tables[place] = cells, slopes * weight, exposed / len(tables)

    def of(self, batch: Batch) -> tuple[Floats, Floats]:
        effect, exposure = np.zeros((2, batch.size))
        for place, (cells, slopes, exposed) in self._tables.items():
            spec = self._subject.metric._layout.specs[place]
            rows, is_multilabel = spec.read(batch), isinstance(spec.empty(), ColumnCounts)
            first, second, _ = ColumnCounts.as_pairs(rows) if is_multilabel else rows
            width = len(cells.predicted_labels)
            true, predicted = (Labels(side.codes.ravel(), side.names) for side in (first, second))
            keys = true.positions_in(cells.true_labels) * width
            keys += predicted.positions_in(cells.predicted_labels)
            found = np.searchsorted(cells.true * width + cells.predicted, keys)
            found = found.reshape(batch.size, -1)
            effect += slopes.take(found, mode="clip").sum(axis=1)
            exposure += exposed.take(found, mode="clip").sum(axis=1)
        return effect, exposure


class _Steps:
    """One column's scores in steps, each with a like share of the two classes together."""

    def __init__(self, bins: Bins) -> None:
        sides = np.array([bins.negatives, bins.positives])
        self.shares = sides.sum(axis=1) / sides.sum()
        sides /= sides.sum(axis=1, keepdims=True)
        both = sides.mean(axis=0)
        starts = np.unique(((both.cumsum() - both / 2) * _SCORE_STEPS).astype(int), True)[1]
        self._edges = np.ascontiguousarray(bins.low[starts[1:]])
        sides = np.add.reduceat(sides, starts, axis=1)
        self.below = sides.cumsum(axis=1) - sides / 2  # the share of each class, at each step
        self.area = float(sides[1] @ self.below[0])

    def of(self, scores: Floats) -> Ints:
        steps = np.empty(len(scores), np.uint16)
        count_edges(steps, np.ascontiguousarray(scores, np.float64), self._edges, 0)
        return steps.astype(np.int64)


class OfRanking(Effect):
    """The share of the other class that a row is out of order with, whatever the metric."""

    def __init__(self, subject: Subject, states: Bundle) -> None:
        super().__init__(subject, states)
        metric: Any = subject.metric
        columns = states[metric._histogram].columns()
        self.is_binary = len(columns) == 1
        self._columns = {
            place: _Steps(bins)
            for place, bins in enumerate(columns)
            if bins.positives.any() and bins.negatives.any()
        }
        self.loss = -sum(steps.area for steps in self._columns.values()) / len(self._columns or [0])

    def _read(self, batch: Batch) -> list[Any]:
        metric: Any = self._subject.metric
        return [part.reshape(batch.size, -1) for part in metric._histogram.read(batch)[:2]]

    def of(self, batch: Batch) -> tuple[Floats, Floats]:
        scores, positive = self._read(batch)
        effect, exposure = np.zeros((2, batch.size))
        for place, steps in self._columns.items():
            side, parts = positive[:, place].astype(np.int64), len(self._columns) * steps.shares
            in_order = np.array([1 - steps.below[1], steps.below[0]])
            effect += ((steps.area - in_order) / parts[:, None])[side, steps.of(scores[:, place])]
            exposure += (0.5 / parts)[side]
        return effect, exposure

    def normal_scores(self, batch: Batch) -> tuple[Floats, Ints]:
        """Return one column's ranks on the scale of a normal distribution, and each row's class."""
        from scipy.special import ndtri

        (scores, positive), steps = self._read(batch), self._columns[0]
        scale = ndtri(steps.below.mean(axis=0).clip(1e-4, 1 - 1e-4))
        return scale[steps.of(scores[:, 0])], positive[:, 0].astype(np.int64)


class _OfQuantile(Effect):
    """Whether a row's error lies above the quantile of all rows."""

    def of(self, batch: Batch) -> tuple[Floats, float]:
        above = term_values(batch, ABSOLUTE_ERROR).reshape(batch.size, -1) > self.loss
        return above.mean(axis=1), 1.0


def effect_kind(subject: Subject) -> type[Effect]:
    """Choose how to take a metric apart, or refuse it."""
    metric = subject.metric
    if isinstance(metric, SumMetric) and getattr(metric, "normalize", True):
        return _OfSums
    if isinstance(metric, ScoreMetric):
        return OfRanking
    if isinstance(metric, QuantileMetric) and not subject.models:
        return _OfQuantile
    _, *states = metric._layout.empty().states
    if states and all(isinstance(state, PairCounts) for state in states):
        return _OfCounts
    advice = remedy("use a mean such as MAE or LogLoss, a metric on labels, or a ranking metric")
    raise InputError(f"segments cannot be tested by {metric._signature()}" + advice)


def row_weights(batch: Batch, scale: float) -> Floats | float:
    """Return the weights in a unit in which their squares neither overflow nor vanish."""
    weight = weights(batch)
    return 1.0 if weight is None else weight / scale
