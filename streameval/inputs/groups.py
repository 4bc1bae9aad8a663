"""Reading group keys."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from streameval.arrays import Array, Ints, Selection
from streameval.errors import refusal
from streameval.inputs.batch import Batch, common
from streameval.inputs.column import MAX_EXACT_FLOAT
from streameval.inputs.form import Form
from streameval.inputs.frames import columns_of
from streameval.inputs.screening import missing_values
from streameval.messages import remedy

KeyPart: TypeAlias = int | float | str | dt.date | None  # or one of pandas' ranges
Key: TypeAlias = KeyPart | tuple[KeyPart, ...]

SINGLE_KEY = "a single key"  # in a form, the width of keys that are no tuples
_INEXACT_KEY = "a key must be finite, and one this large may have been rounded"


@dataclass(slots=True)
class Keys:
    """Each row's key, as a code into `choices`. Some choices may be unused."""

    codes: Ints
    choices: Sequence[Any]

    def __getitem__(self, rows: Selection) -> "Keys":
        return Keys(self.codes[rows], self.choices)


def split_keys(name: str, keys: Any, single_row: bool, form: Form) -> dict[str, Any]:
    """Return the columns of keys: "group" alone, or "group:0", "group:1" for tuple keys."""
    named = list(keys.items()) if isinstance(keys, Mapping) else columns_of(keys)
    if named is not None:
        form[f"{name}_names"] = repr([str(title) for title, _ in named])
        parts = [part for _, part in named]
    elif isinstance(keys, tuple) and single_row:
        parts = list(keys)
    elif isinstance(keys, list | tuple) and keys and isinstance(keys[0], tuple):
        if any(not isinstance(key, tuple) or len(key) != len(keys[0]) for key in keys):
            raise refusal(name, "has keys of different lengths")
        parts = [list(part) for part in zip(*keys, strict=True)]
    else:
        return {name: keys}
    if not parts:
        raise refusal(name, "has no columns")
    return {f"{name}:{position}": part for position, part in enumerate(parts)}


def factorize(values: Array) -> tuple[Ints, Array]:
    """Return codes and the sorted choices they point to, without sorting where it can."""
    if values.dtype.kind in "bi":
        low, high = int(values.min()), int(values.max())
        if high - low < len(values):
            codes = np.ascontiguousarray(values, np.int64)
            return (codes - low if low else codes), np.arange(high - low + 1) + low
    choices, codes = np.unique(values, return_inverse=True)
    return codes.astype(np.int64, copy=False), choices


def canonical_part(value: Any) -> KeyPart:
    """Return a key's one canonical form, in which 1, 1.0 and True are the same."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    return int(value) if isinstance(value, int) else value


def as_key_dates(values: Array) -> Array:
    """Return datetime64 values as days or, if their unit is finer, as microseconds."""
    return values.astype("M8[D]" if np.datetime_data(values.dtype)[0] in "YMWD" else "M8[us]")


def keys_of(batch: Batch, name: str) -> Keys:
    """Return the keys in one column."""
    column = batch.columns[name]
    missing = missing_values(column)
    if missing.all():
        return Keys(np.zeros(batch.size, np.int64), [None])
    values, kind = column.values, column.kind
    if missing.any():
        values = np.where(missing, values[missing.argmin()], values)
    choices: list[Any]
    if column.names is not None:
        codes, choices = np.ascontiguousarray(values, np.int64), list(column.names)
    else:
        if kind == "dates":
            values = as_key_dates(values)
            kind = "dates" if values.dtype == "M8[D]" else "datetimes"
        elif values.dtype.kind == "f":
            inexact = (np.abs(values) > np.float64(MAX_EXACT_FLOAT)) & ~missing
            if inexact.any():
                batch.refuse(name, inexact, _INEXACT_KEY + remedy("pass it as a string"))
        codes, distinct = factorize(values)
        choices = distinct.tolist()
        if values.dtype.kind == "f":
            choices = list(map(canonical_part, choices))
        if values.dtype.kind == "M" and not all(isinstance(day, dt.date) for day in choices):
            raise refusal(name, "holds a date outside the years 1 to 9999")
    batch.settle(name, kind)
    if missing.any():
        return Keys(np.where(missing, len(choices), codes), [*choices, None])
    return Keys(codes, choices)


def key_columns(batch: Batch, argument: str) -> list[str]:
    """Return the names of an argument's columns, whose number all other rows must share."""
    names = [name for name in batch.columns if name.partition(":")[0] == argument]
    batch.settle(f"{argument}_width", SINGLE_KEY if names == [argument] else len(names))
    return names


@common
def group_keys(batch: Batch, argument: str = "group") -> Keys:
    """Return each row's key. A missing one is None."""
    names = key_columns(batch, argument)
    parts = [keys_of(batch, name) for name in names]
    if names == [argument]:
        return parts[0]
    keys = Keys(np.zeros(batch.size, np.int64), [()])
    for part in parts:
        size = len(part.choices)
        codes, pairs = factorize(keys.codes * size + part.codes)
        choices = [
            (*keys.choices[pair // size], part.choices[pair % size]) for pair in pairs.tolist()
        ]
        keys = Keys(codes, choices)
    return keys


def sort_key(key: Key) -> Any:
    """Order keys of one form, with None last."""
    if isinstance(key, tuple):
        return tuple(map(sort_key, key))
    return (key is None, key)
