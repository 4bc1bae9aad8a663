"""The short path: single rows and small batches pass a gate, then wait to form a large batch.

Gates admit only what the full path is certain to accept, so a flush cannot fail and a bad
row still raises in the call that brought it. Extending a list is atomic, so joining a
lane needs no lock; everything else here runs under the store's.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streameval.arrays import Array
from streameval.feeding.gates import INT64, SCALARS, ArrayGate, Gate
from streameval.inputs.containers import library_of
from streameval.inputs.needs import ARGUMENTS, Need, Role
from streameval.states.bundle import Layout

PAIR = ("y_true", "y_pred")
CAPACITY = 16_384  # values in a lane of single rows
_SMALL_BATCH = 2048
_WAITING_BYTES = 2**19


class RowLane:
    """Single rows that came with the same arguments, in one flat list."""

    __slots__ = ("first", "gates", "names", "second", "waiting")

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.gates = [Gate() for _ in names]
        self.first, self.second = self.gates[0], self.gates[-1]
        self.waiting: list[Any] = []

    def offer(self, row: list[Any]) -> bool:
        """Let a row wait, if the gates admit it."""
        if not all(map(Gate.admits, self.gates, row)):
            return False
        self.waiting += row
        return True

    def is_full(self) -> bool:
        """Tell whether it is time to flush."""
        return len(self.waiting) >= CAPACITY

    def columns(self, taken: tuple[Any, ...]) -> Iterator[Any]:
        """Turn what waited into a column for each argument."""
        codes = ["d" if gate.known is None else "q" for gate in self.gates]
        if len(set(codes)) == 1 and (packed := _packed(taken, codes[0])) is not None:
            yield from packed.reshape(-1, len(codes)).T
            return
        for position, code in enumerate(codes):
            column = taken[position :: len(codes)]
            packed = _packed(column, code)
            yield list(column) if packed is None else packed


def _packed(values: tuple[Any, ...], code: str) -> Array | None:
    """Convert numbers twice as fast as NumPy does, or return None if they are of another type."""
    try:
        return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)
    except struct.error:
        return None


class BatchLane:
    """The bytes of small 1-D batches that came with the same arguments, in one flat list."""

    __slots__ = ("_capacity", "_usual_shape", "gates", "names", "usual_type", "waiting")

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.gates = [ArrayGate() for _ in names]
        self.waiting: list[Any] = []
        self.usual_type: Any = None  # of truth and prediction, once any integers will do for both
        self._usual_shape: tuple[int, ...] = ()
        self._capacity = 0

    def offer(self, arrays: list[Array]) -> bool:
        """Let a batch wait, if the gates admit it."""
        copies = list(map(ArrayGate.admitted, self.gates, arrays))
        if None in copies:
            return False
        self.waiting += copies
        self._usual_shape = arrays[0].shape
        self._capacity = _WAITING_BYTES // max(8 * len(arrays[0]), 1024)
        return True

    def offer_usual(self, y_true: Any, y_pred: Any) -> bool:
        """Let labels of the usual type wait if they are like the last: a training loop's step."""
        if type(y_true) is not np.ndarray:
            try:
                y_true, y_pred = y_true.numpy(), y_pred.numpy()
            except (TypeError, RuntimeError):
                return False
        if (
            y_true.dtype is y_pred.dtype is INT64
            and y_true.shape == y_pred.shape == self._usual_shape
            and len(self.waiting) < self._capacity
        ):
            self.waiting += (y_true.tobytes(), y_pred.tobytes())
            return True
        return False

    def is_full(self) -> bool:
        """Tell whether it is time to flush, taking the newest batch as typical."""
        return len(self.waiting) >= self._capacity

    def columns(self, taken: tuple[Any, ...]) -> Iterator[Any]:
        """Turn what waited into a column for each argument."""
        for position, gate in enumerate(self.gates):
            yield np.frombuffer(b"".join(taken[position :: len(self.gates)]), gate.dtype)


def _as_row(given: dict[str, Any]) -> list[Any] | None:
    row = list(given.values())
    if not SCALARS.issuperset(map(type, row)):
        row = [
            value.item() if isinstance(value, np.generic) and value.dtype.kind in "biufU" else value
            for value in row
        ]
    return row if SCALARS.issuperset(map(type, row)) else None


def _as_small_batch(given: dict[str, Any]) -> list[Array] | None:
    arrays: list[Array] = []
    for value in given.values():
        if type(value) is not np.ndarray:
            if library_of(type(value)) != "torch":  # type: ignore[arg-type]
                return None
            try:
                value = (value.detach() if value.requires_grad else value).numpy()
            except (AttributeError, TypeError, RuntimeError):
                return None  # on a device, or of a type that NumPy lacks
        if arrays and value.shape != arrays[0].shape:
            return None
        arrays.append(value)
    return arrays if arrays and arrays[0].ndim == 1 and 0 < len(arrays[0]) <= _SMALL_BATCH else None


class Lanes:
    """A lane for each way of calling `update` that the full path has accepted."""

    def __init__(self, layout: Layout) -> None:
        self.pair = RowLane(PAIR)
        self.pair_batches = BatchLane(PAIR)
        self._layout = layout
        self._lanes: dict[tuple[Any, tuple[str, ...]], RowLane | BatchLane] = {}
        self._are_possible = layout.checks_arguments_apart and Need.FEATURES not in layout.needs

    def offer(self, given: dict[str, Any]) -> RowLane | BatchLane | None:
        """Let the arguments of a call wait, and return their lane, or None if they may not."""
        names = tuple(given)
        if (batches := self._lanes.get((BatchLane, names))) and (arrays := _as_small_batch(given)):
            return batches if batches.offer(arrays) else None
        if (rows := self._lanes.get((RowLane, names))) and (row := _as_row(given)):
            return rows if rows.offer(row) else None
        return None

    def learn(self, given: dict[str, Any]) -> None:
        """Open the gates to a call of which the full path has taken every row."""
        row = _as_row(given)
        kind, values = (RowLane, row) if row else (BatchLane, _as_small_batch(given))
        if not values or not self._are_possible:
            return
        names = tuple(given)
        if (kind, names) not in self._lanes:
            if self._lanes and self._layout.is_ordered:
                return  # rows in two lanes would lose their order
            pairs = self.pair if row else self.pair_batches
            self._lanes[kind, names] = pairs if names == PAIR else kind(names)
        gates: Sequence[Any] = self._lanes[kind, names].gates
        for name, gate, value in zip(names, gates, values, strict=True):
            is_label = ARGUMENTS[name].role_for(self._layout.needs) in (Role.LABEL, Role.KEY)
            safe_range = None if is_label else self._layout.safe_range(name)
            if row:
                gate.learn(value, safe_range)
            else:
                gate.learn(value, safe_range, name in PAIR and self._layout.takes_any_label)
        if not row and names == PAIR and all(gate.takes_any for gate in gates):
            self.pair_batches.usual_type = type(given["y_true"])

    def has_pairs_only(self) -> bool:
        """Tell whether single (truth, prediction) rows are all that can wait."""
        return len(self._lanes) == 1 and (RowLane, PAIR) in self._lanes

    def drain(self) -> Iterator[dict[str, Any]]:
        """Remove what waits, and yield it as the arguments of a call for each lane."""
        for lane in self._lanes.values():
            if taken := tuple(lane.waiting):
                del lane.waiting[: len(taken)]
                yield dict(zip(lane.names, lane.columns(taken), strict=True))

    def close(self) -> None:
        """Forget what waits, and what the gates have learned."""
        self.pair_batches.usual_type = None
        for lane in self._lanes.values():
            for gate in lane.gates:
                gate.close()
            lane.waiting.clear()
