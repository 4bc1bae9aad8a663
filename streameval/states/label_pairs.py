"""The ways in which rows become pairs to count."""

from dataclasses import dataclass

import numpy as np

from streameval.inputs.batch import Batch, weights
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.labels import Labels, is_positive, true_labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import Classes, ScoreMeaning, positive_scores, predicted_labels
from streameval.states.base import Rows, Spec
from streameval.states.pairs import PairCounts
from streameval.storage import fields
from streameval.storage.fields import Tree


@dataclass(frozen=True)
class LabelPairs(Spec[PairCounts]):
    """True against predicted labels. Clusters are a label set of their own."""

    kind = "pairs"
    classes: Classes = None
    are_clusters: bool = False

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.PREDICTED_LABELS})

    @property
    def takes_any_label(self) -> bool:
        return True

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [ScoreMeaning(classes=self.classes)]

    def read(self, batch: Batch) -> Rows:
        truth = true_labels(batch)
        return truth, predicted_labels(batch, self.classes, self.are_clusters), weights(batch)

    def empty(self) -> PairCounts:
        return PairCounts()

    def load(self, tree: Tree, form: Form) -> PairCounts:
        predicted = form.get("clusters" if self.are_clusters else "labels")
        return PairCounts.load(tree, (form.get("labels"), predicted))


@dataclass(frozen=True)
class ThresholdPairs(Spec[PairCounts]):
    """Whether the truth is positive, against whether the score reaches the threshold."""

    kind = "pairs"
    threshold: float
    pos_label: Label | None = None
    classes: Classes = None

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.SCORES})

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [
            ScoreMeaning(self.pos_label, self.classes, threshold=self.threshold, may_be_binary=True)
        ]

    def read(self, batch: Batch) -> Rows:
        truth = is_positive(batch, self.pos_label)
        reached = positive_scores(batch, self.classes, self.pos_label, 0.0) >= self.threshold
        return Labels(truth.astype(np.int64)), Labels(reached.astype(np.int64)), weights(batch)

    def empty(self) -> PairCounts:
        return PairCounts()

    def load(self, tree: Tree, form: Form) -> PairCounts:
        state = PairCounts.load(tree, ("numbers", "numbers"))
        found = {*state.cells().true_labels, *state.cells().predicted_labels}
        fields.require(found <= {0, 1}, "a thresholded label is not 0 or 1")
        return state
