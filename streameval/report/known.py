"""What the metrics' states tell of the rows, beyond the metrics' own results."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from streameval.metrics.classification.confusion import ConfusionTable, LabelMetric
from streameval.metrics.classification.outcomes import Outcomes
from streameval.metrics.clustering.contingency import ContingencyMetric
from streameval.metrics.ranking.base import ScoreMetric
from streameval.report.naming import formula_of
from streameval.results.reading import Reading
from streameval.results.text import label_text
from streameval.states.bundle import Bundle
from streameval.states.histogram import Bins
from streameval.states.pairs import Cells
from streameval.states.tally import ROWS
from streameval.states.units import UnitStates


class Decisions(NamedTuple):
    """A two-class model's counts at one threshold. With weights, they are sums of weights."""

    found: float
    false_alarms: float
    positives: float
    negatives: float

    @property
    def flagged(self) -> float:
        """The rows that are predicted positive."""
        return self.found + self.false_alarms


class Known:
    """The states of those metrics that hold the most rows. What none of them keeps is None.

    Parameters
    ----------
    whole : Known, optional
        For a group or a window, the same over all rows, which decides the positive class.
    """

    def __init__(self, metrics: Iterable[Reading], whole: "Known | None" = None) -> None:
        metrics = list(metrics)
        self.rows = max((metric.count for metric in metrics), default=0)
        self.metrics = [metric for metric in metrics if metric.count == self.rows]
        self._whole = whole or self

    def each(self, kind: Any) -> Iterator[tuple[Any, Bundle]]:
        """Yield the metrics of a kind, with their states."""
        for metric in self.metrics:
            if isinstance(formula := formula_of(metric), kind):
                yield formula, metric.states

    def _single_label(self, kind: Any) -> list[tuple[Any, Bundle]]:
        return [each for each in self.each(kind) if not getattr(each[0], "multilabel", False)]

    @cached_property
    def _on_labels(self) -> list[tuple[Any, Bundle]]:
        """The label metrics that share the first one's table."""
        found = self._single_label(LabelMetric)
        return [each for each in found if each[0]._pairs == found[0][0]._pairs]

    @cached_property
    def table(self) -> ConfusionTable | None:
        """True against predicted labels."""
        table = next((metric._table(states) for metric, states in self._on_labels), None)
        return table if table is not None and table.total else None

    @property
    def threshold(self) -> float | None:
        """The score from which the table counts a row as predicted positive."""
        return next((metric.threshold for metric, _ in self._on_labels), None)

    @cached_property
    def _pos_label(self) -> Any:
        metrics = self._on_labels or self._single_label(ScoreMetric)
        return next((m.pos_label for m, _ in metrics if m.pos_label is not None), None)

    @cached_property
    def positive(self) -> Any:
        """The positive label of a task with two classes."""
        label = 1 if self._pos_label is None else self._pos_label
        if self.table is None or self.threshold is not None:
            return label if self.table is not None or self.scores is not None else None
        labels = {*self.table.labels, label}
        is_usual = self._pos_label is not None or labels <= {0, 1} or labels <= {-1, 1}
        return label if is_usual and len(labels) <= 2 else None

    def class_name(self, label: Any) -> str:
        """Name a label of the table, which after a threshold has only 0 and 1."""
        if self.threshold is None or self._pos_label is None:
            return label_text(label)
        return ("" if label else "not ") + label_text(self._pos_label)

    @cached_property
    def scores(self) -> Bins | None:
        """The histogram of the positive class's scores."""
        wanted = 1 if self._pos_label is None else self._pos_label
        for metric, states in self._single_label(ScoreMetric):
            columns: list[Bins] = states[metric._histogram].columns()
            own = 1 if metric.pos_label is None else metric.pos_label
            labels = [own] if len(columns) == 1 else list(metric.classes or range(len(columns)))
            if len(columns) in (1, 2) and wanted in labels and len(columns[0].low):
                return columns[labels.index(wanted)]
        return None

    @cached_property
    def decisions(self) -> Decisions | None:
        """How the predictions of a task with two classes fared."""
        if self.table is None or (label := self._whole.positive) is None:
            return None
        counts = Outcomes.of(self.table, [label if self.threshold is None else 1])
        tp, fp, fn, tn = (float(count[0]) for count in counts)
        return Decisions(tp, fp, tp + fn, fp + tn)

    @cached_property
    def sides(self) -> tuple[float, float] | None:
        """The positive rows and the negative ones."""
        if self.decisions:
            return self.decisions.positives, self.decisions.negatives
        if self.scores is None or self._whole.positive is None:
            return None
        return float(self.scores.positives.sum()), float(self.scores.negatives.sum())

    @property
    def is_fractional(self) -> bool:
        """Whether some weight is no whole number."""
        return any(metric.states[ROWS].fractional for metric in self.metrics)

    @property
    def counts_have_intervals(self) -> bool:
        """Whether a share of the counts is one of independent rows."""
        return not (self.is_fractional or self.is_by_unit)

    @property
    def is_by_unit(self) -> bool:
        """Whether rows belong together, as one user's do."""
        return any(isinstance(metric.states, UnitStates) for metric in self.metrics)

    @cached_property
    def contingency(self) -> Cells | None:
        """True classes against clusters."""
        for metric, states in self.each(ContingencyMetric):
            cells: Cells = states[next(iter(metric._specs()))].cells()
            return cells if cells.weights.any() else None
        return None
