"""The ways in which rows are read for a sample: with their cluster, or with their truth."""

from dataclasses import dataclass

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.errors import refusal
from streameval.inputs.batch import Batch, features, outputs, shared, weights
from streameval.inputs.column import MAX_COLUMNS
from streameval.inputs.form import Form
from streameval.inputs.labels import Labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import predicted_labels
from streameval.messages import remedy
from streameval.states.base import Rows, Spec
from streameval.states.sample import RowSample
from streameval.storage import fields
from streameval.storage.fields import Tree

CLUSTERED = frozenset({Need.FEATURES, Need.PREDICTED_LABELS})
MAX_SAMPLES = 10**8
MAX_REPEATS = 10**9  # so that sums of counts stay within 64 bits


@shared
def clustered_rows(batch: Batch) -> tuple[Floats, Labels, Ints | None]:
    """Return the features, the clusters, and how many times each row counts."""
    if "X" not in batch.columns:
        raise refusal("X", "is required")
    clusters = batch.columns.get("y_pred")
    if clusters is not None and clusters.values.ndim > batch.columns["X"].values.ndim:
        raise refusal(
            "X", "has one column and the labels have several" + remedy("the order is (X, labels)")
        )
    weight = weights(batch)
    if weight is not None and weight.max() > MAX_REPEATS:
        problem = f"a weight repeats its row, at most {MAX_REPEATS:,} times"
        batch.refuse("sample_weight", weight > MAX_REPEATS, problem)
    counts = None if weight is None else weight.astype(np.int64)
    return features(batch), predicted_labels(batch, None, True), counts


def saved_width(form: Form, aspect: str) -> int:
    """Return a number of columns from a loaded form, which is 0 if there were no rows."""
    return fields.integer(form, aspect, 0, MAX_COLUMNS) if aspect in form else 0


@dataclass(frozen=True)
class ClusterSample(Spec[RowSample]):
    """Features, with the clusters as strata."""

    kind = "cluster_sample"
    size: int

    @property
    def needs(self) -> frozenset[Need]:
        return CLUSTERED

    def read(self, batch: Batch) -> Rows:
        return clustered_rows(batch)

    def empty(self) -> RowSample:
        return RowSample(self.size, finds_repeats=True)

    def load(self, tree: Tree, form: Form) -> RowSample:
        return self.empty().restore(tree, saved_width(form, "features"), form.get("clusters"))


@dataclass(frozen=True)
class PredictionSample(Spec[RowSample]):
    """The number of outputs, the weight, the truth, the prediction and any features."""

    kind = "prediction_sample"
    size: int

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset(
            {Need.TRUE_VALUES, Need.PREDICTED_VALUES, Need.FEATURES, Need.OPTIONAL_FEATURES}
        )

    def read(self, batch: Batch) -> Rows:
        truth, weight = outputs(batch, "y_true"), weights(batch)
        columns = [
            np.full(batch.size, truth.size / batch.size),
            np.ones(batch.size) if weight is None else weight,
            truth,
            outputs(batch, "y_pred"),
        ]
        if "X" in batch.columns:
            columns.append(features(batch))
        else:
            batch.settle("features", 0)
        return np.column_stack(columns), None, None

    def empty(self) -> RowSample:
        return RowSample(self.size, finds_repeats=False)

    def load(self, tree: Tree, form: Form) -> RowSample:
        width = saved_width(form, "outputs")
        state = self.empty().restore(tree, 2 + 2 * width + saved_width(form, "features"), None)
        if (kept := state.kept()) and len(kept.values):
            is_sound = width and (kept.values[:, 0] == width).all() and kept.values[:, 1].min() >= 0
            fields.require(is_sound, "a sampled row is malformed")
        return state
