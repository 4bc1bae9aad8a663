"""The absolute errors of a regression in order: their maximum, and their histogram."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streameval.arrays import NO_FLOATS, Floats
from streameval.inputs.batch import Batch, weights
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.kernels.tiles import tile_of
from streameval.states.base import Rows, Spec, State
from streameval.states.histogram import Binning, Histogram
from streameval.states.journal import remember
from streameval.states.sums.terms import ABSOLUTE_ERROR, term_values
from streameval.storage import fields
from streameval.storage.fields import Tree

_NONE = -1.0  # the maximum of rows that have no weight


class Maxima(State):
    """The largest error of each output, negative if no row has weight. No rows means none."""

    __slots__ = ("values",)

    def __init__(self, values: Floats = NO_FLOATS) -> None:
        self.values = values

    def _raise_to(self, values: Floats) -> None:
        if values.size:
            remember(self)
            self.values = np.maximum(self.values, values) if self.values.size else values

    def add(self, rows: Rows) -> None:
        self._raise_to(_largest(rows))

    def remove(self, rows: Rows) -> bool:
        return bool((_largest(rows) < self.values).all())

    def merge(self, other: Self) -> None:
        self._raise_to(other.values)

    def dump(self) -> Tree:
        return {"values": self.values}

    def could_hold(self, count: int) -> bool:
        return bool(count) == bool(self.values.size)


def _largest(rows: Rows) -> Floats:
    errors, weight = rows
    by_output = errors[None] if errors.ndim == 1 else tile_of(errors)
    if weight is not None:
        by_output = np.where(weight > 0, by_output, _NONE)
    largest: Floats = by_output.max(axis=1, initial=_NONE)
    return largest


@dataclass(frozen=True)
class LargestError(Spec[Maxima]):
    """The largest absolute error among the rows that have weight."""

    kind = "maxima"

    @property
    def needs(self) -> frozenset[Need]:
        return ABSOLUTE_ERROR.needs

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return ABSOLUTE_ERROR.vetted_arguments

    def read(self, batch: Batch) -> Rows:
        return term_values(batch, ABSOLUTE_ERROR), weights(batch)

    def empty(self) -> Maxima:
        return Maxima()

    def load(self, tree: Tree, form: Form) -> Maxima:
        values = fields.floats(tree, "values")
        fields.require(len(values) in (0, form.get("outputs")), "the maxima are too few or many")
        are_errors = ((values >= 0) & np.isfinite(values)).all() or (values == _NONE).all()
        fields.require(are_errors, "a maximum is negative or infinite")
        return Maxima(values)


@dataclass(frozen=True)
class ErrorBins(Spec[Histogram]):
    """A histogram of each output's absolute errors, negated, with every row a negative.

    The histogram spends many bins just below 1, for the sake of probabilities. Below 0
    it has no such fold, so all bins there are of like relative width.
    """

    kind = "error_histogram"
    max_bins: int

    @property
    def needs(self) -> frozenset[Need]:
        return ABSOLUTE_ERROR.needs

    def read(self, batch: Batch) -> Rows:
        errors = term_values(batch, ABSOLUTE_ERROR)
        return -errors, np.zeros(errors.shape, bool), weights(batch)

    def _binning(self) -> Binning:
        return Binning(self.max_bins, self.max_bins, NO_FLOATS)

    def empty(self) -> Histogram:
        return Histogram(self._binning())

    def width(self, form: Form) -> int | str | None:
        """Return how many columns there are, for input of this form."""
        return form.get("outputs")

    def load(self, tree: Tree, form: Form) -> Histogram:
        state = Histogram.load(tree, self._binning(), self.width(form))
        for bins in state.columns():
            are_errors = np.isfinite(bins.low).all() and (bins.high <= 0).all()
            fields.require(are_errors and not bins.positives.any(), "a bin holds no errors")
        return state
