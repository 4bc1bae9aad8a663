"""The number of rows taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from streameval.arrays import Ints
from streameval.inputs.batch import Batch, fractional_weights, weights
from streameval.inputs.form import Form
from streameval.inputs.needs import Need
from streameval.states.base import ANY_NUMBER, Range, Rows, Spec, State
from streameval.states.journal import remember
from streameval.storage import fields
from streameval.storage.fields import Tree

_MANY_REPEATS = 1e6  # some specs limit how often a weight may repeat its row


class Tally(State):
    """Rows, and how many of them had a weight that is no whole number."""

    __slots__ = ("count", "fractional")

    def __init__(self, count: int = 0, fractional: int = 0) -> None:
        self.count = count
        self.fractional = fractional

    def add(self, rows: Rows, sign: int = 1) -> None:
        size, fractional = rows
        remember(self)
        self.count += sign * size
        if fractional is not None:
            marked = fractional if type(fractional) is int else int(np.count_nonzero(fractional))
            self.fractional += sign * marked

    def remove(self, rows: Rows) -> bool:
        self.add(rows, -1)
        return True

    def merge(self, other: Self) -> None:
        remember(self)
        self.count += other.count
        self.fractional += other.fractional

    def dump(self) -> Tree:
        return {"count": self.count, "fractional": self.fractional}

    def could_hold(self, count: int) -> bool:
        return self.count == count


@dataclass(frozen=True)
class RowCount(Spec[Tally]):
    """Count rows. With `whole_weights`, refuse weights that are not repeat counts."""

    kind = "tally"
    whole_weights: bool = False

    @property
    def needs(self) -> frozenset[Need]:
        return frozenset()

    @property
    def vetted_arguments(self) -> frozenset[str]:
        return frozenset()

    @property
    def takes_any_label(self) -> bool:
        return True

    @property
    def takes_whole_weights(self) -> bool:
        return self.whole_weights

    def safe_range(self, argument: str) -> Range:
        if argument != "sample_weight":
            return ANY_NUMBER
        return 0.0, _MANY_REPEATS if self.whole_weights else ANY_NUMBER[1]

    def read(self, batch: Batch) -> Rows:
        """Return the number of rows, and the fractional ones: None, all by number, or marks."""
        weight = weights(batch)
        if weight is None or not fractional_weights(batch):
            return batch.size, None
        if self.whole_weights:
            batch.refuse("sample_weight", weight % 1 > 0, "this metric takes integer weights only")
        are_all = fractional_weights(batch) == batch.size
        return batch.size, batch.size if are_all else np.floor(weight) != weight

    def empty(self) -> Tally:
        return Tally()

    def load(self, tree: Tree, form: Form) -> Tally:
        count = fields.integer(tree, "count")
        return Tally(
            count, fields.integer(tree, "fractional", 0, 0 if self.whole_weights else count)
        )

    def add_segments(self, states: Sequence[Tally], rows: Rows, bounds: Ints) -> None:
        if rows[1] is not None:
            super().add_segments(states, rows, bounds)
            return
        for state, size in zip(states, np.diff(bounds).tolist(), strict=True):
            state.add((size, None))


ROWS = RowCount()
