"""A binary classifier's metrics, estimated from its scores alone.

Each bin of a window's scores stands for two rows, a positive and a negative, weighted by the
calibration. The metric's own formula does the rest, so a user's metric is estimated too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streameval.arrays import Floats, Ints, Mask
from streameval.errors import InputError
from streameval.inputs.batch import Batch, width_of
from streameval.inputs.column import Column, Label
from streameval.inputs.needs import Need
from streameval.metrics.base import Metric
from streameval.monitor.kept.predictions import Output
from streameval.monitor.signals.calibration import Calibration
from streameval.monitor.signals.distributions import Distribution
from streameval.results.reading import Reading

_SLICES = 10
_NUDGE = 0.01
_MAX_UNSEEN = 0.05


def is_estimable(metric: Metric[Any], output: Output) -> bool:
    """Tell whether a metric is one number about a classifier that gives scores."""
    if metric._is_tabular or getattr(metric, "average", "") is None:
        return False
    reads_scores = output.is_class and Need.SCORES in output.needs
    return (
        reads_scores
        and Need.TRUE_LABELS in metric._layout.needs
        and None in Reading(metric, [], True).values
    )


@dataclass(frozen=True)
class BinaryTask:
    """How to write rows that a binary classifier's metrics take."""

    labels: tuple[Label, Label]  # the negative and the positive
    columns: Sequence[Label]  # of per-class scores, or none for one score a row
    keys: tuple[Label, ...] | None

    @staticmethod
    def of(output: Output, example: Column, known: Sequence[Label]) -> "BinaryTask | None":
        """Tell the task from some scores and the labels known, if it is binary."""
        if not (output.is_class and Need.SCORES in output.needs):
            return None
        if (width := width_of(example.values)) > 2:
            return None
        columns = tuple(output.classes(example.keys, width)) if example.values.ndim > 1 else ()
        positive = output.positive(example.keys, width)
        others = {*known, *columns, *(output.meaning.classes or ())} - {positive}
        if len(others) > 1 and (columns or Need.PREDICTED_LABELS in output.needs):
            return None
        stand_in = f"not {positive}" if isinstance(positive, str) else int(not positive)
        return BinaryTask((min(others, default=stand_in), positive), columns, example.keys)

    def batch(
        self, output: Output, truth: Mask, says_yes: Mask, scores: Floats, weights: Floats
    ) -> Batch:
        """Return these rows in the model's own form."""
        if self.columns:
            other = np.zeros_like(scores) if output.meaning.from_logits else 1 - scores
            scores = np.column_stack(
                [scores if c == self.labels[1] else other for c in self.columns]
            )
        columns = {"y_true": self._labels(truth), "y_score": Column(scores, keys=self.keys)}
        if Need.PREDICTED_LABELS in output.needs:
            columns["y_pred"] = self._labels(says_yes)
        return Batch(columns | {"sample_weight": Column(weights)}, {})

    def _labels(self, marks: Mask) -> Column:
        if isinstance(self.labels[1], str):
            return Column(marks.astype(np.int64), list(self.labels))
        return Column(np.where(marks, self.labels[1], self.labels[0]))


class Expectation:
    """The rows that a window is expected to hold once its labels have come.

    Standard errors follow from the metric's slopes: the rows are cut into slices of like
    scores, and each slice is nudged in turn.
    """

    def __init__(
        self, output: Output, task: BinaryTask, calibration: Calibration, window: Distribution
    ) -> None:
        self._output = output
        bins = window.bins
        weights = np.r_[bins.negatives, bins.positives]
        occupied = weights > 0
        self._task, self._calibration, self._size = task, calibration, window.size
        self._weights = weights[occupied]
        self._shares = self._weights / self._weights.sum()
        self._scores = np.tile(bins.low / 2 + bins.high / 2, 2)[occupied]
        self._says_yes = (np.arange(len(weights)) >= len(bins.table))[occupied]
        self._chances = calibration.chances(self._scores)

    def value(self, metric: Metric[Any], weights: Any = 1.0, chances: Any = None) -> float:
        """Return the metric, with NaN if it is undefined or cannot take such rows."""
        weights, chances = weights * self._weights, self._chances if chances is None else chances
        batch = self._task.batch(
            self._output,
            np.arange(2 * len(weights)) >= len(weights),
            np.tile(self._says_yes, 2),
            np.tile(self._scores, 2),
            np.r_[weights * (1 - chances), weights * chances],
        )
        states = metric._layout.empty()
        try:
            states.add(metric._layout.read(batch))
            return Reading(metric, [states]).defined.get(None, math.nan)
        except InputError:
            return math.nan

    @cached_property
    def _slices(self) -> list[Mask]:
        """Cut by rows and by expected positives alike, so that a rare class is resolved."""
        order = np.argsort(self._scores, kind="stable")
        positives = self._shares * self._chances
        mass = (self._shares + positives / (positives.sum() or 1))[order]
        places: Ints = np.empty(len(order), np.int64)
        places[order] = (np.cumsum(mass) - mass / 2) / mass.sum() * _SLICES
        places = 2 * places + self._says_yes
        return [places == place for place in np.unique(places)]

    def sampling_error(self, metric: Metric[Any]) -> float:
        """Return the standard error of the estimate among windows of one population."""
        value = self.value(metric)
        shares = np.array([self._shares[own].sum() for own in self._slices])
        nudged = np.array([self.value(metric, 1 + _NUDGE * own) for own in self._slices])
        influences = (nudged - value) / (_NUDGE * shares)
        return math.sqrt(shares @ (influences - shares @ influences) ** 2 / self._size)

    def label_errors(self, metric: Metric[Any]) -> tuple[float, float]:
        """Return the standard errors due to chance in the window's labels, and the reference's."""
        value, blocks = self.value(metric), self._calibration.block_of(self._scores)
        fitted_on = self._calibration.rows[blocks] * self._shares
        fitted_on /= np.bincount(blocks, self._shares)[blocks]
        variances = np.zeros(2)
        for own in self._slices:
            share, rows = self._shares[own].sum(), fitted_on[own].sum()
            chance = self._shares[own] @ self._chances[own] / share
            chance = (chance * rows + 0.5) / (rows + 1)  # no slice is certain
            # Towards the rarer outcome, so that no chance leaves [0, 1].
            step = _NUDGE * own * ((chance < 0.5) - self._chances) * min(chance, 1 - chance)
            moved = self._shares @ step / share
            slope = (self.value(metric, chances=self._chances + step) - value) / moved
            variances += slope**2 * chance * (1 - chance) / np.array([share * self._size, rows])
        return math.sqrt(variances[0]), math.sqrt(variances[1])

    @property
    def rarer_rows(self) -> float:
        """How many rows are expected of the rarer class."""
        positives = float(self._shares @ self._chances)
        return self._size * min(positives, 1 - positives)

    @cached_property
    def doubt(self) -> str | None:
        """Why the estimates cannot be trusted, if the scores themselves show it."""
        unseen = self._shares[~self._calibration.covers(self._scores)].sum()
        if unseen <= _MAX_UNSEEN:
            return None
        return f"{unseen:.0%} of the scores lie outside the range of the reference"
