"""The confusion table that formulas read, and the base of the metrics on it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Never, Protocol, TypeVar, overload

import numpy as np

from streameval.arrays import Array, Floats, Ints
from streameval.errors import InputError, NoInterval
from streameval.inputs import parameters
from streameval.inputs.column import Label, kind_of
from streameval.inputs.form import Form
from streameval.kernels.outcomes import sum_outcomes
from streameval.messages import keyword
from streameval.metrics import doubts
from streameval.metrics.base import Interval, Metric
from streameval.metrics.intervals import trust
from streameval.metrics.intervals.counts import LimitArrays, as_pair, resampled
from streameval.metrics.paired.tables import PairedTables
from streameval.results.spread import Pairing
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.label_pairs import LabelPairs, ThresholdPairs
from streameval.states.pairs import Cells, PairCounts

R_co = TypeVar("R_co", covariant=True)

_RARE_LABELS = 4
_MAX_LIMITED_LABELS = 2_048  # each label's limits take whole tables, so the cost is quadratic


def _read_only(values: Array) -> Array:
    values.setflags(write=False)
    return values


def all_but_each(values: Floats) -> Floats:
    """Return the sum of the other values along the last axis, with no subtraction to cancel."""
    others = np.zeros(values.shape)
    others[..., 1:] = values[..., :-1].cumsum(axis=-1)
    others[..., :-1] += values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return others


class ConfusionTable:
    """Weighted counts of true against predicted labels, held as its occupied cells.

    The metrics of a suite share one table, so its arrays are read-only.

    Attributes
    ----------
    labels : tuple
        Every label that was true or predicted, sorted.
    true, predicted, weights : ndarray
        For each cell, the positions of its two labels in `labels`, and its count.
    tp, fp, fn : ndarray
        For each label, the rows in which it is true and predicted, only predicted, and
        only true.
    """

    def __init__(
        self, labels: Sequence[Label], true: Ints, predicted: Ints, weights: Floats
    ) -> None:
        self.labels = tuple(labels)
        self.true = true
        self.predicted = predicted
        self.weights = _read_only(weights)
        # Built-in formulas also take many resampled tables at once, one in each row.
        tables = np.ascontiguousarray(weights[None] if weights.ndim == 1 else weights)
        outcomes = sum_outcomes(true, predicted, tables, len(labels))
        _read_only(outcomes)
        outcomes = outcomes[:, 0] if weights.ndim == 1 else outcomes
        self.tp: Floats = outcomes[0]
        self.fp: Floats = outcomes[1]
        self.fn: Floats = outcomes[2]

    @cached_property
    def total(self) -> float:
        """The count of all rows."""
        return float(self.weights.sum())

    @cached_property
    def tn(self) -> Floats:
        """For each label, the rows in which it is neither true nor predicted."""
        return _read_only(np.maximum(all_but_each(self.tp + self.fn) - self.fp, 0.0))


def confusion_table(cells: Cells) -> ConfusionTable:
    """Put the two sides of pair counts on one list of labels, once for all who ask."""
    if cells.from_labels is None:
        labels = tuple(sorted({*cells.true_labels, *cells.predicted_labels}))
        true = positions_of(cells.true_labels, labels)[cells.true]
        predicted = positions_of(cells.predicted_labels, labels)[cells.predicted]
        cells.from_labels = labels, _read_only(true), _read_only(predicted)
    if cells.from_counts is None:
        labels, true, predicted = cells.from_labels
        cells.from_counts = ConfusionTable(labels, true, predicted, cells.weights.copy())
    table: ConfusionTable = cells.from_counts
    return table


def _with_empty_cells(table: ConfusionTable) -> tuple[Ints, Ints, Floats]:
    """Return the cells that have weight, then the empty ones in which a row would matter most.

    Those lie among the rarest labels, and on the diagonal. A label that was never true stays so.
    """
    size, seen = len(table.labels), table.weights > 0
    true, predicted = table.true[seen], table.predicted[seen]
    support = table.tp + table.fn
    present = np.argsort(support, kind="stable")[np.count_nonzero(support == 0) :]
    rare = np.arange(size)
    if size > 2 * _RARE_LABELS:
        seldom_predicted = np.argsort(table.tp + table.fp, kind="stable")[: _RARE_LABELS - 1]
        rare = np.unique([*present[:_RARE_LABELS], *seldom_predicted, present[-1]])
    among_rare = (rare[support[rare] > 0, None] * size + rare).ravel().tolist()
    wanted = np.array(list(dict.fromkeys(among_rare + (present * (size + 1)).tolist())))
    occupied = true * size + predicted  # in rising order
    empty = wanted[occupied.take(occupied.searchsorted(wanted), mode="clip") != wanted]
    return (
        np.concatenate([true, empty // size]),
        np.concatenate([predicted, empty % size]),
        np.concatenate([table.weights[seen], np.zeros(len(empty))]),
    )


def table_limits(
    table: ConfusionTable, formula: Callable[[ConfusionTable], Floats], level: float
) -> LimitArrays:
    """Resample a table of positive total for a formula that takes many tables at once."""
    true, predicted, counts = _with_empty_cells(table)
    low, high = resampled(
        lambda tables: formula(ConfusionTable(table.labels, true, predicted, tables)), counts, level
    )
    if np.count_nonzero(table.tp + table.fn) < max(2, len(table.labels)):
        # A score that a missing class pins to one value is unknown, not certain.
        low, high = np.where(low < high, [low, high], np.nan)
    return low, high


def by_label(labels: Iterable[Label], limits: LimitArrays) -> dict[Label, tuple[float, float]]:
    """Return {label: (low, high)}."""
    pairs = zip(limits[0].tolist(), limits[1].tolist(), strict=True)
    return dict(zip(labels, pairs, strict=True))


def no_interval(result: Any) -> Any:
    """Return limits of NaN in the shape of a result."""
    unknown = (math.nan, math.nan)
    return dict.fromkeys(result, unknown) if isinstance(result, dict) else unknown


def positions_of(
    wanted: Sequence[Label], labels: Sequence[Label], parameter: str = "labels"
) -> Ints:
    """Return where each wanted label is in `labels`, or -1. A label of another kind raises."""
    if wanted and labels and kind_of(wanted[0]) != kind_of(labels[0]):
        problem = f" has {kind_of(wanted[0])}, but the data has {kind_of(labels[0])}"
        raise InputError(keyword(f"{parameter}=") + problem)
    position = {label: index for index, label in enumerate(labels)}
    return np.array([position.get(label, -1) for label in wanted], np.int64)


def restricted(table: ConfusionTable, labels: Sequence[Label]) -> ConfusionTable:
    """Keep the rows whose truth and prediction are both among these labels, in their order."""
    positions_of(labels, table.labels)
    moved = positions_of(table.labels, labels)
    true, predicted = moved[table.true], moved[table.predicted]
    kept = (true >= 0) & (predicted >= 0)
    weights = np.ascontiguousarray(table.weights[..., kept])
    return ConfusionTable(labels, true[kept], predicted[kept], weights)


class LabelMetric(Metric[R_co]):
    """A metric on true and predicted labels.

    Parameters
    ----------
    threshold : float, optional
        Read scores, and predict the positive class where `score >= threshold`. The table
        then has the labels 0 and 1.
    pos_label : int or str, optional
        The positive label, 1 unless given.
    classes : sequence, optional
        The labels of the columns of per-class scores, 0 to k - 1 unless given.
    """

    threshold: float | None = None
    pos_label: Label | None = None
    classes: Sequence[Label] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            pos_label=parameters.optional_label("pos_label", self.pos_label),
            classes=parameters.optional_labels("classes", self.classes),
        )
        if self.threshold is not None:
            self._set(threshold=parameters.number("threshold", self.threshold))

    @cached_property
    def _pairs(self) -> Spec[PairCounts]:
        classes = None if self.classes is None else tuple(self.classes)
        if self.threshold is None:
            return LabelPairs(classes)
        if strangers := {*(getattr(self, "labels", None) or ())} - {0, 1}:
            problem = keyword("labels=") + f" has {strangers.pop()!r}, but with "
            rule = keyword("threshold=") + " the labels are 0 for negative and 1 for positive"
            raise InputError(problem + rule)
        return ThresholdPairs(self.threshold, self.pos_label, classes)

    def _specs(self) -> Iterable[Spec[Any]]:
        return [self._pairs]

    def _doubts(self, form: Form, pieces: Callable[[], Iterable[Bundle]]) -> Iterable[str | None]:
        yield from super()._doubts(form, pieces)
        if self.threshold is None and "labels" in form and self._pairs in self._layout.positions:
            known = self.classes or range(width if type(width := form.get("scores")) is int else 0)
            yield from doubts.of_label_sets((states[self._pairs] for states in pieces()), known)

    def _pairing(self, old: str, new: str) -> Pairing:
        return super()._pairing(old, new) if self._is_tabular else PairedTables(self, old, new)

    def _table(self, states: Bundle) -> ConfusionTable:
        return confusion_table(states[self._pairs].cells())


class _Formula(Protocol[R_co]):
    def formula(self, table: ConfusionTable, /) -> R_co: ...


class ConfusionMetric(LabelMetric[Any]):
    """Base class for a metric that is a formula over the confusion table.

    Write `formula`, and declare any parameters as annotated attributes. The metric then shares
    one table with the other label metrics of a suite. `interval()` calls the formula on
    resampled tables, whose counts are not whole numbers.

    Returns
    -------
    float or dict
        `result()` is what `formula` gives, and NaN with no rows.

    Examples
    --------
    >>> class ErrorRate(ConfusionMetric):
    ...     higher_is_better = False
    ...
    ...     def formula(self, table):
    ...         return table.fn.sum() / table.total
    >>> ErrorRate().update(["a", "b", "b", "c"], ["a", "b", "c", "c"]).result()
    0.25
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "formula" in vars(cls) and "_reader" not in vars(cls):
            cls._reader = LabelMetric._reader  # type: ignore[method-assign]  # not the old formula's

    @abstractmethod
    def formula(self, table: ConfusionTable) -> float | dict[Label, float]:
        """Return the result for a table whose total is positive."""

    # A float if the subclass's formula says so. Never catches a formula with no annotation.
    if TYPE_CHECKING:

        @overload
        def result(self: _Formula[Never]) -> Any: ...
        @overload
        def result(self: _Formula[float]) -> float: ...
        @overload
        def result(self) -> Any: ...
        def result(self) -> Any: ...

        @overload
        def interval(self: _Formula[Never], level: float = ...) -> Any: ...
        @overload
        def interval(self: _Formula[float], level: float = ...) -> Interval: ...
        @overload
        def interval(self, level: float = ...) -> Any: ...
        def interval(self, level: float = ...) -> Any: ...

    def _undefined(self, table: ConfusionTable) -> float | dict[Label, float]:
        """Return the result when there are no rows, or no weight."""
        return math.nan

    def _compute(self, states: Bundle) -> Any:
        table = self._table(states)
        result = self.formula(table) if table.total else self._undefined(table)
        if isinstance(result, dict):
            return {label: float(value) for label, value in result.items()}
        if np.ndim(result):
            raise InputError(
                f"{type(self).__name__}.formula must return a number or {{label: number}}"
            )
        return float(result)

    def _formula_of_each(self, tables: ConfusionTable, keys: Sequence[Label] | None) -> Floats:
        """Apply the formula to resampled tables one by one."""
        results = []
        for weights in tables.weights:
            cells = np.flatnonzero(weights)
            cells = cells[np.lexsort((tables.predicted[cells], tables.true[cells]))]
            true, predicted = tables.true[cells], tables.predicted[cells]
            result: Any = self.formula(
                ConfusionTable(tables.labels, true, predicted, weights[cells])
            )
            results.append(result if keys is None else [result.get(key, np.nan) for key in keys])
        return np.array(results, np.float64)

    def _limits(self, table: ConfusionTable, level: float) -> Any:
        """Return the interval for a table whose total is positive."""
        result = self.formula(table)
        keys = list(result) if isinstance(result, dict) else None
        if keys == []:
            return {}
        if keys and len(keys) > _MAX_LIMITED_LABELS:
            raise NoInterval(
                f"the interval of a formula by label is limited to {_MAX_LIMITED_LABELS:,} "
                f"labels, and {type(self).__name__} gives {len(keys):,}"
            )
        limits = table_limits(table, lambda tables: self._formula_of_each(tables, keys), level)
        return as_pair(limits) if keys is None else by_label(keys, limits)

    def _interval(self, states: Bundle, level: float) -> Any:
        table = self._table(states)
        return self._limits(table, level) if table.total else no_interval(self._undefined(table))

    def _doubt_of_limits(self, table: ConfusionTable) -> str | None:
        """Return why one number's `_limits` cannot be trusted. A formula may average classes."""
        return trust.of_classes(table.tp + table.fn)

    def _interval_doubts(self, states: Bundle) -> Mapping[Any, str]:
        table = self._table(states)
        return trust.of_whole(self._doubt_of_limits(table) if table.total else None)
