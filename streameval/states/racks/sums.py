"""Exact sums of many groups, as fixed-point numbers in a grid."""

from functools import partial
from typing import Self

import numpy as np

from streameval.arrays import NO_FLOATS, Array, Floats, Ints
from streameval.inputs.column import MAX_COLUMNS
from streameval.inputs.form import Form
from streameval.kernels import exact
from streameval.kernels.grids import DIGIT_BITS, carried, scatter_products
from streameval.states.base import Rows, Spec, take
from streameval.states.journal import remember
from streameval.states.racks.base import NO_GRID, GridRack, Placing, Rack
from streameval.states.sums.exact import ExactSums
from streameval.storage import fields
from streameval.storage.fields import Tree

MAX_ADDITIONS = 2**30  # of 32 bits each to a digit of 64, whose carries wait until it is read
_LONG_RUN = 4096  # so many rows of a group are summed faster together than one by one
_FURTHEST_PLACE = 1024  # of a digit, and beyond that of any product of floats


class SumRack(GridRack[ExactSums]):
    """A line has as many digits for each output as the values of all groups span."""

    __slots__ = ("_additions", "_first", "_operation", "outputs")

    def __init__(self, spec: Spec[ExactSums]) -> None:
        super().__init__(spec)
        self._operation = spec.empty().operation
        self.outputs = 0  # until the grid has rows
        self._first = 0  # the place of the lowest digit
        self._additions = 0  # the most that any digit has had

    @property
    def _depth(self) -> int:
        return int(self.grid.shape[1]) // max(self.outputs, 1)

    def _columns(self, low: int, high: int, depth: int) -> Ints:
        """Return the columns of each output's digits from `low` to `high`."""
        return (depth * np.arange(self.outputs)[:, None] + np.arange(low, high)).ravel()

    def _span(self, low: int, high: int) -> None:
        """Widen the lines to hold the digits of these places."""
        first, depth = self._first if self._depth else low, self._depth
        low, high = min(low, first), max(high, first + depth)
        if high - low > depth:
            moved = self._columns(first - low, first - low + depth, high - low)
            self._rearrange(len(self.grid), self.outputs * (high - low), moved)
            self._first = low

    def _expect(self, additions: int, outputs: int, slots: Ints) -> None:
        remember(self)
        if self._additions + additions > MAX_ADDITIONS:
            occupied = np.flatnonzero(self.grid.any(axis=1))
            self.put(occupied.tolist(), self._from_grid(occupied))
            self.grid, self._additions = NO_GRID, 0
        self._additions += additions
        self.outputs = outputs
        self._open(slots)

    def add(self, rows: Rows, placing: Placing) -> None:
        size, a, b, *factors = rows
        if len(placing.slots) == 1 or size >= _LONG_RUN * len(placing.slots):
            super().add(rows, placing)
        elif a is None:
            self._expect(1, 1, placing.slots)
            sizes = placing.sizes().astype(np.float64)
            self._scatter(placing.slots, [sizes, sizes])
        else:
            outputs, lines = a.size // size, placing.row_slots
            self._expect(int(placing.sizes().max()) << len(factors), outputs, placing.slots)
            operands = [a, a if b is None else b, *factors]
            if a.ndim > 1:
                lines = (lines[:, None] * outputs + np.arange(outputs)).ravel()
                operands = [x.repeat(outputs) if x.ndim == 1 else x.ravel() for x in operands]
            for start, stop in self._scatter(lines, operands):
                self._add_extremes(rows, placing, start, stop)

    def _scatter(self, lines: Ints, operands: list[Floats]) -> list[tuple[int, int]]:
        """Add products to their lines, and return the ranges of those that are too extreme."""
        a, b, *factors = operands
        if len(factors) > exact.MAX_FACTORS or any(x.size != len(lines) for x in operands):
            raise ValueError("the factors of a sum must be few and of one shape")
        padded = (*factors, *[NO_FLOATS] * (exact.MAX_FACTORS - len(factors)))
        product, start = (self._operation, a, b, padded, len(factors)), 0
        left: list[tuple[int, int]] = []
        while start < len(lines):
            digits = self.grid.reshape(len(self.grid) * self.outputs, self._depth)
            start, stop, low, high = scatter_products(digits, self._first, lines, *product, start)
            if low < high:
                self._span(low, high)
            elif start < stop:
                is_adjacent = left and left[-1][1] == start
                left.append((left.pop()[0] if is_adjacent else start, stop))
                start = stop
        return left

    def _add_extremes(self, rows: Rows, placing: Placing, start: int, stop: int) -> None:
        """Give objects a range of the flattened values, which may start or end within a row."""
        first_row = start // self.outputs
        chosen = np.arange(first_row, -(-stop // self.outputs))
        size, a, b, *factors = take(rows, chosen)
        outside = np.ones(a.shape, bool)
        outside.reshape(-1)[start - first_row * self.outputs :][: stop - start] = False
        a, b = (None if x is None else np.where(outside, 0.0, x) for x in (a, b))
        Rack.add(self, (size, a, b, *factors), placing.among(chosen))

    def merge(self, other: Self, sources: Ints, targets: Ints) -> None:
        super().merge(other, sources, targets)
        if not other.outputs:
            return
        largest = int(max(other.grid.max(initial=0), -other.grid.min(initial=0)))
        additions = ((largest >> DIGIT_BITS) + 1) * int(np.bincount(targets - targets.min()).max())
        if additions > MAX_ADDITIONS:
            self.put(targets.tolist(), other._from_grid(sources))
            return
        self._expect(additions, other.outputs, targets)
        if other._depth:
            self._span(other._first, other._first + other._depth)
            low = other._first - self._first
            columns = self._columns(low, low + other._depth, self._depth)
            self._add_lines(other, sources, targets, columns)

    def pack(self) -> Tree:
        return super().pack() | {"outputs": self.outputs, "first": self._first}

    def unpack(self, tree: Tree, form: Form, size: int) -> None:
        super().unpack(tree, form, size)
        self.outputs = fields.integer(tree, "outputs", 0, MAX_COLUMNS)
        self._first = fields.integer(tree, "first", -_FURTHEST_PLACE, _FURTHEST_PLACE)
        self._additions = MAX_ADDITIONS  # how many there were is not kept
        fields.require(self._depth * self.outputs == self.grid.shape[1], "a sum lacks digits")

    def _integers(self, slots: Ints) -> Array:
        """Return the grid's sums as Python integers, by group and output."""
        lines = self.lines(slots).reshape(len(slots) * self.outputs, self._depth)
        words = carried(lines)
        is_signed = (words[:, 0] >> 31).any()
        decode = partial(int.from_bytes, signed=True) if is_signed else int.from_bytes
        raw = words.astype(">u4").view(f"V{4 * words.shape[1]}").ravel().tolist()
        return np.fromiter(map(decode, raw), object, len(raw)).reshape(len(slots), self.outputs)

    def _from_grid(self, slots: Ints) -> list[ExactSums]:
        states = [ExactSums(self._operation) for _ in range(len(slots))]
        for state, values in zip(states, self._integers(slots).tolist(), strict=True):
            state.values, state.exponent = values, DIGIT_BITS * self._first
        return states

    def states(self, slots: Ints) -> list[ExactSums]:
        if not self.outputs:
            return super().states(slots)
        states = self._from_grid(slots)
        for place, state in self.with_objects(slots):
            states[place].merge(state)
        return states

    def totals(self, slots: Ints) -> tuple[Array, Ints] | None:
        """Return each group's integer and its power of two, or None for several outputs."""
        exponents = np.full(len(slots), DIGIT_BITS * self._first)
        places = [place for place, _ in self.with_objects(slots)]
        states = self.states(slots[places])
        if self.outputs > 1 or any(len(state.values) != 1 for state in states):
            return None
        values = self._integers(slots)[:, 0] if self.outputs else np.zeros(len(slots), object)
        values[places] = [state.values[0] for state in states]
        exponents[places] = [state.exponent for state in states]
        return values, exponents
