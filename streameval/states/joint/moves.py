"""The rows that lie in one cell of a model's table, and in another of a second model's."""

from dataclasses import dataclass

import numpy as np

from streameval.arrays import NO_FLOATS, Ints
from streameval.inputs.batch import Batch
from streameval.inputs.form import Form
from streameval.inputs.groups import factorize
from streameval.inputs.labels import Labels
from streameval.inputs.units import word_of
from streameval.kernels.grouping import joined_codes
from streameval.kernels.pairs import count_pairs
from streameval.states.base import Rows
from streameval.states.joint.base import JointSpec
from streameval.states.pairs import Cells, PairCounts
from streameval.storage.fields import Tree

_ODD = np.int64(-0x61C8864680B583EB)  # so that two cells as good as never share a key


def _words(labels: Labels, codes: Ints) -> Ints:
    if labels.names is None:
        return codes
    used, positions = np.unique(codes, return_inverse=True)
    return np.array([word_of(labels.names[code]) for code in used.tolist()], np.int64)[positions]


def keys_of(cells: Cells) -> Ints:
    """Return the keys by which `Moves` knows a table's cells."""
    first, second = (
        np.array(list(map(word_of, labels)), np.int64)
        for labels in (cells.true_labels, cells.predicted_labels)
    )
    return first[cells.true] * _ODD + second[cells.predicted]


class _Both:
    """Two columns of labels as one of codes."""

    def __init__(self, old: Labels, new: Labels) -> None:
        self._sides, self._bits, self._choices = (old, new), -1, None
        self.codes = old.codes.ravel()
        if old is not new:
            self.codes, self._bits = joined_codes(self.codes, new.codes.ravel())
            if self._bits < 0:
                (a, of_old), (b, of_new) = (factorize(side.codes.ravel()) for side in (old, new))
                (self.codes, self._bits), self._choices = joined_codes(a, b), (of_old, of_new)

    def words(self, codes: Ints) -> list[Ints]:
        """Return the two labels that each code stands for."""
        own = [codes, codes] if self._bits < 0 else list(np.divmod(codes, 1 << self._bits))
        if self._choices:
            own = list(map(np.take, self._choices, own))
        return list(map(_words, self._sides, own))


class Moves(PairCounts):
    """Pairs of (the old cell's key, the new one's), where those differ.

    Its rows are each model's two `Labels`, and the weights.
    """

    __slots__ = ()

    def add(self, rows: Rows, sign: int = 1) -> None:
        old, new, weight = rows
        first, second = map(_Both, old, new)
        weight = NO_FLOATS if weight is None else weight.repeat(len(first.codes) // len(weight))
        cells, weights = count_pairs(first.codes, second.codes, weight)
        sides = zip(first.words(cells[:, 0]), second.words(cells[:, 1]), strict=True)
        cells = np.column_stack([*(a * _ODD + b for a, b in sides), cells[:, 2]])
        if (moved := cells[:, 0] != cells[:, 1]).any():
            self._insert(
                cells[moved], weights[moved] if len(weights) else weights, (None,) * 2, sign
            )

    def could_hold(self, count: int) -> bool:
        return bool(count) or not len(self.cells().rows)


@dataclass(frozen=True)
class MovedRows(JointSpec[Moves]):
    """With the two models' own tables, this gives their joint table."""

    kind = "moves"

    def read(self, batch: Batch) -> Rows:
        counter = self.spec.empty()
        old, new = (counter.as_pairs(part.read(batch)) for part in self.parts)
        return old[:2], new[:2], old[2]

    def empty(self) -> Moves:
        return Moves()

    def load(self, tree: Tree, form: Form) -> Moves:
        return Moves.load(tree, ("numbers", "numbers"))
