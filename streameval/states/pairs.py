"""A growing table of (truth, prediction) counts, in memory proportional to its occupied cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from streameval.arrays import NO_FLOATS, Floats, Ints
from streameval.inputs.column import Label
from streameval.kernels.pairs import VACANT, add_cells, claim_slots, count_pairs
from streameval.states.base import Rows, State
from streameval.states.journal import remember, remember_items
from streameval.storage import fields
from streameval.storage.fields import Tree

NO_WEIGHTS: Floats = np.empty((0, 2))
_SIDES = ("true", "predicted")


@dataclass(slots=True)
class Cells:
    """The occupied cells in sorted order. `true` and `predicted` index the sorted labels."""

    true_labels: list[Label]
    predicted_labels: list[Label]
    true: Ints
    predicted: Ints
    rows: Ints
    weights: Floats
    rests: Floats | None
    # What formulas have derived, kept until a count changes or until other cells are occupied.
    from_counts: Any
    from_labels: Any


class _Arrangement(NamedTuple):
    """Which slots were occupied when the cells were last sorted, and in what order."""

    occupied: bytes
    slots: Ints
    cells: Cells


class PairCounts(State):
    """An open-addressed hash table. Strings are keyed by their order of arrival.

    Its rows are two `Labels` and the weights. With codes of shape (n, k), a row has k pairs.
    """

    __slots__ = ("_arrangement", "_cells", "_room", "_table", "_vocabularies", "_weights")

    def __init__(self) -> None:
        self._vocabularies: tuple[dict[str, int], dict[str, int]] = ({}, {})
        self._cells: Cells | None = None
        self._allocate(0, weighted=False)

    def _allocate(self, cells: int, weighted: bool) -> None:
        capacity = 1 << max(3, (2 * cells).bit_length())
        self._table: Ints = np.full((capacity, 3), VACANT)
        self._weights = np.zeros((capacity, 2)) if weighted else NO_WEIGHTS
        self._room = np.array([capacity * 5 // 8])
        self._arrangement: _Arrangement | None = None

    def _occupied(self) -> tuple[Ints, Floats]:
        slots = np.flatnonzero(self._table[:, 2] > 0)
        return self._table[slots], self._weights[slots] if len(self._weights) else NO_WEIGHTS

    def _insert(
        self, cells: Ints, weights: Floats, names: Sequence[Sequence[str] | None], sign: int = 1
    ) -> None:
        """Add cells, which this call may overwrite. Codes index `names` where there are any."""
        remember(self)
        self._cells = None
        for side, vocabulary in enumerate(self._vocabularies):
            if known := names[side]:
                codes = cells[:, side].tolist()
                cells[:, side] = [
                    vocabulary.setdefault(known[code], len(vocabulary)) for code in codes
                ]
        if len(weights) and not len(self._weights):
            self._weights = np.zeros((len(self._table), 2))
            self._weights[:, 0] = self._table[:, 2].clip(0)
        while len(slots := claim_slots(self._table, self._room, cells)) < len(cells):
            self._grow(np.count_nonzero(self._table[np.unique(slots), 2] == 0) + 1)
        remember_items(self._table[:, 2], slots)
        if len(self._weights):
            remember_items(self._weights, slots)
        add_cells(self._table, self._weights, slots, cells, weights, sign)

    def _grow(self, more: int | np.integer) -> None:
        """Move to a table with room for more cells, leaving those with no rows behind."""
        cells, weights = self._occupied()
        self._allocate(len(cells) + int(more), weighted=len(self._weights) > 0)
        slots = claim_slots(self._table, self._room, cells)
        add_cells(self._table, self._weights, slots, cells, weights, 1)

    @staticmethod
    def as_pairs(rows: Rows) -> Rows:
        """Return rows as two `Labels` and the weights."""
        return rows

    def add(self, rows: Rows, sign: int = 1) -> None:
        first, second, weight = rows
        if weight is None:
            weight = NO_FLOATS
        elif first.codes.ndim > 1:
            weight = weight.repeat(first.codes.shape[1])
        cells, weights = count_pairs(first.codes.ravel(), second.codes.ravel(), weight)
        self._insert(cells, weights, (first.names, second.names), sign)

    def remove(self, rows: Rows) -> bool:
        # Whole weights of moderate size add and subtract exactly; others leave rounding behind.
        if len(self._weights):
            weight = rows[2]
            totals = (
                self._weights[:, 0] if weight is None else np.append(self._weights[:, 0], weight)
            )
            if self._weights[:, 1].any() or totals.max() >= 2**53 or (totals % 1).any():
                return False
        self.add(rows, -1)
        # A rebuild also forgets the strings that have left.
        return max(map(len, self._vocabularies)) <= 2 * len(self._table)

    def merge(self, other: Self) -> None:
        cells, weights = other._occupied()
        # Cells come in the order of their hashes, which would crowd one end of a table too small.
        if len(cells) > self._room[0]:
            remember(self)
            self._grow(len(cells))
        self._insert(cells, weights, [list(vocabulary) for vocabulary in other._vocabularies])

    def cells(self) -> Cells:
        """Return the table in the one order that does not depend on arrival. Do not change it."""
        if self._cells is not None:
            return self._cells
        occupied = self._table[:, 2] > 0
        # Most rows land in a cell that is occupied already, and then nothing needs sorting.
        if self._arrangement is None or self._arrangement.occupied != occupied.tobytes():
            slots, sides, from_labels = *self._sorted(np.flatnonzero(occupied)), None
        else:
            _, slots, old = self._arrangement
            sides = old.true_labels, old.predicted_labels, old.true, old.predicted
            from_labels = old.from_labels
        rows = self._table[:, 2][slots]
        amounts, rests = rows.astype(np.float64), None
        if len(self._weights):
            amounts, rests = self._weights[slots].T
        self._cells = Cells(*sides, rows, amounts, rests, None, from_labels)
        self._arrangement = _Arrangement(occupied.tobytes(), slots, self._cells)
        return self._cells

    def reweighted(self, weights: Floats) -> Self:
        """Return a table that serves only formulas, whose `cells()` have these weights."""
        twin = type(self)()
        twin._cells = replace(self.cells(), weights=weights, rests=None, from_counts=None)
        return twin

    def _sorted(self, slots: Ints) -> tuple[Ints, tuple[list[Label], list[Label], Ints, Ints]]:
        true_labels, true = _sorted_labels(self._table[slots, 0], self._vocabularies[0])
        predicted_labels, predicted = _sorted_labels(self._table[slots, 1], self._vocabularies[1])
        order = np.argsort(true * len(predicted_labels) + predicted)
        return slots[order], (true_labels, predicted_labels, true[order], predicted[order])

    def dump(self) -> Tree:
        cells = self.cells()
        tree: Tree = {"rows": cells.rows}
        sides = (cells.true_labels, cells.true), (cells.predicted_labels, cells.predicted)
        for side, (labels, positions) in zip(_SIDES, sides, strict=True):
            if labels and isinstance(labels[0], str):
                tree |= {side: positions, f"{side}_names": labels}
            else:
                tree[side] = np.array(labels, np.int64)[positions]
        if cells.rests is not None and (cells.rests.any() or (cells.weights != cells.rows).any()):
            tree |= fields.dump_weights("weights", cells.weights, cells.rests)
        return tree

    @classmethod
    def load(cls, tree: Tree, kinds: Sequence[int | str | None]) -> Self:
        """Rebuild a table whose two sides hold these kinds of label."""
        rows = fields.integers(tree, "rows")
        fields.require((rows > 0).all(), "a cell has no rows, or a negative number")
        fields.require(rows.sum(dtype=float) <= fields.MAX_COUNT, "the table has too many rows")
        columns = [fields.integers(tree, side, len(rows)) for side in _SIDES]
        names = [
            fields.strings(tree, f"{side}_names") if f"{side}_names" in tree else None
            for side in _SIDES
        ]
        for codes, known, kind in zip(columns, names, kinds, strict=True):
            found = "numbers" if known is None else "strings"
            fields.require(not len(rows) or kind == found, "the labels are of the wrong kind")
            if known is not None:
                fields.require(((codes >= 0) & (codes < len(known))).all(), "a label has no name")
        weights = NO_WEIGHTS
        if "weights" in tree:
            weights = np.column_stack(fields.load_weights(tree, "weights", len(rows)))
        state = cls()
        state._allocate(len(rows), weighted=len(weights) > 0)
        state._insert(np.column_stack([*columns, rows]), weights, names)
        fields.require(np.count_nonzero(state._table[:, 2] > 0) == len(rows), "a cell is repeated")
        return state

    def codes(self) -> tuple[Ints, Ints]:
        """Return the two integers of each of `cells()`, for a table that holds no strings."""
        cells = self.cells()
        return (
            np.array(cells.true_labels, np.int64)[cells.true],
            np.array(cells.predicted_labels, np.int64)[cells.predicted],
        )

    def could_hold(self, count: int) -> bool:
        return int(self._table[:, 2].clip(0).sum()) == count


def _sorted_labels(codes: Ints, vocabulary: dict[str, int]) -> tuple[list[Label], Ints]:
    distinct, positions = np.unique(codes, return_inverse=True)
    if not vocabulary:
        return distinct.tolist(), positions
    names = list(vocabulary)
    labels = [names[code] for code in distinct.tolist()]
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return [labels[position] for position in order], np.argsort(order)[positions]
