"""Cheap tests that admit only what the full checks are certain to accept."""

from typing import Any

import numpy as np

from streameval.arrays import Array
from streameval.inputs.column import MAX_EXACT_FLOAT
from streameval.kernels.scans import are_all_marked, count_outside
from streameval.states.base import Range

NUMBERS = frozenset({float, int, bool, np.float64, np.int64})
SCALARS = NUMBERS | {str}
INT64 = np.dtype(np.int64)

_MAX_KNOWN = 2**14
_FIRST_MARKED = -1
_INTEGERS = "?bBhHiIlq"  # the type codes that int64 holds


class Gate:
    """Admits single numbers in a range or, for labels and keys, values accepted before."""

    __slots__ = ("high", "known", "low", "usual_type")

    def __init__(self) -> None:
        self.close()

    def close(self) -> None:
        """Admit nothing."""
        self.usual_type: Any = None  # lets `update` test a type by identity
        self.known: set[Any] | None = set()
        self.low = self.high = 0.0

    def admits(self, value: Any) -> bool:
        """Tell whether a value of one of the SCALARS types may pass."""
        known = self.known
        if known is None:
            admitted = type(value) is not str and bool(self.low <= value <= self.high)
        else:
            admitted = value in known
        if admitted:
            self.usual_type = type(value)
        return admitted

    def learn(self, value: Any, safe_range: Range | None) -> None:
        """Open up after the full checks have accepted `value`."""
        if safe_range is not None:
            self.low, self.high = safe_range
            self.known = None
            return
        is_exact = type(value) is str or -MAX_EXACT_FLOAT <= value <= MAX_EXACT_FLOAT
        if is_exact and self.known is not None and len(self.known) < _MAX_KNOWN:
            self.known.add(value)


class ArrayGate:
    """Admits arrays of numbers in a range or, for labels and keys, of integers.

    Unless any integer will do, those are the small ones that were accepted before.
    """

    __slots__ = ("_marks", "_range", "takes_any")

    def __init__(self) -> None:
        self.close()

    def close(self) -> None:
        """Admit nothing."""
        self._range: Range | None = None
        self.takes_any = False
        self._marks = np.zeros(0, bool)

    @property
    def dtype(self) -> type:
        """The type of the admitted bytes."""
        return np.int64 if self._range is None else np.float64

    def admitted(self, values: Array) -> bytes | None:
        """Return a widened copy of values that may pass."""
        if self.takes_any and values.dtype is INT64:
            return values.tobytes()
        if values.dtype.char not in (_INTEGERS if self._range is None else _INTEGERS + "efd"):
            return None
        values = np.ascontiguousarray(values, self.dtype)
        if self._range is not None:
            return None if count_outside(values, *self._range) else values.tobytes()
        is_known = self.takes_any or are_all_marked(values, self._marks, _FIRST_MARKED)
        return values.tobytes() if is_known else None

    def learn(self, values: Array, safe_range: Range | None, takes_any: bool) -> None:
        """Open up after the full checks have accepted `values`."""
        self._range = safe_range
        if safe_range is not None or values.dtype.char not in _INTEGERS:
            return
        self.takes_any = takes_any
        positions = values.astype(np.int64) - _FIRST_MARKED
        if positions.min() >= 0 and (needed := int(positions.max()) + 1) <= 4 * _MAX_KNOWN:
            if needed > len(self._marks):
                self._marks = np.append(self._marks, np.zeros(needed - len(self._marks), bool))
            self._marks[positions] = True
