"""Counts of the place that the true class takes among a row's scores."""

from dataclasses import dataclass

import numpy as np

from streameval.errors import refusal
from streameval.inputs.batch import Batch, weights
from streameval.inputs.form import Form
from streameval.inputs.labels import Labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import Classes, ScoreMeaning, class_scores, score_name
from streameval.kernels.outcomes import true_ranks
from streameval.states.base import Rows, Spec
from streameval.states.pairs import PairCounts
from streameval.storage import fields
from streameval.storage.fields import Tree


@dataclass(frozen=True)
class TrueRanks(Spec[PairCounts]):
    """Pairs of (the number of classes ahead of the truth, 0), which serve every k at once."""

    kind = "ranks"
    classes: Classes = None

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.SCORES})

    @property
    def meanings(self) -> list[ScoreMeaning]:
        return [ScoreMeaning(classes=self.classes)]

    def read(self, batch: Batch) -> Rows:
        name = score_name(batch)
        if batch.columns[name].values.ndim == 1:
            raise refusal(
                name, "has one value a row, but top-k accuracy needs a score for each class"
            )
        scores, _, truth = class_scores(batch, name, self.classes, -np.inf)
        ranks = true_ranks(scores, truth)
        return Labels(ranks), Labels(np.zeros_like(ranks)), weights(batch)

    def empty(self) -> PairCounts:
        return PairCounts()

    def load(self, tree: Tree, form: Form) -> PairCounts:
        state = PairCounts.load(tree, ("numbers", "numbers"))
        ranks, zeros = state.codes()
        width = fields.integer(form, "scores") if len(ranks) else 0
        fields.require(
            ((ranks >= 0) & (ranks < width) & (zeros == 0)).all(), "a rank is impossible"
        )
        return state
