"""Terms that users write."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streameval.arrays import Array, Floats
from streameval.errors import InputError, refusal
from streameval.inputs.batch import Batch, numbers, outputs, wide_prediction, width_of
from streameval.inputs.form import Form
from streameval.inputs.labels import true_labels
from streameval.inputs.needs import Need
from streameval.inputs.scores import score_name
from streameval.messages import keyword, subject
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
            truth, prediction = outputs(batch, "y_true"), wide_prediction(batch)
        if self.reads_scores or truth.shape == prediction.shape:
            return self._terms(truth, prediction)
        # With one row, or as many as columns, a term for equal shapes would broadcast unnoticed.
        spare = next(n for n in range(3) if batch.size + n not in (1, prediction.shape[1]))
        if spare:
            rows = np.arange(batch.size + spare) % batch.size
            truth, prediction = truth[rows], prediction[rows]
        try:
            return self._terms(truth, prediction)[: batch.size]
        except ValueError as error:
            if isinstance(error, InputError):
                raise
            problem = f"has {width_of(truth)} column(s) and " + subject("y_pred")
            problem += f" has {width_of(prediction)}, for which {self.name} fails: {error}"
            raise refusal("y_true", problem) from error

    def _terms(self, truth: Array, prediction: Floats) -> Floats:
        terms = np.asanyarray(self.function(_read_only(truth), _read_only(prediction)))
        shapes = (len(truth),), truth.shape, prediction.shape
        if terms.dtype.kind not in "biuf" or terms.shape not in shapes:
            raise InputError(
                f"{self.name} must return a number for each of the "
                f"{len(truth):,} row(s), not {terms.dtype} values of shape {terms.shape}"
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
