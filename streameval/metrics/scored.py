"""The base of the metrics on the score histogram."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np

from streameval.errors import InputError, warn
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.base import Metric
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.histogram import UNLIMITED, Bins
from streameval.states.score_bins import ScoreBins

R_co = TypeVar("R_co", covariant=True)
T = TypeVar("T")

DEFAULT_BINS = 16_384
DEFAULT_BINS_EACH = 4_096
MAX_BINS = 2**28
MAX_THRESHOLDS = 2**20
WIDE_BOUNDS = 0.01


class Estimate(NamedTuple):
    """A value, and limits between which the exact value certainly lies."""

    value: float
    low: float
    high: float

    @staticmethod
    def within(value: float, low: float, high: float) -> "Estimate":
        """Widen limits in [0, 1] by more than their own rounding."""
        return Estimate(value, max(0.0, low - 1e-14), min(1.0, high + 1e-14))


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


class ScoreMetric(Metric[R_co]):
    """A metric on how scores rank the rows. Scores are never transformed.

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
    """

    pos_label: Label | None = None
    classes: Sequence[Label] | None = None
    multilabel: bool = False
    max_bins: int | Literal["auto"] | None = "auto"
    thresholds: Sequence[float] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            pos_label=parameters.optional_label("pos_label", self.pos_label),
            classes=parameters.optional_labels("classes", self.classes),
            multilabel=parameters.flag("multilabel", self.multilabel),
        )
        if self.multilabel and self.pos_label is not None:
            raise InputError("pos_label= has no meaning with multilabel=True")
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
        return ScoreBins(
            *limits, tuple(self.thresholds or ()), self.pos_label, classes, self.multilabel
        )

    def _specs(self) -> Iterable[Spec[Any]]:
        return [self._histogram]

    def _by_class(self, states: Bundle, formula: Callable[[Bins], T]) -> T | dict[Label, T]:
        """Apply a formula to the one column, or to each class's."""
        columns = states[self._histogram].columns()
        if len(columns) <= 1 and not self.multilabel:
            return formula(columns[0] if columns else Bins())
        classes: Sequence[Label] = self.classes or range(len(columns))
        if columns and len(classes) != len(columns):
            raise InputError(f"classes= names {len(classes)} labels for {len(columns)} columns")
        return dict(zip(classes, map(formula, columns or [Bins()] * len(classes)), strict=True))


class BoundedScore(ScoreMetric[Any]):
    """A number from the histogram, with bounds on the exact value.

    Parameters
    ----------
    average : {"macro", "weighted"} or None
        For per-class scores: the mean over the classes, the mean weighted by their
        support, or {label: score}.
    """

    _averages: ClassVar[tuple[str | None, ...]] = ("macro", "weighted", None)

    average: str | None = "macro"

    @abstractmethod
    def _estimate(self, bins: Bins) -> Estimate:
        """Score one column."""

    def _check_parameters(self) -> None:
        super()._check_parameters()
        parameters.choice("average", self.average, *self._averages)

    def _estimates(self, states: Bundle) -> Estimate | dict[Label, Estimate]:
        found = self._by_class(states, self._estimate)
        if isinstance(found, Estimate) or self.average is None:
            return found
        columns = states[self._histogram].columns()
        weights = np.array(
            [bins.positives.sum() if self.average == "weighted" else 1.0 for bins in columns]
        )
        if not weights.any():
            return UNDEFINED
        # An undefined class makes the macro average undefined, as in scikit-learn.
        table = np.array(list(found.values()))[weights > 0] * weights[weights > 0, None]
        return Estimate(*(float(column.sum() / weights[weights > 0].sum()) for column in table.T))

    def _compute(self, states: Bundle) -> Any:
        found = self._estimates(states)
        estimates = [found] if isinstance(found, Estimate) else list(found.values())
        if gaps := [high - low for _, low, high in estimates if high - low > WIDE_BOUNDS]:
            warn(
                f"{type(self).__name__} is only known to within {max(gaps):.2g}, as many scores "
                "share a bin; see bounds(), and pass finer thresholds=, a larger max_bins= "
                "or max_bins=None"
            )
        if isinstance(found, Estimate):
            return found.value
        return {label: estimate.value for label, estimate in found.items()}

    def bounds(self) -> Any:
        """Return (low, high), between which the exact value certainly lies.

        They are equal while no bin mixes different scores of both classes. With
        `average=None` and per-class scores, the result is {label: (low, high)}.
        """
        found = self._read(self._estimates)
        if isinstance(found, Estimate):
            return found.low, found.high
        return {label: (low, high) for label, (_, low, high) in found.items()}
