"""A rack holds one spec's state for each of many groups, which go by a number: their slot."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Generic, Self

import numpy as np

from streameval.arrays import Floats, Ints
from streameval.inputs.form import Form
from streameval.inputs.groups import Keys
from streameval.kernels.grids import add_lines
from streameval.states.base import Rows, S, Spec
from streameval.states.journal import remember, remember_items
from streameval.states.pairs import NO_WEIGHTS
from streameval.states.racks.deal import Deal
from streameval.states.tally import Tally
from streameval.storage import fields
from streameval.storage.fields import Tree

NO_GRID: Ints = np.empty((0, 0), np.int64)


class Placing(Deal):
    """A deal whose keys have been given `slots`."""

    slots: Ints

    @cached_property
    def row_slots(self) -> Ints:
        """Each row's slot."""
        return self.of_each_row(self.slots)

    def among(self, rows: Ints) -> "Placing":
        """Return the placing of some of the rows."""
        part = Placing(Keys(self.row_slots[rows], range(self.slots.max() + 1)))
        part.slots = np.array(part.keys)
        return part


class Rack(Generic[S]):
    """An object for each group, which serves any spec."""

    __slots__ = ("objects", "spec")

    def __init__(self, spec: Spec[S]) -> None:
        self.spec = spec
        self.objects: dict[int, S] = {}

    def _object(self, slot: int) -> S:
        if slot not in self.objects:
            remember_items(self.objects, slot)
            self.objects[slot] = self.spec.empty()
        return self.objects[slot]

    def add(self, rows: Rows, placing: Placing) -> None:
        """Take a batch."""
        states = list(map(self._object, placing.slots.tolist()))
        if len(states) == 1:
            states[0].add(rows)
        else:
            self.spec.add_segments(states, placing.sorted(rows), placing.bounds)

    def put(self, slots: Iterable[int], states: Iterable[S]) -> None:
        """Take the rows of states that nobody else will use."""
        for slot, state in zip(slots, states, strict=True):
            if slot in self.objects:
                self.objects[slot].merge(state)
            else:
                remember_items(self.objects, slot)
                self.objects[slot] = state

    def merge(self, other: Self, sources: Ints, targets: Ints) -> None:
        """Take the rows of the other's slots into these, of which any may be repeated."""
        if other.objects:
            for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
                if source in other.objects:
                    self._object(target).merge(other.objects[source])

    def states(self, slots: Ints) -> list[S]:
        """Return the states of some groups, to read."""
        return [self.objects[slot] for slot in slots.tolist()]

    def pack(self) -> Tree:
        """Return the rack as it lies. Unlike a state's `dump`, that depends on how rows came."""
        objects = [state.dump() for state in self.objects.values()]
        return {"slots": np.array(list(self.objects), np.int64), "objects": objects}

    def unpack(self, tree: Tree, form: Form, size: int) -> None:
        """Invert `pack`, in an empty rack of so many slots."""
        objects = fields.field(tree, "objects", list)
        slots = fields.integers(tree, "slots", len(objects))
        fields.require(((slots >= 0) & (slots < size)).all(), "a state has no group")
        states = (self.spec.load(each, form) for each in objects)
        self.objects = dict(zip(slots.tolist(), states, strict=True))


class GridRack(Rack[S]):
    """A line of integers for each group. Rows that do not fit those go to its object."""

    __slots__ = ("grid", "weights")

    def __init__(self, spec: Spec[S]) -> None:
        super().__init__(spec)
        self.grid = NO_GRID  # there may be spare lines, and those that it lacks count as zeros
        self.weights: Floats = NO_WEIGHTS  # or a (weight, rest) for each entry

    def _rearrange(self, height: int, width: int, columns: Ints) -> None:
        """Move to a new grid, in which the old columns become these."""
        old, lines = (self.grid, self.weights), np.arange(len(self.grid))
        grid = np.zeros((height, width), np.int64)
        weights = np.zeros((grid.size, 2)) if len(self.weights) else NO_WEIGHTS
        add_lines(grid, weights, lines, columns, *old, lines)
        remember(self)
        self.grid, self.weights = grid, weights

    def _open(self, slots: Ints, width: int = 0) -> None:
        """Prepare lines for a change, with at least this many columns."""
        height, (old_height, old_width) = int(slots.max()) + 1, self.grid.shape
        if height > old_height or width > old_width:
            height = max(height, old_height * 3 // 2) if height > old_height else old_height
            self._rearrange(height, max(width, old_width), np.arange(old_width))
            return
        remember_items(self.grid, slots)
        if len(self.weights):
            remember_items(self.weights.reshape(old_height, -1), slots)

    def _add_lines(self, other: Self, sources: Ints, targets: Ints, columns: Ints) -> None:
        add_lines(self.grid, self.weights, targets, columns, other.grid, other.weights, sources)

    def lines(self, slots: Ints, grid: Any = None) -> Any:
        """Return some lines of the grid, or of an array with as many."""
        grid = self.grid if grid is None else grid
        if not len(grid):
            return np.zeros((len(slots), *grid.shape[1:]), grid.dtype)
        lines = grid.take(slots, axis=0, mode="clip")
        lines[slots >= len(grid)] = 0
        return lines

    def pack(self) -> Tree:
        grid = {"width": self.grid.shape[1], "height": len(self.grid), "grid": self.grid.ravel()}
        return super().pack() | grid | {"weights": self.weights.ravel()}

    def unpack(self, tree: Tree, form: Form, size: int) -> None:
        super().unpack(tree, form, size)
        height, width = fields.integer(tree, "height"), fields.integer(tree, "width")
        self.grid = fields.integers(tree, "grid", height * width).reshape(height, width)
        weights = fields.floats(tree, "weights")
        fields.require(len(weights) in (0, 2 * self.grid.size), "the weights do not fit the grid")
        self.weights = weights.reshape(-1, 2)

    def with_objects(self, slots: Ints) -> list[tuple[int, S]]:
        """Return the position among these slots, and the object, of each that has one."""
        found = map(self.objects.get, slots.tolist() if self.objects else ())
        return [(place, state) for place, state in enumerate(found) if state is not None]


class TallyRack(GridRack[Tally]):
    """A line is the number of rows, and of those with a fractional weight."""

    __slots__ = ()

    def add(self, rows: Rows, placing: Placing) -> None:
        counts = np.zeros((len(placing.slots), 2), np.int64)
        counts[:, 0] = placing.sizes()
        if type(rows[1]) is int:
            counts[:, 1] = counts[:, 0]
        elif rows[1] is not None:
            owners = placing.of_each_row(np.arange(len(counts)))
            counts[:, 1] = np.bincount(owners[rows[1]], minlength=len(counts))
        self._count(counts, np.arange(len(counts)), placing.slots)

    def put(self, slots: Iterable[int], states: Iterable[Tally]) -> None:
        counts = np.array([(state.count, state.fractional) for state in states], np.int64)
        self._count(counts, np.arange(len(counts)), np.fromiter(slots, np.int64))

    def unpack(self, tree: Tree, form: Form, size: int) -> None:
        super().unpack(tree, form, size)
        fields.require(not len(self.grid) or self.grid.shape[1] == 2, "a tally is malformed")

    def merge(self, other: Self, sources: Ints, targets: Ints) -> None:
        self._count(other.grid, sources, targets)

    def _count(self, counts: Ints, sources: Ints, targets: Ints) -> None:
        self._open(targets, 2)
        add_lines(self.grid, NO_WEIGHTS, targets, np.arange(2), counts, NO_WEIGHTS, sources)

    def states(self, slots: Ints) -> list[Tally]:
        return list(map(Tally, *self.lines(slots).T.tolist()))
