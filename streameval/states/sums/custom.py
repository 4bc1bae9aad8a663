"""Terms that users write."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streameval.arrays import Array, Floats
from streameval.errors import InputError
from streameval.inputs.batch import Batch, numbers, outputs, width_of
from streameval.inputs.form import Form
from streameval.inputs.labels import true_labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import score_name
from streameval.messages import keyword
from streameval.states.sums.terms import Term, row_means


@dataclass(frozen=True)
class CustomTerm(Term):
    """One number a row from a user's function. Equal identities stand for equal functions."""

    identity: Hashable
    reads_scores: bool
    function: Callable[[Array, Floats], Any] = field(compare=False, repr=False)

    @property
    def checks_arguments_apart(self) -> bool:
        return False

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset({Need.TRUE_LABELS, Need.SCORES}) if self.reads_scores else super().needs

    @property
    def name(self) -> str:
        return self.function.__qualname__

    def width(self, form: Form) -> int:
        return 1

    def compute(self, batch: Batch) -> Floats:
        if self.reads_scores:
            truth, prediction = self._labels_and_scores(batch)
        else:
            truth, prediction = outputs(batch, "y_true"), outputs(batch, "y_pred")
        terms = np.asanyarray(self.function(_read_only(truth), _read_only(prediction)))
        if terms.dtype.kind not in "biuf" or terms.shape not in ((batch.size,), prediction.shape):
            raise InputError(
                f"{self.name} must return a number for each of the "
                f"{batch.size:,} row(s), not {terms.dtype} values of shape {terms.shape}"
            )
        # The functions of numpy.ma mask what is undefined, and leave any number beneath.
        terms = np.ma.filled(terms.astype(np.float64, copy=False), np.nan)
        return row_means(np.ascontiguousarray(terms))

    def _labels_and_scores(self, batch: Batch) -> tuple[Array, Floats]:
        name, truth = score_name(batch), true_labels(batch)
        if batch.columns[name].keys is not None:
            raise InputError(f"{self.name} takes " + keyword(name) + " as numbers, not a mapping")
        scores = numbers(batch, name)
        batch.settle("scores", width_of(scores))
        return truth.codes if truth.names is None else np.array(truth.names)[truth.codes], scores


def _read_only(values: Array) -> Array:
    """The memory is the caller's, and other metrics read it too."""
    view = values.view()
    view.flags.writeable = False
    return view
