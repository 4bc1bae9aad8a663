"""A queued call, and making one call of many."""

import copy
import datetime as dt
import uuid
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.containers import library_of

_ATOMS = {type(None), bool, int, float, str, dt.datetime, dt.date, uuid.UUID, np.datetime64}
_ROWS = _ATOMS | {list, tuple, dict, set}  # what a list of them means as many rows
_BATCHES = _ATOMS | {list, tuple}
ROWS_A_WRITE = 5000  # which keeps other writers waiting for well under a second


class Call(NamedTuple):
    """The arguments of `log_predictions` or `log_labels`, as copies that nobody else has."""

    arguments: dict[str, Any]
    size: int
    is_single: bool

    @property
    def is_labels(self) -> bool:
        """Whether it is a call of `log_labels`."""
        return "y_true" in self.arguments


def owned(value: Any) -> Any:
    """Copy an argument, since its caller may reuse it. Arrays become lists, which join cheaply."""
    kind: Any = type(value)
    if kind in _ATOMS:
        return value
    if kind is dict:
        return {key: owned(part) for key, part in value.items()}
    if kind is list or kind is tuple:
        return kind(value if _ATOMS.issuperset(map(type, value)) else map(owned, value))
    is_array = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufU"
    if is_array or library_of(kind) == "torch":
        return value.tolist()
    try:
        return copy.deepcopy(value)
    except TypeError:  # such as a generator, which the check refuses
        return value


def _is_by_column(name: str, value: Any, has_models: bool) -> bool:
    """Tell a dict of columns from one row's {label: score}."""
    return type(value) is dict and (has_models or name in ("group", "unit"))


def _kind(call: Call, has_models: bool) -> Hashable:
    """Return what calls have in common if their arguments can be put end to end."""
    joinable, kind = _ROWS if call.is_single else _BATCHES, list[object]()
    for name, value in call.arguments.items():
        is_by_column = _is_by_column(name, value, has_models)
        if not joinable.issuperset(map(type, value.values() if is_by_column else [value])):
            return id(call)
        if name == "replace":
            kind.append(value)
        elif name == "time":
            kind.append(type(value[0] if type(value) is list else value))
        else:
            kind.append((name, *value) if is_by_column else name)
    return tuple(kind)


def in_writes(calls: Iterable[Call], has_models: bool) -> list[list[Call]]:
    """Sort calls into those that are written as one.

    Calls that bring the same half of an id keep their order, which decides the one that counts.
    """
    writes: list[list[Call]] = []
    unfilled: dict[Hashable, tuple[int, int]] = {}  # each kind's last write, and its rows
    predicted, labelled = dict[str, int](), dict[str, int]()  # each id's last write
    for call in calls:
        given = call.arguments["ids"]
        ids = [str(given)] if call.is_single else list(map(str, given))
        latest = labelled if call.is_labels else predicted
        place, size = unfilled.get(kind := _kind(call, has_models), (-1, 0))
        if size + call.size > ROWS_A_WRITE or place < max(latest.get(key, 0) for key in ids):
            place, size = len(writes), 0
            writes.append([])
        writes[place].append(call)
        unfilled[kind] = place, size + call.size
        latest.update(dict.fromkeys(ids, place))
    return writes


def as_one(calls: Sequence[Call], has_models: bool) -> dict[str, Any]:
    """Return the arguments of one call with the rows of all these, which are of one kind."""
    arguments = dict(calls[0].arguments)
    for name, first in arguments.items() if len(calls) > 1 else ():
        values = [call.arguments[name] for call in calls]
        if _is_by_column(name, first, has_models):
            arguments[name] = {key: _rows(calls, [each[key] for each in values]) for key in first}
        elif name != "replace":
            arguments[name] = _rows(calls, values)
    return arguments


def _rows(calls: Sequence[Call], values: list[Any]) -> list[Any]:
    rows: list[Any] = []
    for call, value in zip(calls, values, strict=True):
        if call.is_single:
            rows.append(value)
        else:
            rows += value if type(value) in (list, tuple) else [value] * call.size
    return rows
