"""The way in which scores and their truth enter a histogram."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streameval.inputs.batch import Batch, weights
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.labels import indicators, is_positive, settle_indicators
from streameval.inputs.needs import Need
from streameval.inputs.scores import (
    Classes,
    ScoreMeaning,
    class_scores,
    indicator_scores,
    is_binary,
    positive_scores,
    score_name,
)
from streameval.states.base import Rows, Spec
from streameval.states.histogram import Binning, Histogram
from streameval.states.sums.logits import with_probabilities
from streameval.storage.fields import Tree


@dataclass(frozen=True)
class ScoreBins(Spec[Histogram]):
    """One column for a positive label, or one for each class against the rest."""

    kind = "histogram"
    max_bins: int
    max_bins_each: int
    edges: tuple[float, ...] = ()
    pos_label: Label | None = None
    classes: Classes = None
    multilabel: bool = False
    from_logits: bool = False

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.SCORES, *[Need.INDICATORS] * self.multilabel})

    @cached_property
    def _binning(self) -> Binning:
        return Binning(self.max_bins, self.max_bins_each, np.array(self.edges, np.float64))

    def limit(self, columns: int) -> int:
        """Return the most bins that each of so many columns may have."""
        return self._binning.limit(columns)

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [
            ScoreMeaning(
                self.pos_label, self.classes, self.from_logits, None, self.multilabel, True
            )
        ]

    def read(self, batch: Batch) -> Rows:
        if self.from_logits:
            batch = with_probabilities(batch, self.multilabel)
        if self.multilabel:
            settle_indicators(batch, "y_true", self.classes)
            return indicator_scores(batch), indicators(batch, "y_true"), weights(batch)
        if is_binary(batch, self.classes, self.pos_label):
            positive = is_positive(batch, self.pos_label)
            scores = positive_scores(batch, self.classes, self.pos_label, 0.0)
            if self.pos_label is None:
                batch.settle("scores", 1)
            return scores, positive, weights(batch)
        scores, classes, truth = class_scores(batch, score_name(batch), self.classes, 0.0)
        return scores, truth[:, None] == np.arange(len(classes)), weights(batch)

    def empty(self) -> Histogram:
        return Histogram(self._binning)

    def width(self, form: Form) -> int | str | None:
        """Return how many columns there are, for input of this form."""
        width = form.get("indicators") if self.multilabel else form.get("scores")
        if self.pos_label is not None:
            width = 1
        elif self.classes and width != len(self.classes) and (width != 1 or self.multilabel):
            width = None
        return width

    def load(self, tree: Tree, form: Form) -> Histogram:
        return Histogram.load(tree, self._binning, self.width(form))
