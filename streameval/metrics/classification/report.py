"""Precision, recall and F1 for each label, laid out as scikit-learn does."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.arrays import Floats
from streameval.errors import InputError
from streameval.inputs import parameters
from streameval.inputs.column import Label
from streameval.metrics.classification.confusion import LabelMetric
from streameval.metrics.classification.outcomes import (
    Outcomes,
    ZeroDivision,
    checked_zero_division,
    divide,
    weighted_mean,
)
from streameval.results.markup import Cell, Table, in_notebook
from streameval.results.tables import NOTEBOOK_ROWS
from streameval.results.text import cut_note, label_text, printable
from streameval.states.bundle import Bundle
from streameval.states.tally import ROWS

HEADINGS = ("precision", "recall", "f1-score", "support")


class Line(NamedTuple):
    """A label's line of a report, or that of an average."""

    name: str
    scores: tuple[float, ...]  # precision, recall and F1, or accuracy alone
    support: float


class Report:
    """The result of `ClassificationReport`. Print it, or call `to_dict()`."""

    def __init__(
        self, classes: Sequence[Any], summary: Sequence[Any], digits: int, whole: bool
    ) -> None:
        self._classes = [Line(*line) for line in classes]
        self._summary = [Line(*line) for line in summary]
        self._digits = digits
        self._whole = whole

    def __reduce__(self) -> tuple[Any, ...]:
        lines = ([*map(tuple, lines)] for lines in (self._classes, self._summary))
        return Report, (*lines, self._digits, self._whole)

    def to_dict(self) -> dict[str, Any]:
        """Return the report in the shape of scikit-learn's `output_dict`."""
        lines = [*self._classes, *self._summary]
        if len({line.name for line in lines}) < len(lines):
            raise InputError(
                "a label has the name of another line of the report; pass target_names="
            )
        return {
            name: scores[0]
            if len(scores) == 1
            else dict(zip(HEADINGS, (*scores, support), strict=True))
            for name, scores, support in lines
        }

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Report):
            return NotImplemented
        return repr(self._classes + self._summary) == repr(other._classes + other._summary)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        names = [printable(line.name) for line in self._classes]
        width = max(len("weighted avg"), self._digits, *map(len, names))

        def layout(name: str, cells: Sequence[object]) -> str:
            return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

        def block(lines: list[Line]) -> str:
            return "".join(layout(printable(line.name), self._cells(line)) for line in lines)

        return "\n".join([layout("", HEADINGS), block(self._classes), block(self._summary)])

    def _repr_html_(self) -> str:
        return in_notebook(self._as_table("", NOTEBOOK_ROWS))

    def _as_table(self, title: str, limit: int) -> Table:
        rows = [
            (label_text(line.name), [Cell(str(cell)) for cell in self._cells(line)])
            for line in (*self._classes[:limit], *self._summary)
        ]
        note = cut_note("first", limit, len(self._classes), "labels")
        return Table(["label", *HEADINGS], rows, title, note)

    def _cells(self, line: Line) -> list[object]:
        scores = [f"{score:.{self._digits}f}" for score in line.scores]
        support = int(line.support) if self._whole else float(f"{line.support:.12g}")
        return [*[""] * (3 - len(scores)), *scores, support]


class ClassificationReport(LabelMetric[Report]):
    """Classification report: each label's precision, recall, F1 and support, with averages.

    Exact, in memory proportional to the occupied cells of the confusion table.

    Parameters
    ----------
    labels : sequence, optional
        The labels to show, in order. All that came, unless given.
    target_names : sequence of str, optional
        A name to show for each label.
    digits : int
        Decimals when printed.
    zero_division : {"warn", 0, 1, nan}
        The score of a label whose denominator is zero. "warn" gives 0 and a warning.

    Returns
    -------
    Report
        `result()` prints as a table, and has `to_dict()`.

    Examples
    --------
    >>> report = ClassificationReport().update([0, 1, 1, 1], [0, 0, 1, 1]).result()
    >>> report.to_dict()["0"]
    {'precision': 0.5, 'recall': 1.0, 'f1-score': 0.6666666666666666, 'support': 1.0}
    """

    higher_is_better: ClassVar[bool | None] = None
    _is_tabular: ClassVar[bool] = True

    labels: Sequence[Label] | None = None
    target_names: Sequence[str] | None = None
    digits: int = 2
    zero_division: ZeroDivision = "warn"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._set(
            labels=parameters.optional_labels("labels", self.labels),
            digits=parameters.integer("digits", self.digits, 0, 17),
            zero_division=checked_zero_division(self.zero_division),
        )
        if self.target_names is not None:
            self._set(
                target_names=tuple(map(str, parameters.sequence("target_names", self.target_names)))
            )

    def _scores(self, counts: Outcomes, defined: bool) -> list[Floats]:
        tp, fp, fn, _ = counts
        ratios = {
            "precision": (tp, tp + fp),
            "recall": (tp, tp + fn),
            "F1": (2 * tp, 2 * tp + fp + fn),
        }
        zero_division = self.zero_division if defined else math.nan
        return [divide(*ratio, zero_division, name) for name, ratio in ratios.items()]

    def _compute(self, states: Bundle) -> Report:
        table = self._table(states)
        labels = self.labels or table.labels
        names = (self.target_names if labels else None) or [str(label) for label in labels]
        if len(names) != len(labels):
            raise InputError(
                f"target_names has {len(names)} names for {len(labels)} labels; pass labels="
            )
        counts = Outcomes.of(table, labels)
        scores, support = self._scores(counts, table.total > 0), counts.tp + counts.fn
        by_label = map(tuple, np.column_stack(scores).tolist())
        classes = list(map(Line, names, by_label, support.tolist()))
        total = float(support.sum())
        micro = tuple(float(score[0]) for score in self._scores(counts.pooled(), table.total > 0))
        covers_all = set(labels) >= set(table.labels)
        macro, weighted = (
            tuple(weighted_mean(score, weights).item() for score in scores)
            for weights in (np.ones(1), support)
        )
        summary = [
            Line("accuracy", micro[2:], total) if covers_all else Line("micro avg", micro, total),
            Line("macro avg", macro, total),
            Line("weighted avg", weighted, total),
        ]
        return Report(classes, summary, self.digits, whole=not states[ROWS].fractional)

    def _numbers(self, states: Bundle) -> Mapping[Any, float]:
        numbers: dict[str, float] = {}
        for name, line in self._compute(states).to_dict().items():
            cells = line.items() if isinstance(line, dict) else [(None, line)]
            numbers |= {
                f"{name}, {heading}" if heading else name: value for heading, value in cells
            }
        return numbers
