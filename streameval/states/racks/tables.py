"""Small tables of pair counts for many groups, in a grid."""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from streameval.arrays import NO_FLOATS, Floats, Ints
from streameval.inputs.column import Label
from streameval.inputs.form import Form
from streameval.inputs.groups import factorize
from streameval.inputs.labels import Labels
from streameval.kernels.grids import mark_pairs, scatter_pairs
from streameval.states.base import Rows, Spec
from streameval.states.journal import remember
from streameval.states.pairs import NO_WEIGHTS, PairCounts
from streameval.states.racks.base import GridRack, Placing
from streameval.storage import fields
from streameval.storage.fields import Tree

Pair: TypeAlias = tuple[Label, Label]

MAX_COLUMNS = 256  # a line of this length is about as large as an object
SMALL_GRID = 2**19  # entries, up to which lines may be longer
_MAX_SIDE = 256


class Stack(NamedTuple):
    """Tables over the same pairs, which are sorted. Each array has a line for each table."""

    pairs: list[Pair]
    rows: Ints
    weights: Floats | None  # with a last axis of (weight, rest)


def _fits(height: int, width: int) -> bool:
    return width <= MAX_COLUMNS or height * width <= SMALL_GRID


def _coded(labels: Labels) -> tuple[Ints, Sequence[Label]]:
    codes, choices = factorize(labels.codes)
    if len(choices) > _MAX_SIDE:  # perhaps only a few, far apart
        used = np.bincount(codes) > 0
        codes, choices = (used.cumsum() - 1)[codes], choices[used]
    found: list[int] = choices.tolist()
    return codes, found if labels.names is None else [labels.names[code] for code in found]


class TableRack(GridRack[PairCounts]):
    """The grid has a column for each pair that any group has had."""

    __slots__ = ("_columns",)

    def __init__(self, spec: Spec[PairCounts]) -> None:
        super().__init__(spec)
        self._columns: dict[Pair, int] = {}

    def _admit(self, pairs: list[Pair], slots: Ints, is_weighted: bool) -> Ints | None:
        """Open lines for these pairs and return their columns, unless the grid grows too large."""
        columns = dict(self._columns)
        found = np.array([columns.setdefault(pair, len(columns)) for pair in pairs], np.int64)
        if not _fits(max(len(self.grid), int(slots.max()) + 1), len(columns)):
            return None
        remember(self)
        self._columns = columns
        self._open(slots, len(columns))
        if is_weighted and not len(self.weights):
            self.weights = np.column_stack([self.grid.ravel(), np.zeros(self.grid.size)])
        return found

    def add(self, rows: Rows, placing: Placing) -> None:
        if len(placing.slots) == 1 or rows[0].codes.ndim > 1 or not self._scatter(rows, placing):
            super().add(rows, placing)

    def _scatter(self, rows: Rows, placing: Placing) -> bool:
        (first, true), (second, predicted), weight = _coded(rows[0]), _coded(rows[1]), rows[2]
        height, width = len(true), len(predicted)
        if height * width > SMALL_GRID:
            return False
        seen = np.flatnonzero(mark_pairs(first, second, height, width))
        if not _fits(len(placing.slots), len(seen)):
            return False
        pairs = [(true[cell // width], predicted[cell % width]) for cell in seen.tolist()]
        if (found := self._admit(pairs, placing.slots, weight is not None)) is None:
            return False
        columns = np.zeros((height, width), np.int64)
        columns.reshape(-1)[seen] = found
        grid = self.grid.reshape(-1), self.weights, self.grid.shape[1]
        weight = NO_FLOATS if weight is None else weight
        scatter_pairs(*grid, placing.row_slots, first, second, columns, weight)
        return True

    def merge(self, other: Self, sources: Ints, targets: Ints) -> None:
        super().merge(other, sources, targets)
        if not other._columns:
            return
        columns = self._admit(list(other._columns), targets, len(other.weights) > 0)
        if columns is None:
            self.put(targets.tolist(), other._from_grid(sources))
        else:
            self._add_lines(other, sources, targets, columns)

    def pack(self) -> Tree:
        return super().pack() | {"pairs": list(map(list, self._columns))}

    def unpack(self, tree: Tree, form: Form, size: int) -> None:
        super().unpack(tree, form, size)
        pairs = fields.field(tree, "pairs", list)
        self._columns = {(true, predicted): place for place, (true, predicted) in enumerate(pairs)}
        fields.require(
            len(self._columns) == len(pairs) == self.grid.shape[1], "a pair has no column"
        )

    def stack(self, slots: Ints) -> Stack:
        """Return the grid's part of some groups' tables."""
        pairs = sorted(self._columns)
        order = np.array([self._columns[pair] for pair in pairs], np.int64)
        weights = None
        if len(self.weights):
            weights = self.lines(slots, self.weights.reshape(*self.grid.shape, 2)).take(order, 1)
        return Stack(pairs, self.lines(slots).take(order, 1), weights)

    def _from_grid(self, slots: Ints) -> list[PairCounts]:
        pairs, rows, weights = self.stack(slots)
        sides = [Labels.chosen(side, np.arange(len(pairs))) for side in zip(*pairs, strict=True)]
        names = [side.names for side in sides]
        owners, columns = np.nonzero(rows)
        cells = np.column_stack([*(side.codes[columns] for side in sides), rows[owners, columns]])
        amounts = NO_WEIGHTS if weights is None else weights[owners, columns]
        bounds = np.searchsorted(owners, np.arange(len(slots) + 1)).tolist()
        states = [PairCounts() for _ in range(len(slots))]
        for state, start, stop in zip(states, bounds, bounds[1:], strict=False):
            state._insert(cells[start:stop], amounts[start:stop], names)
        return states

    def states(self, slots: Ints) -> list[PairCounts]:
        if not self._columns:
            return super().states(slots)
        states = self._from_grid(slots)
        for place, state in self.with_objects(slots):
            states[place].merge(state)
        return states
