"""One argument's values, in the one representation that every container is read into."""

import datetime as dt
import numbers
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np

from streameval.arrays import Array, Mask, Selection
from streameval.errors import InputError, refusal
from streameval.inputs.ranges import canonical_range, range_kind

Label: TypeAlias = int | str
MAX_EXACT_FLOAT = 2**53
MAX_COLUMNS = 2**20


@dataclass(slots=True)
class Column:
    """Numbers or datetime64 values, or codes into `names` for text and for ranges."""

    values: Array
    names: Sequence[Any] | None = None
    absent: Mask | None = None  # nulls, of the values' shape; NaN and NaT may be unmarked
    keys: tuple[Label, ...] | None = None  # the columns of a {label: score} row
    titles: Sequence[str] = ()  # the names of a frame's columns
    # For rows with different keys: where each came in its row's mapping, or -1 beside a 0.
    places: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Selection) -> "Column":
        absent = None if self.absent is None else self.absent[rows]
        places = None if self.places is None else self.places[rows]
        return Column(self.values[rows], self.names, absent, self.keys, self.titles, places)

    @property
    def kind(self) -> str:
        """What the values are, in the words of an error message."""
        if self.names is not None:
            return (self.names and range_kind(self.names[0])) or "strings"
        return "dates" if self.values.dtype.kind == "M" else "numbers"

    def rearranged(self, change: Any) -> "Column":
        """Apply one change of shape to the values and to the null marks."""
        absent = None if self.absent is None else change(self.absent)
        places = None if self.places is None else change(self.places)
        return Column(change(self.values), self.names, absent, self.keys, self.titles, places)

    def item(self, row: int) -> Any:
        """Return one row as Python values, for an error message."""
        value = self.values[row].tolist()
        return value if self.names is None else np.array(self.names, object)[value]


def as_label(name: str, value: Any) -> Label:
    """Return a label given as a parameter or a key in its one canonical form."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return _decoded(name, value)
    value = _unboxed(value)
    if isinstance(value, int | float) and abs(value) < 2**63 and value == int(value):
        return int(value)
    raise InputError(name + f" must be an integer, a boolean or a string, not {value!r}")


def kind_of(label: Label) -> str:
    """Return the kind of column that can hold this label."""
    return "strings" if isinstance(label, str) else "numbers"


def from_array(name: str, array: Array) -> Column:
    """Read a NumPy array of any type. Numbers are not copied."""
    if type(array) is not np.ndarray:
        if np.ma.is_masked(array):
            hidden = np.ma.getmaskarray(array)
            data = np.ma.getdata(array)
            if data.dtype.kind not in "biufM":
                return from_array(name, np.where(hidden, None, data.astype(object)))  # type: ignore[call-overload]
            return Column(np.asarray(data), absent=hidden)
        array = np.asarray(array)
    kind = array.dtype.kind
    if kind in "biuM" or (kind == "f" and array.itemsize <= 8):
        return Column(array)
    if kind in "OUTS":
        return _from_objects(name, array)
    # Extended precision, and the narrow floats that JAX adds to NumPy.
    if kind == "f" or (kind == "V" and np.can_cast(array.dtype, np.float64)):
        with np.errstate(over="ignore"):
            return Column(array.astype(np.float64))
    raise refusal(name, f"holds {array.dtype} values; expected numbers or strings")


def _from_objects(name: str, array: Array) -> Column:
    items = array.ravel().tolist()
    try:
        distinct = dict.fromkeys(items)
        if any(issubclass(cls, dt.datetime) for cls in set(map(type, distinct))):
            distinct = dict.fromkeys(items := list(map(_unfolded, items)))
        index = {item: code for code, item in enumerate(distinct)}
        codes = np.fromiter(map(index.__getitem__, items), np.int64, len(items))
    except TypeError:
        raise refusal(name, "has rows of different lengths, or nested values") from None
    return from_codes(name, codes.reshape(array.shape), list(index))


def _unfolded(value: Any) -> Any:
    """Python calls the two times 02:30 of an autumn night equal, so the second goes to UTC."""
    return value.astimezone(dt.UTC) if getattr(value, "fold", 0) and value.tzinfo else value


def from_codes(name: str, codes: Array, distinct: Sequence[Any]) -> Column:
    """Read values given as positions in `distinct`, where -1 is a null."""
    encoded = (bytes, UUID) if _is_unit(name) else bytes
    distinct = [_decoded(name, v) if isinstance(v, encoded) else v for v in distinct]
    kinds = [_kind_of_value(name, value) for value in distinct]
    found = sorted({kind for kind in kinds if kind})
    if len(found) > 1:
        first, second = (distinct[kinds.index(kind)] for kind in found[:2])
        raise refusal(name, f"mixes {found[0]} and {found[1]}: {first!r} and {second!r}")
    absent = None
    if None in kinds or (codes.size and codes.min() < 0):
        absent = np.array([kind is None for kind in kinds] + [True])[codes]
        filler = next((value for value, kind in zip(distinct, kinds, strict=True) if kind), 0)
        distinct = [value if kind else filler for value, kind in zip(distinct, kinds, strict=True)]
        distinct, codes = distinct or [filler], np.maximum(codes, 0)
    if found == ["strings"]:
        return Column(codes, [str.__str__(value) for value in distinct], absent)
    if found == ["dates"]:
        return Column(np.array([_as_datetime64(value) for value in distinct])[codes], None, absent)
    if found and found != ["numbers"]:
        return Column(codes, list(map(canonical_range, distinct)), absent)
    return Column(_as_numbers(name, distinct)[codes], None, absent)


def _is_unit(name: str) -> bool:
    """A unit is hashed and never shown, so any id will do."""
    return name.partition(":")[0] == "unit"


def _decoded(name: str, value: bytes | UUID) -> str:
    if isinstance(value, UUID):
        return str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        if _is_unit(name):
            return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
        raise refusal(name, f"holds bytes that are not UTF-8 text: {value[:40]!r}") from None


def _kind_of_value(name: str, value: Any) -> str | None:
    if isinstance(value, str):
        return "strings"
    if value is None or value is np.ma.masked:
        return None
    if isinstance(value, numbers.Real | np.bool_ | Decimal):
        return "numbers" if value == value else None
    if isinstance(value, dt.date | np.datetime64):
        return "dates" if value == value else None
    if "pandas" in sys.modules and value is sys.modules["pandas"].NA:
        return None
    if kind := range_kind(value):
        return kind
    raise refusal(name, f"holds a {type(value).__name__}; expected numbers or strings")


def _as_numbers(name: str, values: Sequence[Any]) -> Array:
    try:
        if all(map(_is_exact_integer, map(_unboxed, values))):
            integers = [int(value) for value in values]
            if max(integers, default=0) < 2**63:
                return np.array(integers, np.int64)
            if min(integers) >= 0:
                return np.array(integers, np.uint64)
        return np.array([float(value) for value in values])
    except OverflowError:
        raise refusal(name, "holds a number too large for a float") from None


def _is_exact_integer(value: Any) -> bool:
    if isinstance(value, float):
        return abs(value) <= MAX_EXACT_FLOAT and value.is_integer()
    return bool(-(2**63) <= value < 2**64 and value == int(value))


def _unboxed(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _as_datetime64(value: Any) -> np.datetime64:
    if isinstance(value, dt.datetime):
        if value.tzinfo is not None:
            value = value.astimezone(dt.UTC).replace(tzinfo=None)
        return np.datetime64(value, "us")
    return np.datetime64(value)
