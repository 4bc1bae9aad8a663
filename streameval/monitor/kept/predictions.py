"""Predictions as a distribution, which needs no truth."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from streameval.arrays import NO_FLOATS, Floats, Mask
from streameval.inputs.batch import Batch, numbers, shared, weights
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.labels import Labels, labels
from streameval.inputs.needs import PREDICTION, Need
from streameval.inputs.scores import ScoreMeaning, are_binary, filled_scores, score_name
from streameval.states.base import Rows, Spec, State
from streameval.states.histogram import Binning, Histogram
from streameval.states.journal import remember
from streameval.states.sums.exact import Sum
from streameval.states.sums.terms import Term
from streameval.storage import fields
from streameval.storage.fields import Tree

MAX_BINS = 1024
_BINNING = Binning(MAX_BINS, MAX_BINS, NO_FLOATS)
_LARGEST = 1e300  # a logit may be infinite, and a bin may not


@dataclass(frozen=True)
class Output:
    """What a monitor's metrics take the model's output to be."""

    needs: frozenset[Need]  # all the metrics', so that the states take the same calls
    meaning: ScoreMeaning

    @staticmethod
    def of(specs: Sequence[Spec[State]]) -> "Output":
        """Gather what any of the specs says."""
        needs = frozenset().union(*(spec.needs for spec in specs))
        all_meanings = [meaning for spec in specs for meaning in spec.meanings]
        meaning = ScoreMeaning(
            next((m.pos_label for m in all_meanings if m.pos_label is not None), None),
            next((m.classes for m in all_meanings if m.classes), None),
            any(m.from_logits for m in all_meanings),
            multilabel=any(m.multilabel for m in all_meanings),
        )
        return Output(needs, meaning)

    @property
    def is_read(self) -> bool:
        """Whether any metric reads a prediction, as `Mean` does not."""
        return bool(self.needs & (PREDICTION | {Need.SCORES}))

    @property
    def is_class(self) -> bool:
        """Whether the model picks one class for each row."""
        return not (Need.PREDICTED_VALUES in self.needs or self.meaning.multilabel)

    def classes(self, keys: Sequence[Label] | None, width: int) -> Sequence[Label]:
        """Name the columns of per-class scores."""
        given = self.meaning.classes
        return keys or (given if given and len(given) == width else range(width))

    def positive(self, keys: Sequence[Label] | None, width: int) -> Label:
        """Return the label that a binary classifier's score stands for."""
        if self.meaning.pos_label is not None:
            return self.meaning.pos_label
        if keys and self.meaning.classes:
            return self.meaning.classes[-1]
        return 1 if width == 1 or (keys and are_binary(keys)) else self.classes(keys, width)[-1]


class Summary(NamedTuple):
    """A number for each row or else a label, and for a binary classifier, whether it said yes."""

    numbers: Floats | None = None
    labels: Labels | None = None
    positive: Label | None = None
    says_yes: Mask | None = None


@shared
def summary(batch: Batch, output: Output) -> Summary:
    """Read predictions that the metrics have accepted. It refuses nothing that they take."""
    name = score_name(batch)
    if not output.is_class:
        name = "y_pred" if Need.PREDICTED_VALUES in output.needs else name
        values = numbers(batch, name).clip(-_LARGEST, _LARGEST).reshape(batch.size, -1)
        return Summary(values.mean(axis=1))
    column = batch.columns[name]
    width = column.values.size // batch.size
    if Need.SCORES not in output.needs or width > 2:
        return Summary(labels=_predicted(batch, output))
    positive = output.positive(column.keys, width)
    if column.values.ndim == 1:
        scores = numbers(batch, name).clip(-_LARGEST, _LARGEST)
    else:
        omitted = -_LARGEST if output.meaning.from_logits else 0.0
        table = filled_scores(batch, name, omitted).astype(np.float64).clip(-_LARGEST, _LARGEST)
        is_own = np.array([label == positive for label in output.classes(column.keys, width)])
        scores = table[:, is_own].sum(axis=1)
        if output.meaning.from_logits:
            scores -= table[:, ~is_own].sum(axis=1)
    if Need.PREDICTED_LABELS not in output.needs:
        return Summary(scores, None, positive)
    return Summary(scores, None, positive, _predicted(batch, output).positions_in([positive]) == 0)


def _predicted(batch: Batch, output: Output) -> Labels:
    name = "y_pred" if "y_pred" in batch.columns else "y_score"
    name = name if Need.PREDICTED_LABELS in output.needs else score_name(batch)
    column = batch.columns[name]
    if column.values.ndim == 1:
        return labels(batch, name)
    best = filled_scores(batch, name, -np.inf).argmax(axis=1)
    return Labels.chosen(output.classes(column.keys, column.values.shape[1]), best)


class SomeScores(Histogram):
    """A histogram that may lack rows: those with no one number, or from before it was kept."""

    __slots__ = ()

    def add(self, rows: Rows) -> None:
        if rows[0] is not None:
            super().add(rows)

    def could_hold(self, count: int) -> bool:
        return True


@dataclass(frozen=True)
class PredictedNumbers(Spec[SomeScores]):
    """Scores or predicted values. The positives are the rows with a positive predicted label."""

    kind = "predicted_numbers"
    output: Output

    @property
    def needs(self) -> frozenset[Need]:
        return self.output.needs

    def read(self, batch: Batch) -> Rows:
        found = summary(batch, self.output)
        sides = np.zeros(batch.size, bool) if found.says_yes is None else found.says_yes
        return (None,) if found.numbers is None else (found.numbers, sides, weights(batch))

    def empty(self) -> SomeScores:
        return SomeScores(_BINNING)

    def load(self, tree: Tree, form: Form) -> SomeScores:
        return SomeScores.load(tree, _BINNING, 1)


@dataclass(frozen=True)
class LabelledScores(PredictedNumbers):
    """A binary classifier's scores. The positives are the rows with a positive truth."""

    kind = "labelled_scores"

    def read(self, batch: Batch) -> Rows:
        found, truth = summary(batch, self.output), batch.columns["y_true"]
        if found.positive is None or truth.values.ndim > 1:
            return (None,)
        came = labels(batch, "y_true").positions_in([found.positive]) == 0
        return found.numbers, came, weights(batch)


class LabelCounts(State):
    """How many rows have each label."""

    __slots__ = ("counts",)

    def __init__(self, counts: dict[Label, int] | None = None) -> None:
        self.counts = Counter(counts)

    def add(self, rows: Rows) -> None:
        if (found := rows[0]) is not None:
            codes, counts = (part.tolist() for part in np.unique(found.codes, return_counts=True))
            names = codes if found.names is None else [found.names[code] for code in codes]
            self.merge(type(self)(dict(zip(names, counts, strict=True))))

    def merge(self, other: Self) -> None:
        if other.counts:
            remember(self)
            self.counts = self.counts.copy()
            self.counts.update(other.counts)

    def dump(self) -> Tree:
        names = sorted(self.counts)
        return {"labels": names, "counts": np.array([self.counts[n] for n in names], np.int64)}


@dataclass(frozen=True)
class PredictedLabels(Spec[LabelCounts]):
    """The predicted labels of a model that gives no one number a row."""

    kind = "predicted_labels"
    output: Output

    @property
    def needs(self) -> frozenset[Need]:
        return self.output.needs

    def read(self, batch: Batch) -> Rows:
        return (summary(batch, self.output).labels,)

    def empty(self) -> LabelCounts:
        return LabelCounts()

    def load(self, tree: Tree, form: Form) -> LabelCounts:
        names = fields.field(tree, "labels", list)
        counts = fields.integers(tree, "counts", len(names))
        fields.require({*map(type, names)} in (set(), {int}, {str}), "the labels are mixed")
        fields.require((counts > 0).all(), "a label has no rows")
        return LabelCounts(dict(zip(names, counts.tolist(), strict=True)))


@dataclass(frozen=True)
class _Weight(Term):
    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    @property
    def is_signed(self) -> bool:
        return False

    def width(self, form: Form) -> int:
        return 1

    def compute(self, batch: Batch) -> Floats:
        weight = weights(batch)
        return np.ones(batch.size) if weight is None else weight


# With the sum of the weights, it says how many unweighted rows would be as noisy.
SQUARED_WEIGHT = Sum((_Weight(),))
