"""The short path for single rows: a cheap test, then a list that is flushed as a batch.

A gate admits only values that the full path is certain to accept, so a flush cannot
fail and a bad row still raises in the call that brought it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.inputs.column import MAX_EXACT_FLOAT
from streameval.states.base import Range

NUMBERS = frozenset({float, int, bool, np.float64, np.int64})
SCALARS = NUMBERS | {str}
CAPACITY = 8192  # values, not rows
_MAX_KNOWN = 2**14


class Gate:
    """Admits numbers in a range, or for labels and keys, values accepted before."""

    __slots__ = ("high", "known", "low", "ranged")

    def __init__(self) -> None:
        self.close()

    def close(self) -> None:
        """Admit nothing."""
        self.ranged: frozenset[type] = frozenset()
        self.low, self.high = math.inf, -math.inf
        self.known: set[Any] = set()

    def admits(self, value: Any) -> bool:
        """Tell whether the full path is certain to accept the value."""
        if type(value) in self.ranged:
            return bool(self.low <= value <= self.high)
        return type(value) in SCALARS and value in self.known

    def learn(self, value: Any, safe_range: Range | None) -> None:
        """Open up after the full path has accepted `value`."""
        if safe_range is not None:
            self.low, self.high = safe_range
            self.ranged = NUMBERS
        elif len(self.known) < _MAX_KNOWN and (type(value) is str or abs(value) <= MAX_EXACT_FLOAT):
            self.known.add(value)


class Lane:
    """Waiting rows that came with the same arguments, in one flat list.

    Extending the list is atomic, so appending needs no lock.
    """

    __slots__ = ("first", "gates", "names", "second", "values")

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.gates = [Gate() for _ in names]
        self.first, self.second = self.gates[0], self.gates[-1]
        self.values: list[Any] = []

    def drain(self) -> dict[str, Any]:
        """Remove the waiting rows and return them as columns. Call it under the lock."""
        taken = self.values[:]
        del self.values[: len(taken)]
        columns: dict[str, Any] = {}
        for position, (name, gate) in enumerate(zip(self.names, self.gates, strict=True)):
            column = taken[position :: len(self.names)]
            columns[name] = np.fromiter(column, np.float64, len(column)) if gate.ranged else column
        return columns


def as_scalars(values: Sequence[Any]) -> list[Any] | None:
    """Return one row's values as types that gates know, or None if this is no single row."""
    row = [
        value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
        for value in values
    ]
    return row if SCALARS.issuperset(map(type, row)) else None
