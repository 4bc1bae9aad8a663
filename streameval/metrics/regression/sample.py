"""A sample of a regression's rows, to look at."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.inputs import parameters
from streameval.metrics.base import Metric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.sampled_rows import PredictionSample


class SampledRows(NamedTuple):
    """Distinct rows, in an order that is random but always the same.

    Attributes
    ----------
    y_true, y_pred : ndarray of shape (n,) or (n, outputs)
    X : ndarray of shape (n, features), or None if none were given
    sample_weight : ndarray of shape (n,)
        Ones if none were given.
    counts : ndarray of shape (n,)
        How many times each row came.
    """

    y_true: Floats
    y_pred: Floats
    X: Floats | None
    sample_weight: Floats
    counts: Ints


class Sample(Metric[SampledRows]):
    """Sample: a fixed number of a regression's distinct rows, with truth and prediction.

    It keeps the rows with the lowest hashes of their content, so the sample is the same in
    any order or split. Every distinct row has the same chance, whatever its weight and
    however often it comes. To keep features too, give `X=` in every call.

    Parameters
    ----------
    size : int
        The most rows to keep.

    Returns
    -------
    SampledRows
        `result()` is the arrays `y_true, y_pred, X, sample_weight, counts`.

    Examples
    --------
    >>> rows = Sample(100).update([1, 1], [1.5, 1.5], X=[[7, 8], [7, 8]]).result()
    >>> rows.y_true, rows.y_pred, rows.X, rows.counts
    (array([1.]), array([1.5]), array([[7., 8.]]), array([2]))
    """

    higher_is_better: ClassVar[bool | None] = None

    size: int = dataclasses.field(default=2_000, kw_only=False)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(size=parameters.integer("size", self.size, 1, 10**8))

    def _specs(self) -> Iterable[Spec[Any]]:
        return [PredictionSample(self.size)]

    def _compute(self, states: Bundle) -> SampledRows:
        kept = states[PredictionSample(self.size)].kept()
        if kept is None or not len(kept.counts):
            return SampledRows(np.empty(0), np.empty(0), None, np.empty(0), np.empty(0, np.int64))
        width = int(kept.values[0, 0])
        truth, predicted, features = np.hsplit(kept.values[:, 2:], [width, 2 * width])
        if width == 1:
            truth, predicted = truth[:, 0], predicted[:, 0]
        given = features if features.size else None
        return SampledRows(truth, predicted, given, kept.values[:, 1], kept.counts)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        return {}
