"""The base of the metrics on the score histogram."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from streameval.errors import InputError, warn
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.messages import keyword
from streameval.metrics.base import ADDED_LATER, Metric
from streameval.metrics.estimate import Estimate
from streameval.metrics.ranking.areas import roc_area
from streameval.metrics.shapes import Classes, Flag
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.histogram import MAX_BINS, UNLIMITED, Bins
from streameval.states.score_bins import ScoreBins

R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")

DEFAULT_BINS = 16_384
DEFAULT_BINS_EACH = 4_096
MAX_THRESHOLDS = 2**20


def widest(estimates: Iterable[Estimate]) -> float:
    """Return the largest distance between any estimate's bounds."""
    return max((high - low for _, low, high in estimates if high > low), default=0.0)


class ScoreMetric(Metric[R_co]):
    """A metric on how scores rank the rows.

    Parameters
    ----------
    pos_label : int or str, optional
        The positive label; every other is negative. Without it, truth is 0, 1 or -1.
        With per-class scores, it picks that class's column.
    classes : sequence, optional
        The labels of the columns of per-class scores, 0 to k - 1 unless given.
    multilabel : bool
        Truth and scores both have a column for each label.
    max_bins : int, "auto" or None
        The most bins to keep: by default 16,384, or 4,096 a class. None keeps every
        distinct score, which is exact.
    thresholds : sequence of float, optional
        Explicit bin edges, in place of `max_bins`.
    from_logits : bool
        Rank the softmax of per-class scores, which orders the rows otherwise than the logits
        do. One score a row, and each of a multilabel row, goes through a sigmoid.
    """

    pos_label: Label | None = None
    classes: Sequence[Label] | None = None
    multilabel: bool = False
    max_bins: int | Literal["auto"] | None = "auto"
    thresholds: Sequence[float] | None = None
    from_logits: bool = field(default=False, metadata=ADDED_LATER)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            pos_label=parameters.optional_label("pos_label", self.pos_label),
            classes=parameters.optional_labels("classes", self.classes),
            multilabel=parameters.flag("multilabel", self.multilabel),
            from_logits=parameters.flag("from_logits", self.from_logits),
        )
        if self.multilabel and self.pos_label is not None:
            raise InputError(keyword("pos_label=") + " has no meaning with multilabel=True")
        if self.max_bins not in (None, "auto"):
            self._set(max_bins=parameters.integer("max_bins", self.max_bins, 2, MAX_BINS))
        if self.thresholds is not None:
            given = parameters.sequence("thresholds", self.thresholds)
            if self.max_bins != "auto":
                raise InputError("pass max_bins= or thresholds=, not both")
            if len(given) > MAX_THRESHOLDS:
                raise InputError(f"thresholds is limited to {MAX_THRESHOLDS:,} edges")
            self._set(
                thresholds=sorted({parameters.number("each of thresholds", edge) for edge in given})
            )

    @cached_property
    def _histogram(self) -> ScoreBins:
        limits = (DEFAULT_BINS, DEFAULT_BINS_EACH)
        if self.max_bins != "auto":
            limits = (self.max_bins or UNLIMITED, self.max_bins or UNLIMITED)
        classes = None if self.classes is None else tuple(self.classes)
        edges = tuple(self.thresholds or ())
        return ScoreBins(*limits, edges, self.pos_label, classes, self.multilabel, self.from_logits)

    def _specs(self) -> Iterable[Spec[Any]]:
        return [self._histogram]

    def _gap(self, states: Bundle) -> float:
        """Return how far apart the result's bounds lie. For a curve, those of the ROC area."""
        return widest(map(roc_area, states[self._histogram].columns()))

    def _warn_of_bins(self, gap: float, advice: str) -> None:
        again = "" if self.thresholds else "evaluate with " + keyword("refine=True") + ", or "
        warn(
            f"{type(self).__name__} is only known to within {gap:.2g}, as many scores "
            f"share a bin; {advice}, and "
            + again
            + "pass finer thresholds=, a larger max_bins= or max_bins=None"
        )

    def _by_class(self, states: Bundle, formula: Callable[[Bins], T]) -> T | dict[Label, T]:
        """Apply a formula to the one column, or to each class's."""
        columns = states[self._histogram].columns()
        if len(columns) <= 1 and not self.multilabel:
            return formula(columns[0] if columns else Bins())
        classes: Sequence[Label] = self.classes or range(len(columns))
        return dict(zip(classes, map(formula, columns or [Bins()] * len(classes)), strict=True))

    def _named_numbers(
        self, states: Bundle, numbers: Callable[[Bins], Mapping[str, float]]
    ) -> Mapping[Any, float]:
        """Return a column's numbers by name, after its label if there are several columns."""
        found = self._by_class(states, lambda bins: tuple(numbers(bins).items()))
        if not isinstance(found, dict):
            return dict(found)
        return {f"{label}, {name}": value for label in found for name, value in found[label]}


class ColumnMetric(ScoreMetric[Any], Generic[R_co, Classes, Flag]):
    """A result for each column of scores, typed as one unless a parameter tells of several."""

    if TYPE_CHECKING:
        classes: Classes = None  # type: ignore[assignment]
        multilabel: Flag = False  # type: ignore[assignment]

        @overload
        def result(self: "ColumnMetric[T, None, Literal[False]]") -> T: ...
        @overload
        def result(self) -> Any: ...
        def result(self) -> Any: ...
