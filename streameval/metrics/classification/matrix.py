"""The confusion matrix."""

import heapq
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from streameval.arrays import Array
from streameval.errors import StreamEvalError
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.classification.confusion import ConfusionTable, LabelMetric, restricted
from streameval.results.markup import Cell, Table, in_notebook
from streameval.results.text import count_text, label_text, printable
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS

MAX_DENSE_LABELS = 2**14  # 2 GiB of counts
_MAX_PRINTED_LABELS = 30
_AS_AN_ARRAY = {"shape", "dtype", "T", "ravel", "flatten", "reshape", "tolist", "astype"}
_AS_AN_ARRAY |= {"sum", "max", "min", "diagonal", "trace"}


class Matrix:
    """The result of `ConfusionMatrix`: true labels in rows, predicted labels in columns.

    It stands in for the array `counts`: `matrix[1, 0]` goes by position, and `ravel()`,
    `sum(axis=1)` and `np.asarray` work. Printing gives a labelled table.

    Attributes
    ----------
    labels : list
        The label of each row and column.
    """

    def __init__(self, table: ConfusionTable, whole: bool) -> None:
        self.labels = list(table.labels)
        self._table = table
        self._values = table.weights.astype(np.int64) if whole else table.weights

    @cached_property
    def counts(self) -> Array:
        """The dense matrix, normalised if asked. Integers, unless a weight was fractional."""
        if len(self.labels) > MAX_DENSE_LABELS:
            raise StreamEvalError(
                f"a dense matrix is limited to {MAX_DENSE_LABELS:,} labels and this one has "
                f"{len(self.labels):,}; use to_dict(), or select some with labels="
            )
        return self._corner(len(self.labels))

    def to_dict(self) -> dict[tuple[Label, Label], float]:
        """Return {(true, predicted): count} for the occupied cells, at any size."""
        table, labels = self._table, self.labels
        cells = zip(
            table.true.tolist(), table.predicted.tolist(), self._values.tolist(), strict=True
        )
        return {
            (labels[true], labels[predicted]): value for true, predicted, value in cells if value
        }

    def _corner(self, size: int) -> Array:
        true, predicted = self._table.true, self._table.predicted
        inside = (true < size) & (predicted < size)
        dense = np.zeros((size, size), self._values.dtype)
        dense[true[inside], predicted[inside]] = self._values[inside]
        return dense

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.counts, dtype, copy=copy)

    def __getitem__(self, positions: Any) -> Any:
        return self.counts[positions]

    def __len__(self) -> int:
        return len(self.labels)

    def __bool__(self) -> bool:
        return True  # as any result is, though it has a length

    def __getattr__(self, name: str) -> Any:
        if name not in _AS_AN_ARRAY:
            raise AttributeError(f"a Matrix has no attribute {name!r}; its counts are an array")
        return (len(self),) * 2 if name == "shape" else getattr(self.counts, name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Matrix):
            return NotImplemented
        return self.labels == other.labels and self.to_dict() == other.to_dict()

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        names = [printable(label) for label in self.labels[:_MAX_PRINTED_LABELS]]
        style = "d" if self._values.dtype.kind == "i" else ".6g"
        rows = [["true \\ predicted", *names]] + [
            [name, *(format(value, style) for value in values)]
            for name, values in zip(names, self._corner(len(names)).tolist(), strict=True)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
        if len(self.labels) > len(names):
            lines.append(f"(the first {len(names)} of {len(self.labels):,} labels)")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return in_notebook(self._as_table("", 0))

    def _as_table(self, title: str, _limit: int) -> Table:
        if len(self.labels) > _MAX_PRINTED_LABELS:
            return self._largest_confusions(title)
        names, most = list(map(label_text, self.labels)), self.counts.max(initial=0) or 1
        rows = [[Cell(count_text(n), shade=n / most) for n in row] for row in self.counts.tolist()]
        return Table(["true \\ predicted", *names], list(zip(names, rows, strict=True)), title)

    def _largest_confusions(self, title: str) -> Table:
        wrong = [(cell, count) for cell, count in self.to_dict().items() if cell[0] != cell[1]]
        largest = heapq.nlargest(_MAX_PRINTED_LABELS, wrong, key=lambda confusion: confusion[1])
        rows = [
            (label_text(true), [Cell(label_text(predicted)), Cell(count_text(count))])
            for (true, predicted), count in largest
        ]
        among = f"among {len(self.labels):,} labels"
        note = f"The largest {len(rows)} of {len(wrong):,} confusions {among}."
        return Table(["true", "predicted", "value"], rows, title, note)


class ConfusionMatrix(LabelMetric[Matrix]):
    """Confusion matrix: counts of true against predicted labels.

    It grows as labels appear. Exact, in memory proportional to the occupied cells.

    Parameters
    ----------
    labels : sequence, optional
        The rows and columns to show, in order. All that came, unless given.
    normalize : {"true", "pred", "all"}, optional
        Divide by each row's sum, by each column's, or by the total.

    Returns
    -------
    Matrix
        `result()` has the `labels` and their `counts`, with the truth in rows.

    Examples
    --------
    >>> matrix = ConfusionMatrix().update(["cat", "cat", "dog"], ["cat", "dog", "dog"]).result()
    >>> matrix.labels, matrix.counts.tolist()
    (['cat', 'dog'], [[1, 1], [0, 1]])
    """

    higher_is_better: ClassVar[bool | None] = None
    _is_tabular: ClassVar[bool] = True

    labels: Sequence[Label] | None = None
    normalize: Literal["true", "pred", "all"] | None = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            labels=parameters.optional_labels("labels", self.labels),
            normalize=parameters.choice("normalize", self.normalize, "true", "pred", "all", None),
        )

    def _compute(self, states: Bundle) -> Matrix:
        table = self._table(states)
        shown = restricted(table, self.labels) if self.labels else table
        labels, true, predicted, weights = shown.labels, shown.true, shown.predicted, shown.weights
        if self.normalize:
            within = {"true": true, "pred": predicted, "all": np.zeros_like(true)}[self.normalize]
            totals = np.bincount(within, weights)[within]
            weights = np.divide(weights, totals, out=np.zeros(len(weights)), where=totals > 0)
        whole = not self.normalize and not states[ROWS].fractional and table.total < 2**62
        return Matrix(ConfusionTable(labels, true, predicted, weights), whole)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        cells = self._compute(states).to_dict()
        return {f"{true}, {predicted}": value for (true, predicted), value in cells.items()}
