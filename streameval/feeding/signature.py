"""The way in which a call was made, in as much detail as the gate needs to take its like."""

import datetime as dt
import functools
import math
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arguments import select_arguments
from streameval.inputs.batch import Batch
from streameval.inputs.column import Column
from streameval.inputs.containers import library_of, tensor_values
from streameval.inputs.needs import Need, Role, argument_of
from streameval.inputs.times import EPOCH, SECOND
from streameval.kernels import gate

MAX_VALUES = 2**16  # in one argument of a small call

_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
_TEXT = frozenset({str, np.str_})
_WHOLE = frozenset({int, np.int64, np.int32})
_NUMBERS = frozenset({float, int, bool, *(np.dtype(letter).type for letter in "?bBhHiIlLqQefd")})
_PART_TYPES = {"strings": _TEXT | {type(None)}, "numbers": _WHOLE | {type(None)}}


class Field(NamedTuple):
    """One argument: its name in the call, and the column that it becomes."""

    name: str
    holds: int = gate.NOTHING
    column: str = ""
    axes: int = 0
    width: int = 1
    keys: tuple[Any, ...] = ()  # of a {label: score} row
    key_types: tuple[type, ...] = ()  # since True equals 1, and the gate tells them apart
    types: Any = _NUMBERS
    # A type that the gate cannot read, and the function that makes it one that it can.
    conversion: tuple[type, Callable[[Any], Any]] | None = None


Signature: TypeAlias = tuple[Field, ...]


class Unsuited(Exception):
    """Calls like this one keep to the full path."""


def signature_of(
    passed: Mapping[str, Any], batch: Batch, needs: Set[Need], whole_weights: bool
) -> Signature:
    """Describe a call that the full path has read as this batch."""
    given = {
        "y_pred" if name == "labels" else name: name for name, v in passed.items() if v is not None
    }
    try:
        columns = {name: column for column, name in select_arguments(given, needs).items()}
    except InputError:  # a key or a time is None
        raise Unsuited from None
    if None in columns:
        raise Unsuited
    signature = tuple(
        _field(name, value, columns[name], batch, needs, whole_weights)
        if name in columns
        else Field(name, gate.NOTHING if value is None else gate.UNREAD)
        for name, value in passed.items()
    )
    has_batches = any(field.axes and not field.keys for field in signature)
    if has_batches and any(type(field.types) is tuple and not field.axes for field in signature):
        raise Unsuited  # beside a batch, a tuple may be a column of keys
    return signature


def _field(
    name: str, value: Any, column: str, batch: Batch, needs: Set[Need], whole_weights: bool
) -> Field:
    argument = argument_of(column)
    convert = _converter(value, argument.role)
    field = Field(name, gate.NUMBERS, column, conversion=convert and (type(value), convert))
    value = convert(value) if convert else value
    if argument.role is Role.KEY:
        return _key_field(field, value, batch)
    read = batch.columns.get(column)
    if read is None or read.kind == "lists":
        raise Unsuited
    shape = (1, len(value)) if type(value) is dict else _shape(value)
    if shape[:1] not in ((), (batch.size,)) or np.prod(shape[1:]) * batch.size != read.values.size:
        raise Unsuited  # flattened
    field = field._replace(axes=len(shape), width=shape[1] if len(shape) == 2 else 1)
    if type(value) is dict:
        if not value or not {*map(type, value)} <= _TEXT | _NUMBERS:
            raise Unsuited
        return field._replace(keys=tuple(value), key_types=tuple(map(type, value)))
    if read.keys is not None or read.titles:
        raise Unsuited
    is_label = argument.as_labels in needs and (field.width == 1 or "indicators" in batch.form)
    if read.names is not None:
        if not (is_label and field.width == 1):
            raise Unsuited
        return field._replace(holds=gate.CODES, types=_TEXT)
    if column == "y_true" and Need.TRUE_LABELS in needs and not is_label:
        raise Unsuited  # no value of such a row is right by itself
    is_whole = is_label or (column == "sample_weight" and whole_weights)
    return field._replace(holds=gate.INTEGERS) if is_whole else field


def _key_field(field: Field, value: Any, batch: Batch) -> Field:
    kinds = [column.kind for column in parts_of(field.column, batch.columns).values()]
    if not {*kinds} <= {*_PART_TYPES} or not {*parts_of(field.column, batch.columns)} <= {
        *batch.form
    }:
        raise Unsuited  # dates, or a part whose kind no row has settled
    if field.column not in batch.columns:
        if type(value) not in (tuple, list):
            raise Unsuited
        types = tuple(_PART_TYPES[kind] for kind in kinds)
        if type(value) is tuple and any(
            type(part) not in allowed for part, allowed in zip(value, types, strict=False)
        ):
            raise Unsuited  # a column of tuples, or several columns
        return field._replace(holds=gate.CODES, axes=int(type(value) is list), types=types)
    if len(shape := _shape(value)) > 1 or shape not in ((), (batch.size,)):
        raise Unsuited
    if kinds == ["numbers"]:
        return field._replace(holds=gate.INTEGERS, axes=len(shape))
    return field._replace(holds=gate.CODES, axes=len(shape), types=_PART_TYPES["strings"])


def parts_of(argument: str, columns: Mapping[str, Column]) -> dict[str, Column]:
    """Return an argument's column, or those of its tuple keys."""
    return {name: part for name, part in columns.items() if name.partition(":")[0] == argument}


def _shape(value: Any) -> tuple[int, ...]:
    if type(value) is list:
        shape = (len(value), *(_shape(value[0]) if value and type(value[0]) is list else ()))
    elif type(value) is np.ndarray or type(value) in _NUMBERS | _TEXT:
        shape = np.shape(value)
    else:
        raise Unsuited
    if len(shape) > 2:
        raise Unsuited
    return shape


def _converter(value: Any, role: Role) -> Callable[[Any], Any] | None:
    cls: Any = type(value)
    if library_of(cls) == "torch" and cls.__name__ in ("Tensor", "Parameter"):
        if not value.ndim:
            return _lone_tensor
        if value.element_size() == 2 or str(value.dtype) == "torch.int8":
            return _narrow_tensor
        return _detached if value.requires_grad else cls.numpy
    if cls is np.ndarray and value.dtype in gate.ARRAY_TYPES and value.ndim:
        return None
    if library_of(cls) and cls.__name__ == "Series":
        return _series if role is not Role.TIME else _times
    if cls in (np.ndarray, np.datetime64):
        return _array if role is not Role.TIME else _times
    if isinstance(value, dt.datetime) and role is Role.TIME:
        return _seconds
    return _named_parts(tuple(value)) if cls is dict and role is Role.KEY else None


def _lone_tensor(tensor: Any) -> Any:
    return tensor.item() if tensor.is_cpu and not tensor.ndim else tensor


def _detached(tensor: Any) -> Any:
    return tensor.detach().numpy()


def _narrow_tensor(tensor: Any) -> Any:
    is_small = tensor.is_cpu and tensor.ndim and tensor.numel() <= MAX_VALUES
    return _array(tensor_values(tensor)) if is_small else tensor


def _series(series: Any) -> Any:
    return _array(series.to_numpy()) if len(series) <= MAX_VALUES else ()


def _array(array: Any) -> Any:
    if array.size > MAX_VALUES:
        return ()
    if array.dtype.kind in "OUT" or (not array.ndim and array.dtype.kind in "biuf"):
        return array.tolist()
    if array.dtype.kind not in "biuf" or array.itemsize > 8:
        return ()
    return array if array.dtype in gate.ARRAY_TYPES else array.astype(float)


def _times(values: Any) -> Any:
    """Give datetimes as seconds, in which a float holds every microsecond until the year 2106."""
    if math.prod(values.shape) > MAX_VALUES:
        return ()
    if (array := np.asarray(values)).dtype.kind == "M":
        array = np.asarray(array.astype("M8[us]").view(np.int64) / SECOND)
    return _array(array)


def _seconds(moment: dt.datetime) -> float:
    return (moment - (_NAIVE_EPOCH if moment.tzinfo is None else EPOCH)).total_seconds()


@functools.lru_cache(64)  # signatures compare their conversions
def _named_parts(names: tuple[Any, ...]) -> Callable[[Any], Any]:
    """Return what turns {"country": "fr", "tier": 2} into a tuple key."""
    return lambda parts: tuple(parts.values()) if tuple(parts) == names else parts
