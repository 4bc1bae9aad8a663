"""Means over queries of how well each one's candidates are ranked."""

from collections.abc import Sequence
from dataclasses import field
from typing import ClassVar, Literal

from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import MAX_COLUMNS
from streameval.inputs.needs import RelevantQueries, RowOptions
from streameval.kernels import retrieval
from streameval.messages import keyword
from streameval.metrics.with_interval import OwnIntervalMetric
from streameval.states.sums.exact import Sum
from streameval.states.sums.retrieval import QueryMeasure


class RetrievalMetric(OwnIntervalMetric):
    """A mean over queries. A row has the relevance and the score of each of its candidates.

    Parameters
    ----------
    k : int, optional
        How many of the best-scored candidates count. All, unless given.
    if_none_relevant : {"zero", "skip"}
        Whether a query with no relevant candidate counts as 0, or is left out.
    ignore_label : int, optional
        The relevance that marks a candidate as padding.
    missing : {"raise", "skip"}
        What to do with a query that has NaN, None or a null anywhere outside its padding.
    flatten : bool
        It must stay False, since a row is a whole query.
    class_axis : int, optional
        It must stay None.
    """

    _range = (0.0, 1.0)
    _highest_term: ClassVar[float] = 1

    k: int | None = field(default=None, kw_only=False)
    if_none_relevant: Literal["zero", "skip"] = "zero"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("if_none_relevant", self.if_none_relevant, "zero", "skip")
        if self.k is not None or type(self).k is not None:  # some have no meaning without one
            self._set(k=parameters.integer("k", self.k, 1, MAX_COLUMNS))
        if self.flatten or self.class_axis is not None:
            option = keyword("flatten=" if self.flatten else "class_axis=")
            raise InputError(option + " has no meaning where a row is a query")
        if isinstance(self.ignore_label, str):
            raise InputError(keyword("ignore_label=") + " is a relevance here, so it is a number")

    def _row_options(self) -> RowOptions:
        kind = RelevantQueries if self.if_none_relevant == "skip" else RowOptions
        return kind(self.missing, self.ignore_label)

    def _mean_of(self, measure: int) -> Sequence[Sum]:
        return [Sum((QueryMeasure(measure, self.k or MAX_COLUMNS),))]


class NDCG(RetrievalMetric, kind="streameval.NDCG"):
    """NDCG: the discounted gain of the ranking, as a share of that of the best ranking.

    The gain at rank r counts 1 / log2(r + 1) times. Tied scores give the mean over their orders.

    Parameters
    ----------
    gain : {"linear", "exponential"}
        The relevance itself, as in scikit-learn and trec_eval, or 2 ** relevance - 1.

    Examples
    --------
    >>> relevance, scores = [[2, 0, 1], [0, 1]], [[0.9, 0.8, 0.1], [0.3, 0.7]]
    >>> round(NDCG(k=10).update(relevance, scores).result(), 4)
    0.9751
    """

    gain: Literal["linear", "exponential"] = "linear"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("gain", self.gain, "linear", "exponential")

    def _sums(self) -> Sequence[Sum]:
        is_linear = self.gain == "linear"
        return self._mean_of(retrieval.LINEAR_GAIN if is_linear else retrieval.EXPONENTIAL_GAIN)


class MRR(RetrievalMetric, kind="streameval.MRR"):
    """Mean reciprocal rank: the mean of 1 / the rank of each query's first relevant candidate.

    A query with none among its first `k` gives 0. Tied scores give the mean over their orders.

    Examples
    --------
    >>> MRR().update([[0, 1, 1], [1, 0]], [[0.9, 0.8, 0.1], [0.5, 0.5]]).result()
    0.625
    """

    def _sums(self) -> Sequence[Sum]:
        return self._mean_of(retrieval.RECIPROCAL_RANK)


class MeanAveragePrecision(RetrievalMetric, kind="streameval.MeanAveragePrecision"):
    """Mean average precision: the precision at each relevant candidate, averaged query by query.

    A relevant candidate beyond the first `k` counts as 0, as in trec_eval. Tied scores give the
    mean over their orders.

    Examples
    --------
    >>> MeanAveragePrecision().update([[1, 0, 0, 1]], [[4, 3, 2, 1]]).result()
    0.75
    """

    def _sums(self) -> Sequence[Sum]:
        return self._mean_of(retrieval.AVERAGE_PRECISION)


class PrecisionAtK(RetrievalMetric, kind="streameval.PrecisionAtK"):
    """Precision at k: the share of each query's first k places that hold a relevant candidate.

    Tied scores give the mean over their orders.

    Parameters
    ----------
    k : int
        The number of places, also for a query with fewer candidates.

    Examples
    --------
    >>> PrecisionAtK(k=2).update([[1, 0, 0, 1]], [[4, 3, 2, 1]]).result()
    0.5
    """

    k: int = field(default=10, kw_only=False)

    def _sums(self) -> Sequence[Sum]:
        return self._mean_of(retrieval.PRECISION)


class RecallAtK(RetrievalMetric, kind="streameval.RecallAtK"):
    """Recall at k: the share of each query's relevant candidates that lie in its first k places.

    Tied scores give the mean over their orders.

    Parameters
    ----------
    k : int
        The number of places.

    Examples
    --------
    >>> RecallAtK(k=2).update([[1, 0, 1, 0]], [[4, 2, 2, 1]]).result()
    0.75
    """

    k: int = field(default=10, kw_only=False)

    def _sums(self) -> Sequence[Sum]:
        return self._mean_of(retrieval.RECALL)
