"""Whether the truth is among the highest scores."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.base import Metric
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import as_pair, proportion
from streameval.metrics.paired.tables import PairedTables
from streameval.results.spread import Pairing
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.true_ranks import TrueRanks


class TopKAccuracy(Metric[float]):
    """Top-k accuracy: the share of rows whose true class is among the k highest scores.

    Of equal scores the later column ranks higher, as in scikit-learn, whereas `Accuracy`
    predicts the first. Exact, with one count for each rank, which all `k` of a suite share.

    Parameters
    ----------
    k : int
        How many classes count as predicted.
    classes : sequence, optional
        The labels of the columns, which are numbered from 0 unless given.

    Examples
    --------
    >>> TopKAccuracy(k=2).update([0, 2], [[0.3, 0.5, 0.2], [0.3, 0.5, 0.2]]).result()
    0.5
    """

    _range = (0.0, 1.0)

    k: int = dataclasses.field(default=2, kw_only=False)
    classes: Sequence[Label] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            k=parameters.integer("k", self.k, 1),
            classes=parameters.optional_labels("classes", self.classes),
        )

    @cached_property
    def _ranks(self) -> TrueRanks:
        return TrueRanks(None if self.classes is None else tuple(self.classes))

    def _specs(self) -> Iterable[Spec[Any]]:
        return [self._ranks]

    def _pairing(self, old: str, new: str) -> Pairing:
        return PairedTables(self, old, new)

    def _hits_and_misses(self, states: Bundle) -> tuple[float, float]:
        state = states[self._ranks]
        is_hit, weights = state.codes()[0] < self.k, state.cells().weights
        return float(weights[is_hit].sum()), float(weights[~is_hit].sum())

    def _compute(self, states: Bundle) -> float:
        hits, misses = self._hits_and_misses(states)
        return hits / (hits + misses) if hits + misses else math.nan

    def _interval(self, states: Bundle, level: float) -> tuple[float, float]:
        return as_pair(proportion(*self._hits_and_misses(states), level))

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        return trust.of_whole(trust.of_proportion(*self._hits_and_misses(states)))
