"""True and false positives and negatives: of each label, or of each multilabel row."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import InputError, warn
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.messages import keyword, remedy
from streameval.metrics.base import R_co
from streameval.metrics.classification.confusion import ConfusionTable, LabelMetric, positions_of
from streameval.metrics.intervals.counts import as_pair, resampled
from streameval.states.base import Spec
from streameval.states.bundle import Bundle
from streameval.states.multilabel import ColumnOutcomes, RowOutcomes, check_columns

ZeroDivision = Literal["warn"] | float


class Outcomes(NamedTuple):
    """Each chosen label's counts against the rest, along the last axis."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @staticmethod
    def of(table: ConfusionTable, labels: Sequence[Label]) -> "Outcomes":
        """Choose labels from a table. One that never came has only true negatives."""
        return Outcomes.at(table, positions_of(labels, table.labels))

    @staticmethod
    def at(table: ConfusionTable, positions: Ints) -> "Outcomes":
        """Choose labels by position, where -1 is one that never came."""
        counts = np.zeros((4, *table.tp.shape[:-1], len(table.labels) + 1))
        counts[..., :-1] = table.tp, table.fp, table.fn, table.tn
        counts[3, ..., -1] = table.weights.sum(axis=-1)
        return Outcomes(*counts[..., positions])

    def pooled(self) -> "Outcomes":
        """Add up the labels, for a micro average."""
        return Outcomes(*(values.sum(axis=-1, keepdims=True) for values in self))


# A table has the outcomes of all its labels.
Counts: TypeAlias = Outcomes | ConfusionTable


def checked_zero_division(value: ZeroDivision) -> ZeroDivision:
    """Accept scikit-learn's choices."""
    if isinstance(value, str):
        return parameters.choice("zero_division", value, "warn")
    if not isinstance(value, int | float | np.number) or (value not in (0, 1) and value == value):
        raise InputError(f'zero_division must be "warn", 0, 1 or NaN, not {value!r}')
    return float(value)


def stand_in(zero_division: ZeroDivision, name: str) -> float:
    """Return what an undefined score counts as."""
    if zero_division != "warn":
        return zero_division
    warn(f"{name} is undefined and counts as 0; choose with zero_division=")
    return 0.0


def divide(top: Floats, bottom: Floats, zero_division: ZeroDivision, name: str) -> Floats:
    """Divide, giving `zero_division` where the denominator is zero."""
    if np.count_nonzero(bottom) == bottom.size:
        return top / bottom
    fill = stand_in(zero_division, name)
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, fill), where=bottom != 0))


def weighted_mean(scores: Floats, weights: Floats) -> Floats:
    """Average along the last axis, leaving out NaN. Weights that are all zero count as equal."""
    defined = scores == scores
    weights = weights * defined
    weights = np.where(weights.any(axis=-1, keepdims=True), weights, defined)
    total = (np.where(defined, scores, 0.0) * weights).sum(axis=-1, keepdims=True)
    return divide(total, weights.sum(axis=-1, keepdims=True), math.nan, "")


class MultilabelMetric(LabelMetric[R_co]):
    """A label metric whose rows may also have any number of labels each.

    Parameters
    ----------
    multilabel : bool
        Truth and prediction have a column of 0 and 1 for each label, or with `threshold=`,
        the prediction has a column of scores. `classes=` names the columns.
    """

    _range = (0.0, 1.0)

    multilabel: bool = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(multilabel=parameters.flag("multilabel", self.multilabel))
        if self.multilabel and self.pos_label is not None:
            raise InputError(keyword("pos_label=") + " has no meaning with multilabel=True")

    @abstractmethod
    def _multilabel_specs(self) -> list[Any]:
        """Choose among `_label_spec` and `_row_spec`."""

    def _selection(self) -> Sequence[Label] | None:
        """Return the labels to score, or None for all."""
        return None

    def _specs(self) -> Iterable[Spec[Any]]:
        if not self.multilabel:
            return super()._specs()
        self._chosen_columns()
        return self._multilabel_specs()

    def _chosen_columns(self) -> tuple[int, ...] | None:
        if (labels := self._selection()) is None:
            return None
        if self.classes is not None:
            columns = tuple(positions_of(labels, self.classes).tolist())
        else:
            columns = tuple(-1 if isinstance(label, str) else label for label in labels)
        if min(columns) < 0:
            stranger = labels[columns.index(min(columns))]
            problem = keyword("labels=") + f" has {stranger!r}, which is no column"
            raise InputError(problem + remedy("see " + keyword("classes=")))
        return columns

    @cached_property
    def _label_spec(self) -> ColumnOutcomes:
        return ColumnOutcomes(self.threshold, tuple(self.classes or ()) or None)

    @cached_property
    def _row_spec(self) -> RowOutcomes:
        return RowOutcomes(self.threshold, self._label_spec.classes, self._chosen_columns())

    def _columns(self, states: Bundle) -> tuple[Sequence[Label], Outcomes]:
        """Return the chosen labels of multilabel rows, and their outcomes."""
        counts = states[self._label_spec].outcomes()
        labels = self._selection() or self.classes or range(counts.shape[1])
        if not counts.size:
            counts = np.zeros((4, len(labels)))
        elif columns := self._row_spec.columns:
            check_columns(columns, counts.shape[1])
            counts = counts[:, columns]
        return labels, Outcomes(*counts)

    def _rows(self, states: Bundle) -> tuple[Outcomes, Floats]:
        """Return the distinct outcomes that multilabel rows had, and the weight of each."""
        state = states[self._row_spec]
        return Outcomes(*RowOutcomes.outcomes(state).astype(np.float64)), state.cells().weights

    def _row_limits(
        self, states: Bundle, formula: Callable[[Outcomes, Floats], Floats], level: float
    ) -> tuple[float, float]:
        """Resample whole rows, since the labels of one row are not independent."""
        rows, weights = self._rows(states)
        if not weights.any():
            return math.nan, math.nan
        seen, weights = np.array(rows)[:, weights > 0], weights[weights > 0]
        # Rows of a typical size that are all right, or all wrong in either way, are possible.
        size = max(1.0, float(np.average(seen[:3].sum(axis=0), weights=weights)))
        extremes = np.vstack([size * np.eye(3), np.full(3, max(0.0, seen[:, 0].sum() - size))])
        rows = Outcomes(*np.hstack([seen, extremes]))
        counts = np.append(weights, np.zeros(3))
        return as_pair(resampled(lambda tables: formula(rows, tables), counts, level))
