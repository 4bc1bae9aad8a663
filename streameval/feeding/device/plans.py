"""What an update leaves on the device, and how the host turns that into rows."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from streameval.arrays import Array
from streameval.feeding.device.measures import Measures
from streameval.feeding.device.reductions import Reduction
from streameval.feeding.intake import Intake
from streameval.inputs.batch import Batch
from streameval.inputs.column import Column
from streameval.inputs.containers import tensor_values
from streameval.states.base import Rows

Staged = dict[str, Any]


class Plan(ABC):
    """The treatment of all updates whose tensors have the same shapes, types and devices."""

    is_copy = False  # whether what is staged is as large as what was given
    takes_tensors_only = True
    can_join = True  # whether `add` takes several updates at once

    @abstractmethod
    def stage(self, given: dict[str, Any]) -> Staged:
        """Return values that share nothing with the caller's, without reading any on the host."""

    @abstractmethod
    def add(self, fetched: Staged, intake: Intake) -> None:
        """Add fetched updates, which run along the first axis, or raise and add none."""

    def size_of(self, staged: Staged) -> int:
        """Return about how many bytes the values take."""
        return sum(map(_size_of, staged.values()))

    def fetch(self, updates: Sequence[Staged]) -> Staged:
        """Bring each staged tensor of these updates to the host in one transfer."""
        fetched: Staged = {}
        for name, first in updates[0].items():
            values = [update[name] for update in updates]
            fetched[name] = _stacked(values) if isinstance(first, torch.Tensor) else values
        return fetched


def _stacked(tensors: list[torch.Tensor]) -> Array:
    device = tensors[0].device
    if device.type == "cuda":
        torch.cuda.synchronize(device)  # the updates may have run on other streams
    with torch.autocast(device.type, enabled=False):
        return tensor_values(torch.stack(tensors))


def _size_of(value: Any) -> int:
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.nbytes
    if isinstance(value, Mapping):
        return sum(map(_size_of, value.values()))
    if isinstance(value, list | tuple):
        return len(value) * _size_of(value[0]) if value else 0
    return 8 * int(np.prod(getattr(value, "shape", ())))


def _owned(value: Any) -> Any:
    """Copy an argument where it is, without any graph."""
    if isinstance(value, torch.Tensor):
        return (value.detach() if value.requires_grad else value).clone()
    if isinstance(value, Mapping):
        return {key: _owned(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [item if isinstance(item, str | int | float) else _owned(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return copy.deepcopy(value)


class Copied(Plan):
    """Keep the arguments themselves, and replay them on the host. It suits every accumulator."""

    is_copy = True

    def __init__(self, given: dict[str, Any]) -> None:
        self.takes_tensors_only = all(isinstance(value, torch.Tensor) for value in given.values())
        # One group or time for a whole batch has no rows to put end to end.
        self.can_join = (
            self.takes_tensors_only and len({value.shape[:1] for value in given.values()}) == 1
        )

    def stage(self, given: dict[str, Any]) -> Staged:
        return {name: _owned(value) for name, value in given.items()}

    def add(self, fetched: Staged, intake: Intake) -> None:
        given = {
            name: values[0] if len(values) == 1 else _end_to_end(values)
            for name, values in fetched.items()
        }
        intake.add(intake.open(given))


def _end_to_end(stack: Array) -> Array:
    if stack.ndim == 1:
        return stack
    return stack.reshape(stack.shape[0] * stack.shape[1], *stack.shape[2:])


class Reduced(Plan):
    """Keep a few numbers a row in place of a score for every class.

    Each row's highest score stands in for the scores while the host screens the rows, since
    it is NaN or +inf exactly when one of them is. With no `axis`, a row has one score.
    """

    def __init__(
        self, used: dict[str, Any], name: str, axis: int | None, reductions: Sequence[Reduction]
    ) -> None:
        self.name = name
        self.axis = axis
        self.arguments = tuple(used)
        self.rows: int = used["y_true"].numel()
        self.width: int = used[name].numel() // self.rows
        self.is_on_one_device = len({values.device for values in used.values()}) == 1
        self._reductions = reductions
        self._measures = tuple({key: None for found in reductions for key in found.measures})

    def measure(self, given: dict[str, Any]) -> Staged:
        """Return the columns to stage. Those of the arguments may still be the caller's."""
        columns = {name: given[name] for name in self.arguments}
        if self.axis is not None:
            measures = Measures(given[self.name], given["y_true"], self.axis)
            columns[self.name] = measures.peak
            for key in self._measures:
                columns[key] = getattr(measures, key)
        return columns

    def stage(self, given: dict[str, Any]) -> Staged:
        return {
            name: _owned(values) if values is given.get(name) else values
            for name, values in self.measure(given).items()
        }

    def add(self, fetched: Staged, intake: Intake, first_row: int = 0) -> None:
        size = fetched["y_true"].size
        values = {name: _one_a_row(stack, size) for name, stack in fetched.items()}
        peak = values[self.name]
        if self.axis is not None:  # -inf is a sound logit
            values[self.name] = np.maximum(peak, np.finfo(peak.dtype).min)
        columns = {name: Column(values[name]) for name in self.arguments}

        def read(batch: Batch) -> Rows:
            if self.axis is not None:
                kept = slice(None) if batch.size == size else np.subtract(batch.origin, first_row)
                batch.columns |= {key: Column(values[key][kept]) for key in self._measures}
                # The usual checks of width and classes read this shape, which takes no memory.
                batch.columns[self.name] = Column(
                    np.broadcast_to(peak[kept][:, None], (batch.size, self.width))
                )
            return tuple([reduction.read(batch) for reduction in self._reductions])

        intake.add_batch(Batch(columns, {}, range(first_row, first_row + size)), read)


def _one_a_row(stack: Array, size: int) -> Array:
    """Flatten, repeating a weight for each example over the example's rows."""
    return stack.ravel() if stack.size == size else stack.ravel().repeat(size // stack.size)
