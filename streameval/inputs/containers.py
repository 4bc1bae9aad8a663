"""Reading the containers that users pass, a range of rows at a time.

No library is imported here unless the value in hand already comes from it.
"""

import functools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.arrays import Array
from streameval.errors import InputError, refusal
from streameval.inputs import frames
from streameval.inputs.column import MAX_EXACT_FLOAT, Column, as_label, from_array
from streameval.messages import keyword, remedy

_LIBRARIES = {"torch", "pandas", "polars", "pyarrow"}


class Source(NamedTuple):
    """An argument whose shape is known and whose values are not yet converted."""

    shape: tuple[int, ...]
    read: Callable[[int, int], Column]
    is_mapping: bool = False


@functools.lru_cache(maxsize=256)
def library_of(cls: type) -> str | None:
    """Name the array library that a class, or one of its bases, comes from."""
    roots = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next((root for root in roots if root in _LIBRARIES), None)


def open_source(name: str, value: Any) -> Source:
    """Open any supported container. A scalar has the shape () and reads as one row."""
    if isinstance(value, np.ndarray):
        return _open_array(name, value)
    if isinstance(value, Mapping):
        return _open_mapping(name, value)
    library = library_of(type(value))  # type: ignore[arg-type]
    if library == "torch" and hasattr(value, "detach"):
        return _open_tensor(name, value)
    if library == "pyarrow" and hasattr(value, "as_py"):
        value = value.as_py()
    elif library and hasattr(value, "__len__"):
        return _open_frame(name, value, library)
    return _open_array(name, _as_array(name, value))


def _open_array(name: str, array: Any) -> Source:
    if array.dtype == object and array.ndim == 1 and _has_rows(array):
        array = _as_array(name, list(array))
    rows = array if array.ndim else array.reshape(1)
    return Source(array.shape, lambda start, stop: from_array(name, rows[start:stop]))


def _first_present(items: Iterable[Any]) -> Any:
    return next((item for item in items if item is not None), None)


def _has_rows(items: Iterable[Any]) -> bool:
    first = _first_present(items)
    return isinstance(first, list | tuple) or (isinstance(first, np.ndarray) and first.ndim > 0)


def _as_array(name: str, value: Any) -> Any:
    is_list = isinstance(value, list | tuple)
    if is_list and value:
        if isinstance(value[0], str | bytes):
            return np.fromiter(value, object, len(value))
        if library_of(type(value[0])) == "torch":  # type: ignore[arg-type]
            value = [row.tolist() if hasattr(row, "tolist") else row for row in value]
        if _has_rows(value):
            blank = [None] * len(_first_present(value))
            value = [blank if row is None else row for row in value]
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise refusal(name, "has rows of different lengths, or is no array") from error
    if array.dtype == object and not array.ndim and isinstance(value, Iterable):
        raise refusal(name, f"is a {type(value).__name__}" + remedy("pass a list or a dense array"))
    # In a mixed list, NumPy would turn numbers into text, and round large integers.
    if array.dtype.kind in "US" or (is_list and _has_rounded(array, value)):
        return np.array(value, object)
    return array


def _has_rounded(array: Array, items: Sequence[Any]) -> bool:
    if array.dtype != np.float64 or array.ndim != 1:
        return False
    large = np.flatnonzero(np.abs(array) >= MAX_EXACT_FLOAT).tolist()
    return any(isinstance(items[place], int | np.integer) for place in large)


def _open_mapping(name: str, scores: Mapping[Any, Any]) -> Source:
    keys = tuple(as_label("a key of " + keyword(name), key) for key in scores)
    if len(set(map(type, keys))) > 1:
        raise InputError("the keys of " + keyword(name) + " mix numbers and strings")
    column = from_array(name, _as_array(name, [list(scores.values())]))
    if column.values.ndim != 2:
        raise refusal(name, "as a mapping is one row: {label: score}")
    column.keys = keys
    return Source((1, len(keys)), lambda _start, _stop: column, is_mapping=True)


def _open_tensor(name: str, tensor: Any) -> Source:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_meta or tensor.is_complex():
        raise refusal(name, "must be a dense tensor of real numbers")
    rows = tensor.detach() if tensor.ndim else tensor.detach().reshape(1)

    def read(start: int, stop: int) -> Column:
        return Column(tensor_values(rows if stop - start == len(rows) else rows[start:stop]))

    return Source(tuple(tensor.shape), read)


def tensor_values(tensor: Any) -> Array:
    """Return a tensor's values on the host, without a copy where its device and type allow."""
    tensor = tensor.cpu()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    values: Array = (tensor.float() if is_narrow else tensor).numpy(force=True)
    return values


def is_on_gpu(value: Any) -> bool:
    """Tell whether reading the value would wait for a CUDA device."""
    return library_of(type(value)) == "torch" and getattr(value, "is_cuda", False)  # type: ignore[arg-type]


def _open_frame(name: str, value: Any, library: str) -> Source:
    parts = frames.columns_of(value)
    if parts is not None:
        sources = [open_source(name, part) for _, part in parts]
        if len(sources) == 1:
            return sources[0]
        if not sources or any(len(source.shape) != 1 for source in sources):
            raise refusal(name, "must have columns of single values")
        read = functools.partial(
            _read_side_by_side, name, [str(title) for title, _ in parts], sources
        )
        return Source((len(value), len(sources)), read)
    if library == "pandas":
        value = frames.unwrap_pandas(value)
        if library_of(type(value)) != "pandas":  # type: ignore[arg-type]
            return open_source(name, value)
    width, reader = frames.READERS[library](name, value)
    return Source((len(value),) if width is None else (len(value), width), reader)


def _read_side_by_side(
    name: str, titles: Sequence[str], sources: Sequence[Source], start: int, stop: int
) -> Column:
    columns = [source.read(start, stop) for source in sources]
    if any(column.kind != "numbers" for column in columns):
        raise refusal(name, "has several columns, so all must hold numbers")
    absent = None
    if any(column.absent is not None for column in columns):
        present = np.zeros(stop - start, bool)
        absent = np.column_stack([present if c.absent is None else c.absent for c in columns])
    return Column(
        np.column_stack([column.values for column in columns]), absent=absent, titles=titles
    )
